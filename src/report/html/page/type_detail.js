// One type: its cache lines, its members, and beside them the chosen member. Each of the three scrolls by itself.

// With more rows than two screens hold, those without samples start out hidden.
const MOST_ROWS_UNFOLDED = 60;
// A type with more, such as std::string, is not known by any of them.
const MOST_TYPEDEFS_SHOWN = 2;

function memberTable(type, rows, lineSize, choose) {
  let lastLine = 0;
  const body = rows.map((row) => {
    const line = Math.floor(row.offset / lineSize);
    const selector = `tr${line > lastLine ? ".boundary" : ""}${row.samples ? "" : ".soft"}`;
    lastLine = Math.max(line, lastLine);
    return make(selector, row.isGap ? null : { "data-row": row.index, onclick: () => choose(row.index) },
      make("td", null, row.samples > 0 && make(`span.share.${heatClass(row, type)}`, null, percent(share(row.cost, type.rows[0].cost)))),
      make("td", null, directionBar(row)),
      make("td.mono.soft", null, hex(row.offset)),
      make("td.mono.soft", null, row.size),
      make("td.mono.clip.member", { title: row.text, style: { "padding-left": `${6 + 10 * row.depth}px` } },
        make("bdi", { dir: "ltr" }, row.isGap ? `/* ${row.text} */` : row.text)));
  });
  return table(["Of type", "R/W", "Offset", "Size", "Member"], body);
}

function typeFacts(type, selection, lineSize) {
  const [whole] = type.rows;
  const inner = type.hole_bytes - type.rows.filter((row) => row.isGap && row.depth === 1).reduce((sum, row) => sum + row.size, 0);
  return [
    `${selection.percentOf(whole.cost)} of ${selection.whole}`,
    type.is_record ? `${counted(whole.size, "byte")} in ${counted(Math.ceil(whole.size / lineSize), "cache line")}` : `${whole.text}, outside any struct`,
    type.hole_bytes > 0 && `${counted(type.hole_bytes, "byte")} unused${inner > 0 ? `, ${inner.toLocaleString("en")} of them inside members` : ""}`,
    type.typedefs?.length > 0 && type.typedefs.length <= MOST_TYPEDEFS_SHOWN && `also ${type.typedefs.join(", ")}`,
    type.file && `${fileName(type.file)}:${type.line}`,
    type.dso,
  ].filter(Boolean).join(" · ");
}

class TypeDetail {
  constructor() {
    this.members = byId("members");
    this.members.onkeydown = (key) => {
      const rows = this.rows.filter((row) => !row.isGap);
      const next = indexAfterKey(key, rows.indexOf(this.row), rows.length);
      if (next !== null) go(linkTo(this.type, rows[next]), "members");
    };
    byId("hide-cold").onchange = ({ target }) => go({ cold: target.checked ? "hidden" : "shown" });
    fill(byId("map-legend"), mapLegend());
  }

  draw(hidesCold) {
    const { type, selection } = this;
    const isShown = (row) => !hidesCold || row.samples > 0 || (!row.isGap && liesIn(this.row, row));
    const choose = (index) => {
      go(linkTo(type, type.rows[index]));
      this.members.focus();
    };
    this.rows = type.rows.filter(isShown);
    fill(byId("type-title"), make("h2.clip", { title: type.name }, type.label), adviceLink(type));
    fill(byId("type-facts"), typeFacts(type, selection, profile.cache_line_size)).title = visible(type.file ?? "");
    byId("map-panel").hidden = type.rows.length === 1;
    byId("hide-cold").checked = hidesCold;
    fill(byId("cold-count"), type.rows.filter((row) => !row.samples && !row.isGap).length);
    drawCacheMap(byId("map"), type, profile.cache_line_size, isShown, choose);
    fill(this.members, memberTable(type, this.rows, profile.cache_line_size, choose));
  }

  show(type, selection) {
    const row = linkedRow(type) ?? type.rows.reduce((hottest, each) => (each.own > hottest.own ? each : hottest));
    const hidesCold = address.cold ? address.cold === "hidden" : type.rows.length > MOST_ROWS_UNFOLDED && type.rows[0].samples > 0;
    const look = `${hidesCold} ${innerWidth}`;
    const isDrawn = type === this.type && selection === this.selection && look === this.look && this.rows.includes(row);
    Object.assign(this, { type, row, selection, look });
    if (!isDrawn) this.draw(hidesCold);
    for (const element of byId("type").querySelectorAll("[data-row]")) element.setAttribute("aria-current", Number(element.dataset.row) === row.index);
    fill(byId("field"), fieldDetail(row, selection)).scrollTop = 0;
    reveal(this.members.querySelector("[aria-current=true]"), this.members, 30);
    const piece = byId("map").querySelector("[aria-current=true]");
    if (piece) reveal(piece.closest(".cache-line"), byId("map"));
  }
}
