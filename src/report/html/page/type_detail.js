// One type: its cache lines, its members, and the source lines and callers of the chosen member.

// The inverse of add_row() in html_types.c.
function decodeType(line) {
  const type = JSON.parse(line);
  type.rows = type.rows.map(([text, path, depth, offset, size, bitOffset, bitSize, isGap, openSize, heat], index) => ({
    index, text, path, depth, offset, size, bitOffset, bitSize, isGap, isOpen: openSize !== null, openSize,
    cost: 0, samples: 0, reads: 0, writes: 0, own: 0, lines: [], callers: [], ...heat,
  }));
  return type;
}

function directionText(heat) {
  if (!heat.reads || !heat.writes) return heat.writes ? "all writes" : "all reads";
  return `${share(heat.reads, heat.samples).toFixed(0)}% read, ${share(heat.writes, heat.samples).toFixed(0)}% write`;
}

function sourceLine(line, whole) {
  const where = line.file ? `${fileName(line.file)}:${line.line}` : "no line information";
  return make("div.use", null,
    make("span", null, percent(share(line.cost, whole))),
    make("span.clip", { title: `${line.file ?? ""} ${line.function ?? ""}` },
      make("code", null, where), make("span.soft", null, " in "), make("code", null, line.function ?? "?")),
    line.text && make("pre", null, line.text));
}

function callerChain(chain, whole) {
  const names = chain.functions.map((name, index) => [index > 0 && make("span.soft", null, " ← "), name]);
  return make("div.use", null, make("span", null, percent(share(chain.cost, whole))), make("code", null, names));
}

function fieldDetail(row, event) {
  const heading = make("h2", { style: { "font-size": "15px" } }, row.path || row.text);
  if (!row.samples) return [heading, make("p.soft", null, "No sample touched it.")];
  return [
    heading,
    make("p.soft", null, `${percent(share(row.cost, event.cost))} of the profile · ${counted(row.samples, "sample")} · ${directionText(row)}`),
    row.isOpen && make("p.soft", null, row.own ? `${percent(share(row.own, row.cost))} of that is in no known member:` : "Choose one of its members."),
    row.own > 0 && [
      make("h3", null, "Source lines"), row.lines.map((line) => sourceLine(line, row.cost)),
      make("h3", null, "Callers"), row.callers.map((chain) => callerChain(chain, row.cost)),
      !row.callers.length && make("p.soft", null, "The recording has no call stacks: record with -g or --call-graph dwarf."),
    ],
  ];
}

function memberTable(type, lineSize, choose) {
  let lastLine = 0;
  const members = type.rows.filter((row) => !row.isGap);
  const body = type.rows.map((row) => {
    const line = Math.floor(row.offset / lineSize);
    const selector = `tr${line > lastLine ? ".boundary" : ""}${row.samples ? "" : ".soft"}`;
    lastLine = Math.max(line, lastLine);
    return make(selector, row.isGap ? null : { tabindex: -1, "data-row": row.index, onclick: () => choose(row) },
      make("td", null, row.samples > 0 && make(`span.share.${heatClass(row, type)}`, null, percent(share(row.cost, type.rows[0].cost)))),
      make("td", null, directionBar(row)),
      make("td.mono.soft", null, hex(row.offset)),
      make("td.mono.soft", null, row.size),
      make("td.mono.clip.member", { title: row.text, style: { "padding-left": `${6 + 14 * row.depth}px` } },
        make("bdi", { dir: "ltr" }, row.isGap ? `/* ${row.text} */` : row.text)));
  });
  const onkeydown = (key) => {
    const next = indexAfterKey(key, members.indexOf(type.rows[key.target.dataset.row]), members.length);
    if (next === null) return;
    choose(members[next]);
    body[members[next].index].focus();
  };
  const titles = ["Share", "R / W", "Offset", "Size", "Member"].map((title) => make("th", null, title));
  return make("div.panel", null, make("table", { "aria-label": "Members" }, make("thead", null, make("tr", null, titles)), make("tbody", { onkeydown }, body)));
}

function typeFacts(type, event, lineSize) {
  const [whole] = type.rows;
  const holes = type.rows.filter((row) => row.isGap && row.depth === 1).reduce((sum, row) => sum + row.size, 0);
  return [
    `${percent(share(whole.cost, event.cost))} of the profile`,
    type.is_record ? `${counted(whole.size, "byte")} in ${counted(Math.ceil(whole.size / lineSize), "cache line")}` : `${whole.text}, outside any struct`,
    holes > 0 && `${counted(holes, "byte")} unused`,
    type.file && `${fileName(type.file)}:${type.line}`,
    type.dso,
  ].filter(Boolean).join(" · ");
}

// Shows the type with row `rowIndex` chosen, or else its hottest. `onChoice` hears of each choice.
function showType(type, event, lineSize, rowIndex, onChoice) {
  const article = byId("type");
  const field = make("div.panel", { id: "field", "aria-live": "polite" });
  function choose(row) {
    for (const element of article.querySelectorAll("[data-row]")) {
      const isChosen = Number(element.dataset.row) === row.index;
      element.setAttribute("aria-current", isChosen);
      if (element.tagName === "TR") element.tabIndex = isChosen ? 0 : -1;
    }
    fill(field, fieldDetail(row, event));
    onChoice(row.index);
  }
  fill(article,
    make("div", null, make("div.title", null, make("h2", { title: type.name }, type.label), adviceLink(type.name)), make("p.soft", { title: type.file ?? "" }, typeFacts(type, event, lineSize))),
    type.rows.length > 1 && cacheMap(type, lineSize, choose),
    make("div.columns", null, memberTable(type, lineSize, choose), field));
  article.scrollTop = 0;
  choose(type.rows[rowIndex] ?? type.rows.reduce((hottest, row) => (row.own > hottest.own ? row : hottest)));
}
