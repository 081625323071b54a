// The cards for layout advice and for shared cache lines. Their data is that of `advise` and `sharing --format=json`.

function typeLink(event, eventIndex, name) {
  const index = event.types.findIndex(([each]) => each === name);
  return index >= 0 && make("button", { onclick: () => (location.hash = `${eventIndex}/types/${index}`) }, "Show the type");
}

function threadNames(threads) {
  const names = threads.slice(0, 4).map((user) => (user.tid === null ? `CPU ${user.cpu}` : user.tid));
  return names.join(", ") + (threads.length > 4 ? ` and ${threads.length - 4} more` : "");
}

// One lane for each set of threads, so that false sharing shows as pieces side by side and true sharing as a column.
function sharedLine(finding, lineSize) {
  const lanes = new Map();
  for (const use of finding.uses) lanes.set(threadNames(use.threads), [...(lanes.get(threadNames(use.threads)) ?? []), use]);
  const piece = (use) => make(`span.piece.${use.access === "read" ? "heat-2" : "heat-5"}`, {
    title: `${use.field ?? use.object}: ${use.access}`,
    style: { left: `${share(use.offset, lineSize)}%`, width: `${share(Math.min(use.size, lineSize - use.offset), lineSize)}%` },
  }, use.field ?? use.object);
  return make("div", null, [...lanes].slice(0, 16).map(([threads, uses]) =>
    make("div.shared-lane", null, make("span.soft.clip", null, threads.startsWith("CPU") ? threads : `thread ${threads}`), make("div.lanes.heat-0", null, uses.map(piece)))));
}

function sharingCard(finding, lineSize, link) {
  const titles = ["Samples", "Offset", "Access", "Field and source line"].map((title) => make("th", null, title));
  const rows = finding.uses.map((use) => make("tr", null,
    make("td", null, use.samples), make("td.mono", null, hex(use.offset)), make("td", null, use.access.replace("read+write", "update")),
    make("td.mono.clip", null, use.field ?? use.object,
      make("span.soft", null, use.file && ` at ${fileName(use.file)}:${use.line}`, use.symbol && ` in ${use.symbol}`))));
  const others = finding.cache_lines > 1 ? `, the hottest of ${finding.cache_lines} like it` : "";
  return make("article.card", null,
    make("div", null, make("span.badge", null, `${finding.sharing} sharing`),
      make("h2", null, finding.fields, finding.fields !== finding.objects && make("span.soft", null, ` in ${finding.objects}`)), link),
    make("p.soft", null, `${percent(finding.percent)} of the samples · cache line ${finding.address}${others}`, finding.hitm !== null && ` · ${finding.hitm} HITM`),
    sharedLine(finding, lineSize),
    make("table", null, make("thead", null, make("tr", null, titles)), make("tbody", null, rows)),
    make("p", null, make("b", null, "Fix: "), finding.fix));
}

function showSharing(sharing, event, eventIndex) {
  const nothing = sharing.addressed_samples
    ? "No sampled cache line is written by one thread while another uses it."
    : "No sample has a data address or registers to compute one from: record with hotfield record.";
  fill(byId("sharing"), sharing.findings.map((finding) => sharingCard(finding, sharing.cache_line_size, typeLink(event, eventIndex, finding.type))),
    !sharing.findings.length && make("p.empty", null, nothing));
}
