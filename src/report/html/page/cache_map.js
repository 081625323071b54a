// A struct drawn as cache lines. Members that overlap, as in a union, get lanes of their own where they have samples.

const LANE_HEIGHT = 32;
const LANE_LIMIT = 6;

function heatClass(row, type) {
  const level = [0, 3, 10, 25, 50].filter((least) => share(row.cost, type.rows[0].cost) > least).length;
  return `heat-${level}`;
}

// For a narrow piece: without the path to it, or the prefix that all members of a class have.
const shortName = (path) => path.slice(path.lastIndexOf(".") + 1).replace(/^(m_|_M_|_+)(?=.)/, "");

function directionBar(heat) {
  const part = (kind, samples) => samples > 0 && make(`i.${kind}`, { style: { flex: samples } });
  return heat.samples > 0 && make("span.direction", null, part("reads", heat.reads), part("writes", heat.writes));
}

// What is drawn, in bits: members without members, gaps, and the elements of an opened array after its first.
function spansOf(type) {
  const spans = [];
  for (const row of type.rows.slice(1)) {
    const start = 8 * row.offset + row.bitOffset;
    // Samples that are in none of its members, as where a union's member is not known.
    if (row.isOpen && row.own > 0) spans.push({ row: { ...row, cost: row.own }, start, end: start + 8 * row.openSize, label: row.path });
    if (!row.isOpen) spans.push({ row, start, end: start + (row.bitSize || 8 * Math.max(row.size, row.samples && 8 * !row.size)), label: row.path });
    else if (row.openSize < row.size)
      spans.push({ row, start: start + 8 * row.openSize, end: start + 8 * row.size, label: `${row.path} continued`, isRest: true });
  }
  return spans.filter((span) => span.end > span.start);
}

// Only the lines in which a span starts or ends are drawn, so an array of a megabyte is two lines and a remark.
function linesOf(spans, lineBits) {
  const lineOf = (bit) => Math.floor(bit / lineBits);
  const numbers = [...new Set(spans.flatMap((span) => [lineOf(span.start), lineOf(span.end - 1)]))].sort((a, b) => a - b);
  const lines = numbers.map((number) => ({ number, spans: [] }));
  const indexes = new Map(numbers.map((number, index) => [number, index]));
  for (const span of spans)
    for (let index = indexes.get(lineOf(span.start)); index <= indexes.get(lineOf(span.end - 1)); index++)
      lines[index].spans.push(span);
  return lines;
}

function lanesOf(spans) {
  const lanes = [[]];
  const rank = (span) => (span.row.isGap ? -1 : span.row.cost);
  for (const span of [...spans].sort((a, b) => rank(b) - rank(a))) {
    const lane = lanes.find((taken) => taken.every((other) => other.end <= span.start || span.end <= other.start));
    if (lane) lane.push(span);
    else if (span.row.samples && lanes.length < LANE_LIMIT) lanes.push([span]);
  }
  return lanes;
}

function pieceOf(type, span, lane, lineStart, lineBits, choose) {
  const { row } = span;
  const start = Math.max(span.start, lineStart);
  const width = share(Math.min(span.end, lineStart + lineBits) - start, lineBits);
  const style = { left: `${share(start - lineStart, lineBits)}%`, width: `${width}%`, top: `${lane * LANE_HEIGHT}px` };
  if (row.isGap) return make("span.piece.narrow.hole", { style, title: row.text });
  const title = `${row.text}: offset ${hex(row.offset)}, ${percent(share(row.cost, type.rows[0].cost))}`;
  const attributes = { style, title, tabindex: -1, "aria-label": title, "data-row": row.index, onclick: () => choose(row) };
  const label = width < 13 ? shortName(span.label) : span.label;
  const selector = `button.piece.${span.isRest ? "heat-0" : heatClass(row, type)}${width < 3 ? ".narrow" : ""}`;
  return make(selector, attributes, label || row.text, !span.isRest && directionBar(row));
}

function cacheLineOf(type, line, lineBits, choose) {
  const start = line.number * lineBits;
  const lanes = lanesOf(line.spans);
  const starting = line.spans.filter((span) => span.start >= start && !span.isRest);
  const cost = starting.reduce((sum, span) => sum + span.row.cost, 0);
  return make("div.cache-line", null,
    make("span.mono.soft", { title: `Cache line ${line.number}` }, hex(start / 8)),
    make("div.lanes", { style: { height: `${lanes.length * LANE_HEIGHT}px` } },
      lanes.map((spans, lane) => spans.map((span) => pieceOf(type, span, lane, start, lineBits, choose)))),
    make("span", null, cost > 0 && percent(share(cost, type.rows[0].cost))));
}

function cacheMap(type, lineSize, choose) {
  const lines = linesOf(spansOf(type), 8 * lineSize);
  const ticks = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => make("span", { style: { left: `${12.5 * n}%` } }, (n * lineSize) / 8));
  const drawn = lines.map((line, index) => {
    const skipped = index ? line.number - lines[index - 1].number - 1 : 0;
    return [skipped > 0 && make("div.skipped", null, `⋯ ${counted(skipped, "more cache line")} ⋯`), cacheLineOf(type, line, 8 * lineSize, choose)];
  });
  return make("div.panel", null,
    make("div.map", { tabindex: -1 }, make("div.cache-line", null, make("span"), make("div.lanes.ruler", null, ticks)), drawn),
    make("div.legend", null, swatch("heat-0", "no samples"), swatch("heat-1", "warm"), swatch("heat-3", "over 10%"),
      swatch("heat-5", "over 50%"), swatch("hole", "hole"), swatch("reads", "reads"), swatch("writes", "writes")));
}
