// The cards for layout advice and for shared cache lines. Their data is that of `advise` and `sharing --format=json`.

const VISITS_SHOWN = 8;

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

function layoutMap(title, members, offsetOf, lineSize) {
  const spans = members.filter((member) => offsetOf(member) !== null && member.size > 0)
    .map((member) => ({ member, start: offsetOf(member), end: offsetOf(member) + member.size }));
  const piece = (span, lineStart) => {
    const start = Math.max(span.start, lineStart);
    const width = share(Math.min(span.end, lineStart + lineSize) - start, lineSize);
    return make(`span.piece.${span.member.hot ? "heat-4" : "heat-0"}${width < 6 ? ".narrow" : ""}`,
      { title: span.member.name, style: { left: `${share(start - lineStart, lineSize)}%`, width: `${width}%` } }, width < 25 ? shortName(span.member.name) : span.member.name);
  };
  const lines = linesOf(spans, lineSize).map((line) => make("div.layout-line", null,
    make("span.mono.soft", null, hex(line.number * lineSize)),
    make("div.lanes", null, line.spans.map((span) => piece(span, line.number * lineSize)))));
  return make("div", null, make("h3", null, title), make("div.map", null, lines));
}

function declarationBox(title, text) {
  const copy = (click) => navigator.clipboard.writeText(text).then(() => fill(click.target, "Copied"), () => fill(click.target, "Select it to copy"));
  const code = make("pre");
  code.textContent = text.split("\n").map((line) => line.split("\t").map(visible).join("\t")).join("\n");
  return make("details.declaration", null, make("summary", null, title), make("button", { onclick: copy }, "Copy"), code);
}

function visitTable(visits) {
  const titles = ["Share", "Lines now", "After", "Fields used together"].map((title) => make("th", null, title));
  const rows = visits.map((visit) => make("tr", null,
    make("td", null, percent(visit.percent)), make("td", null, visit.lines_before.toFixed(1)), make("td", null, visit.lines_after.toFixed(1)),
    make("td.mono", null, visit.fields.join(", "),
      make("span.soft", null, visit.file && ` at ${fileName(visit.file)}:${visit.line}`, visit.symbol && ` in ${visit.symbol}`))));
  return rows.length > 0 && make("table", null, make("thead", null, make("tr", null, titles)), make("tbody", null, rows));
}

function adviceCard(advice, lineSize, link) {
  const isSplit = advice.advice === "split";
  const gain = `${advice.lines_before.toFixed(1)} → ${advice.lines_after.toFixed(1)} cache lines a visit`;
  return make("article.card", { "data-type": advice.type },
    make("div", null, make("span.badge", null, advice.advice), make("h2", null, advice.type),
      advice.lines_after < advice.lines_before && make("span.gain", null, gain), link),
    make("p", null, advice.summary,
      make("span.soft", null, ` It has ${percent(advice.percent)} of the samples; the change could save ${percent(advice.gain_percent)}.`)),
    make("div.columns", null,
      layoutMap(`Now: ${advice.size} bytes`, advice.members, (member) => member.old_offset, lineSize),
      layoutMap(`${isSplit ? "The hot part" : "Proposed"}: ${advice.new_size} bytes`, isSplit ? advice.hot_part : advice.members, (member) => member.offset, lineSize)),
    visitTable(advice.visits.filter((visit, index) => !index || (index < VISITS_SHOWN && share(visit.samples, advice.samples) >= 1))),
    [...advice.warnings, advice.declaration_caveat].map((warning) => warning && make("p", null, make("b", null, "Take care: "), warning)),
    isSplit && declarationBox("Split into hot and cold", advice.split_declaration),
    advice.members.some((member) => member.offset !== member.old_offset) || !isSplit
      ? declarationBox(isSplit ? "Without a split: the best order" : "The new declaration", advice.declaration) : null);
}

function leftAloneCard(types) {
  const rows = types.map((advice) => make("div.use", null, make("span", null, percent(advice.percent)),
    make("span", null, make("code", null, advice.type), make("span.soft", null, advice.summary.replace(/^Leave it/, "")))));
  return make("article.card", null, make("div", null, make("span.badge.calm", null, "leave it")), make("div", null, rows));
}

function showAdvice(advice, event, eventIndex) {
  const left = advice.types.filter((each) => each.advice === "leave");
  const changed = advice.types.filter((each) => each.advice !== "leave");
  fill(byId("advice"), changed.map((each) => adviceCard(each, advice.cache_line_size, typeLink(event, eventIndex, each.type))),
    left.length > 0 && leftAloneCard(left),
    !advice.types.length && make("p.empty", null, "No struct has enough samples to advise on."));
}

// For a type's heading: the way to its card, where a change is proposed.
function adviceLink(name) {
  const advice = profile.advice.types.find((each) => each.type === name && each.advice !== "leave");
  const open = () => {
    showTab("advice");
    [...byId("advice").children].find((card) => card.dataset.type === visible(name)).scrollIntoView();
  };
  return advice ? make("button.badge", { onclick: open }, `Advice: ${advice.advice} it →`) : null;
}
