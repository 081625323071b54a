// A card for each type of heap object, with its sites. The data is that of `heap --format=json`.
// The shares of accesses follow the selection; the counts are always the whole run's.

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= 999.5 && unit + 1 < units.length; unit++) number /= step;
  return `${unit ? number.toPrecision(3) : number}${units[unit]}`;
}

const byteCount = (bytes) => scaled(bytes, 1024, [" B", " KB", " MB", " GB", " TB"]);
const shortCount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);

function cacheFit(bytes, sizes) {
  const level = sizes.findIndex((size) => bytes <= size) + 1;
  return `${byteCount(bytes)} touched` + (level ? `, fits L${level}` : sizes.length ? `, more than L${sizes.length}` : "");
}

const heapTypeKey = (type) => JSON.stringify([type.type, type.type_size, type.shape]);
const heapSiteKey = (type, site) => JSON.stringify([heapTypeKey(type), site.site, site.file]);

function heapCells(figures, access) {
  const lifetime = figures.lifetime_ns !== null ? scaled(figures.lifetime_ns, 1000, [" ns", " µs", " ms", " s"]) : figures.never_freed ? "to exit" : "";
  const allocator = [figures.allocating_percent, figures.freeing_percent].map((part) => (part === null ? "" : percent(part)));
  return [access, ...allocator, shortCount(figures.peak_objects), byteCount(figures.peak_bytes), shortCount(figures.allocations), lifetime]
    .map((cell) => make("td", null, cell));
}

function heapSiteRow(site, groups, selection) {
  const fields = heatBy(groups, (group) => group.row).slice(0, ENTRIES_SHOWN).map(({ key: row, cost }) =>
    make("button", { onclick: () => go(linkTo(row.type, row)) }, `${row.path || row.type.label} ${selection.percentOf(cost)}`));
  const chains = site.chains.filter((chain) => chain.callers.length).map((chain) =>
    make("p.soft", null, `${shortCount(chain.allocations)} from ${chain.callers.join(" ← ")}`));
  const name = [site.site, site.owner && make("span.soft", null, `, kept in ${site.owner}`)];
  return make("tr", null, heapCells(site, selection.percentOf(heatOf(groups).cost)),
    make("td.mono.site", null, fields.length + chains.length ? make("details", null, make("summary", null, name), fields, chains) : name));
}

function heapCard(type, groups, selection) {
  const { event } = selection;
  const name = type.type === null ? "(no type)" : type.type + ({ array: "[]", headed: " + data" }[type.shape] ?? "");
  const losses = [[type.hole_bytes, "holes"], [type.size_class_bytes, "size classes"], [type.unused_bytes, "fields that the sampled code never uses"]]
    .filter(([bytes]) => bytes).map(([bytes, cause]) => ` · ${byteCount(bytes)} lost to ${cause}`);
  const bySite = grouped(groups, (group) => heapSiteKey(type, group.allocation));
  const rows = type.sites.map((site) => heapSiteRow(site, bySite.get(heapSiteKey(type, site)) ?? [], selection));
  return make("article.card", null,
    make("div", null, make("span.badge", null, selection.percentOf(heatOf(groups).cost)), make("h2.clip", { title: name }, name), typeButton(typeNamed(event, type.type))),
    make("p.soft", null, `${byteCount(type.peak_bytes)} in ${counted(type.peak_objects, "object")} at the peak`, losses,
      type.touched_bytes > 0 && ` · ${cacheFit(type.touched_bytes, event.heap.cache_sizes)}`),
    rows.length > 0 && table(["Access", "Allocating", "Freeing", "Peak objects", "Peak bytes", "Allocations", "Lifetime", "Site"], rows));
}

function showHeap(selection) {
  const { total, types, cache_sizes: sizes } = selection.event.heap;
  const byAllocation = grouped(selection.groups, (group) => group.allocation);
  const byType = grouped(byAllocation.keys(), (allocation) => (allocation.is_heap ? heapTypeKey(allocation) : undefined));
  const groupsOf = (type) => (byType.get(heapTypeKey(type)) ?? []).flatMap((allocation) => byAllocation.get(allocation));
  const places = heatBy(selection.groups, ({ allocation }) => (allocation?.is_heap ? "in heap objects" : allocation?.site));
  fill(byId("heap"),
    make("p", null, `${counted(total.allocations, "allocation")}. At the peak, ${byteCount(total.peak_bytes)} in ${counted(total.peak_objects, "object")}: ${cacheFit(total.touched_bytes, sizes)}.`),
    make("p.soft", null, `Time: ${places.map((place) => `${selection.percentOf(place.cost)} ${place.key}`).join(", ")}. `,
      "An access counts for the object that it hit, so a share here can differ from that of the type in the code."),
    selection.options && make("p.selection-note", null, "The shares of accesses are the selection's. The other figures are those of the whole run."),
    types.map((type) => heapCard(type, groupsOf(type), selection)));
}
