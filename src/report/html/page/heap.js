// A card for each type of heap object, with its sites. The data is that of `heap --format=json`.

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

function heapSiteRow(site) {
  const lifetime = site.lifetime_ns !== null ? scaled(site.lifetime_ns, 1000, [" ns", " µs", " ms", " s"]) : site.never_freed ? "to exit" : "";
  const allocator = site.allocating_percent === null ? "" : percent(site.allocating_percent + site.freeing_percent);
  const cells = [percent(site.percent), allocator, shortCount(site.peak_objects), byteCount(site.peak_bytes), shortCount(site.allocations), lifetime];
  return make("tr", null, cells.map((cell) => make("td", null, cell)),
    make("td.mono.clip", { title: site.site }, site.site, site.owner && make("span.soft", null, `, kept in ${site.owner}`)));
}

function heapCard(type, sizes, link) {
  const titles = ["Access", "Allocator", "At the peak", "Bytes", "Allocations", "Lifetime", "Site"].map((title) => make("th", null, title));
  const name = type.type === null ? "(no type)" : type.type + ({ array: "[]", headed: " + data" }[type.shape] ?? "");
  const losses = [[type.hole_bytes, "holes"], [type.size_class_bytes, "size classes"], [type.unused_bytes, "unused fields"]]
    .filter(([bytes]) => bytes).map(([bytes, cause]) => ` · ${byteCount(bytes)} in ${cause}`);
  return make("article.card", null,
    make("div", null, make("span.badge", null, percent(type.percent)), make("h2.clip", { title: name }, name), link),
    make("p.soft", null, `${byteCount(type.peak_bytes)} at the peak`, losses, type.touched_bytes > 0 && ` · ${cacheFit(type.touched_bytes, sizes)}`),
    type.sites.length > 0 && make("table", null, make("thead", null, make("tr", null, titles)), make("tbody", null, type.sites.map(heapSiteRow))));
}

function showHeap(event, eventIndex) {
  const { total, types, cache_sizes: sizes } = event.heap;
  fill(byId("heap"),
    make("p", null, `${counted(total.allocations, "allocation")}. At the peak, ${byteCount(total.peak_bytes)} in ${counted(total.peak_objects, "object")}: ${cacheFit(total.touched_bytes, sizes)}.`),
    types.map((type) => heapCard(type, sizes, typeLink(event, eventIndex, type.type))));
}
