// One member: the source lines, owners, allocation sites and callers of its samples, its own members' included.

const ENTRIES_SHOWN = 4;

// As heat_direction() in type_view.c: rounding must not turn "a few" into "none", nor "nearly all" into "all".
function directionText(heat) {
  if (!heat.reads && !heat.writes) return "";
  if (!heat.reads || !heat.writes) return heat.writes ? "writes" : "reads";
  if (heat.updates === heat.cost) return "reads and writes";
  const rounded = (cost) => Math.max(1, Math.min(cost < heat.cost ? 99 : 100, share(cost, heat.cost))).toFixed(0);
  return `${rounded(heat.reads)}% reads, ${rounded(heat.writes)}% writes${heat.updates ? ` (${rounded(heat.updates)}% do both)` : ""}`;
}

function sourceLine({ key: line, ...heat }) {
  const where = line.file ? `${fileName(line.file)}:${line.line}` : "no line information";
  return [
    make("span", { title: line.file }, make("code", null, where), make("span.soft", null, " in "), make("code", null, line.function),
      make("span.soft", null, ` · ${directionText(heat)}`)),
    line.text ? make("pre", null, line.text) : null,
  ];
}

const callerChain = ({ key: names }) => make("code", null, names.map((name, index) => [index > 0 && make("span.soft", null, " ← "), name]));
const plainName = ({ key }) => make("code", null, key);

// The hottest entries, and the rest on request.
function entryList(title, entries, whole, describe) {
  const entry = (heat) => make("div.use", null, make("span", null, percent(share(heat.cost, whole))), describe(heat));
  const rest = entries.slice(ENTRIES_SHOWN);
  const more = make("div");
  const ontoggle = () => fill(more, rest.map(entry));
  return entries.length > 0 && make("section", { "data-name": title, "data-count": entries.length }, make("h3", null, title), entries.slice(0, ENTRIES_SHOWN).map(entry),
    rest.length > 0 && make("details", { ontoggle },
      make("summary", null, `${rest.length} more, with ${percent(share(rest.reduce((sum, heat) => sum + heat.cost, 0), whole))}`), more));
}

function liesIn(row, outer) {
  while (row && row.depth > outer.depth) row = row.parent;
  return row === outer;
}

function fieldDetail(row, selection) {
  const heading = make("h2", null, row.path || row.text);
  if (!row.samples) return [heading, make("p.soft", null, `No sample touched it${selection.options && " in the selection"}.`)];
  const groups = selection.groups.filter((group) => liesIn(group.row, row));
  const list = (title, keyOf, describe) => entryList(title, heatBy(groups, keyOf), row.cost, describe);
  const sections = [
    list("Lines", (group) => group.line, sourceLine), list("Callers", (group) => group.chain, callerChain),
    list("Owners", (group) => group.owner, plainName), list("Allocation sites", (group) => group.allocation?.site, plainName),
  ].filter(Boolean);
  const jump = (section) => make("button.link", { onclick: () => (byId("field").scrollTop = section.offsetTop - bar.offsetHeight) },
    `${section.dataset.name} ${section.dataset.count}`);
  const bar = make("div.title", null, heading, sections.map(jump));
  return [
    bar,
    make("p.soft", null, `${selection.percentOf(row.cost)} of ${selection.whole} · `, row.parent && `${percent(share(row.cost, row.type.rows[0].cost))} of the type · `,
      `${counted(row.samples, "sample")} · ${directionText(row)}`),
    row.isOpen && row.own > 0 && make("p.soft", null, `${percent(share(row.own, row.cost))} of that is in no known member.`),
    sections,
    !groups.some((group) => group.chain) && make("p.soft", null, "For callers, record with -g or --call-graph dwarf."),
    make("p.hint", null, "Reads and writes are those of the sampled instructions. A line may have others that no sample hit."),
  ];
}
