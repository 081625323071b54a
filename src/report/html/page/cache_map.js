// A struct drawn as cache lines. Members that overlap, as in a union, get lanes of their own where they have samples.

const LANE_HEIGHT = 32;
const LANE_LIMIT = 6;
const [CALLOUT_HEIGHT, CALLOUT_LANE_LIMIT] = [17, 4];
// In pixels: a character of the pieces' font, and a piece's padding and border.
const [CHARACTER_WIDTH, PIECE_MARGIN] = [7.3, 10];
// Fewer letters name nothing.
const SHORTEST_CUT = 6;

function heatClass(row, type) {
  const level = [0, 3, 10, 25, 50].filter((least) => share(row.cost, type.rows[0].cost) > least).length;
  return `heat-${level}`;
}

// For a narrow piece: without the path to it, or the prefix that all members of a class have.
const shortName = (path) => path.slice(path.lastIndexOf(".") + 1).replace(/^(m_|_M_|_+)(?=.)/, "");

function directionBar(heat) {
  const part = (kind, cost) => cost > 0 && make(`i.${kind}`, { style: { flex: share(cost, heat.cost) } });
  return heat.samples > 0 && make("span.direction", { title: directionText(heat) },
    part("reads", heat.reads - heat.updates), part("updates", heat.updates), part("writes", heat.writes - heat.updates));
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

// The name that fits in so many pixels, or null.
function fittingName(name, pixels) {
  return [name, shortName(name)].find((each) => each.length * CHARACTER_WIDTH + PIECE_MARGIN <= pixels) ?? null;
}

// `left` and `width` are in percent of a line.
function placeSpan(span, lane, lineStart, lineBits, pixels) {
  const start = Math.max(span.start, lineStart);
  const width = share(Math.min(span.end, lineStart + lineBits) - start, lineBits);
  const name = span.label || span.row.text;
  const room = (width * pixels) / 100;
  return { ...span, lane, left: share(start - lineStart, lineBits), width, room, name, fitting: fittingName(name, room), isHot: span.row.samples > 0 && !span.isRest };
}

function pieceOf(type, placed, choose) {
  const { row } = placed;
  const style = { left: `${placed.left}%`, width: `${placed.width}%`, top: `${placed.lane * LANE_HEIGHT}px` };
  if (row.isGap) return make("span.piece.narrow.hole", { style, title: row.text });
  const title = `${row.text}: offset ${hex(row.offset)}, ${percent(share(row.cost, type.rows[0].cost))} of the type`;
  const attributes = { style, title, tabindex: -1, "aria-label": title, "data-row": row.index, onclick: () => choose(row.index) };
  const canBeCut = !placed.isHot && placed.room >= SHORTEST_CUT * CHARACTER_WIDTH + PIECE_MARGIN;
  const label = placed.fitting ?? (canBeCut && shortName(placed.name));
  return make(`button.piece.${placed.isRest ? "heat-0" : heatClass(row, type)}${label ? "" : ".narrow"}`, attributes, label, !placed.isRest && directionBar(row));
}

// Under a line, the names of its hot pieces that have no room for them. The hottest get their place first.
function calloutsOf(type, pieces, pixels, choose) {
  const lanes = [];
  const callouts = pieces.filter((each) => each.isHot && !each.fitting).sort((a, b) => b.row.cost - a.row.cost).map(({ row, name, left, width }) => {
    const text = `${fittingName(name, pixels / 3) ?? shortName(name)} ${percent(share(row.cost, type.rows[0].cost))}`;
    const length = share(text.length * CHARACTER_WIDTH + PIECE_MARGIN, pixels);
    const middle = left + width / 2;
    const runsLeft = middle + length > 100 && middle > 50;
    const [start, end] = runsLeft ? [middle - length, middle] : [middle, middle + length];
    let lane = lanes.findIndex((taken) => taken.every(([from, to]) => to <= start || end <= from));
    if (lane < 0 && lanes.length === CALLOUT_LANE_LIMIT) return null;
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane].push([start, end]);
    const style = { ...(runsLeft ? { right: `${100 - middle}%` } : { left: `${middle}%` }), "--drop": `${lane * CALLOUT_HEIGHT}px`, "z-index": CALLOUT_LANE_LIMIT - lane };
    return make(`button.callout${runsLeft ? ".runs-left" : ""}`, { style, tabindex: -1, "data-row": row.index, onclick: () => choose(row.index) }, text);
  });
  return lanes.length > 0 && make("div.lanes.callouts", { style: { height: `${lanes.length * CALLOUT_HEIGHT}px` } }, callouts);
}

function cacheLineOf(type, line, lineBits, pixels, choose) {
  const start = line.number * lineBits;
  const lanes = lanesOf(line.spans);
  const pieces = lanes.flatMap((spans, lane) => spans.map((span) => placeSpan(span, lane, start, lineBits, pixels)));
  const starting = line.spans.filter((span) => span.start >= start && !span.isRest);
  const cost = starting.reduce((sum, span) => sum + span.row.cost, 0);
  return make("div.cache-line", null,
    make("span.mono.soft", { title: `Cache line ${line.number}` }, hex(start / 8)),
    make("div.lanes", { style: { height: `${lanes.length * LANE_HEIGHT}px` } }, pieces.map((placed) => pieceOf(type, placed, choose))),
    make("span", null, cost > 0 && percent(share(cost, type.rows[0].cost))),
    calloutsOf(type, pieces, pixels, choose));
}

// Into an element that is on the screen, since names are fitted to its width. Lines without a row that `isShown` are left out.
function drawCacheMap(map, type, lineSize, isShown, choose) {
  const ticks = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => make("span", { style: { left: `${12.5 * n}%` } }, (n * lineSize) / 8));
  const ruler = make("div.lanes.ruler", null, ticks);
  fill(map, make("div.cache-line", null, make("span"), ruler));
  const pixels = ruler.clientWidth;
  const lines = linesOf(spansOf(type), 8 * lineSize).filter((line) => line.spans.some((span) => isShown(span.row)));
  const skip = (count) => count > 0 && make("div.skipped", null, `⋯ ${counted(count, "more cache line")} ⋯`);
  fill(map, map.firstChild,
    lines.map((line, index) => [skip(line.number - (lines[index - 1]?.number ?? -1) - 1), cacheLineOf(type, line, 8 * lineSize, pixels, choose)]),
    skip(Math.ceil(type.rows[0].size / lineSize) - (lines.at(-1)?.number ?? -1) - 1));
}

const mapLegend = () => [swatch("heat-0", "no samples"), swatch("heat-1", "warm"), swatch("heat-3", "over 10%"),
  swatch("heat-5", "over 50%"), swatch("hole", "hole"), swatch("reads", "reads"), swatch("writes", "writes"), swatch("updates", "both")];
