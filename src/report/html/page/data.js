// Unpacks what html.c wrote, and links it up. Figures are added later, by sums.js.

// By `enum flame_kind`.
const FRAME_KINDS = [
  { name: "root", hue: 30, saturation: 6 },
  { name: "function", hue: 10, saturation: 82 },
  { name: "inlined", hue: 12, saturation: 62 },
  { name: "kernel", hue: 95, saturation: 36 },
  { name: "field", hue: 196, saturation: 62 },
];

// The inverse of html_write_columns().
function decodeColumns(columns) {
  for (let index = 1; index < columns[0].length; index++) columns[0][index] += columns[0][index - 1];
  return columns;
}

// The inverse of add_row() in html_types.c.
function decodeRow([text, path, depth, offset, size, bitOffset, bitSize, isGap, openSize], index, type) {
  return { type, index, text, path, depth, offset, size, bitOffset, bitSize, isGap, isOpen: openSize !== null, openSize, parent: null, ...NO_HEAT };
}

function decodeType(type) {
  const above = [];
  type.rows = type.rows.map((cells, index) => decodeRow(cells, index, type));
  for (const row of type.rows) {
    row.parent = above[row.depth - 1] ?? null;
    above[row.depth] = row;
  }
  type.id ??= type.scope ?? "";
  return type;
}

// Anonymous types, and others that share a name, get the first mark in which they differ.
function tellApart(types) {
  const firstMembers = (type) => type.rows.filter((row) => row.depth === 1 && row.path && !row.isGap).slice(0, 3).map((row) => row.path);
  const marks = [
    (type) => type.scope ?? (type.file ? `${fileName(type.file)}:${type.line}` : `{${firstMembers(type).join(", ")}}`),
    (type) => type.dso, (type) => counted(type.rows[0].size, "byte"), (type) => type.id,
  ];
  for (const [label, namesakes] of grouped(types, (type) => type.label)) {
    if (namesakes.length === 1 && !label.endsWith("(anonymous)")) continue;
    // Where the mark is all that names it, it comes first, so that a narrow list shows it.
    const keyword = /^(\w+) \(anonymous\)$/.exec(label)?.[1];
    const mark = marks.find((each) => new Set(namesakes.map(each)).size === namesakes.length) ?? marks.at(-1);
    for (const type of namesakes) type.brief = type.label = keyword ? `${keyword} ${mark(type)} (anonymous)` : `${label} (${mark(type)})`;
  }
  for (const namesakes of grouped(types, (type) => type.brief).values())
    if (namesakes.length > 1) for (const type of namesakes) type.brief = type.label;
}

function hashOf(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) >>> 0;
  return hash;
}

// Every frame comes after its parent. Its id follows from the names on its path, so another page of the program has it too.
function decodeFrames([parents, names, kinds], texts) {
  const frames = [];
  const hashes = texts.map(hashOf);
  parents.forEach((number, index) => {
    const parent = index ? frames[number] : null;
    const hash = hashes[names[index]];
    const frame = {
      parent, name: texts[names[index]], hash, kind: FRAME_KINDS[kinds[index]], children: [], depth: parent ? parent.depth + 1 : 0,
      id: (Math.imul(parent?.id ?? 0, 0x9e3779b1) + hash + kinds[index]) >>> 0, cost: 0, samples: 0,
    };
    frames.push(frame);
    parent?.children.push(frame);
  });
  return frames;
}

// The inverse of write_event() in html.c. `next` gives a line.
function decodeEvent(next) {
  const event = next();
  event.types = Array.from({ length: event.type_count }, () => decodeType(next()));
  tellApart(event.types);
  const { names, lines, chains, allocations, threads, top_functions: topFunctions, ...rest } = next();
  const rows = event.types.flatMap((type) => type.rows);
  const places = lines.map(([file, line, inFunction, text]) => ({ file: names[file], line, function: names[inFunction], text }));
  const callers = chains.map((chain) => chain.map((name) => names[name]));
  const frames = decodeFrames(decodeColumns(next()), names);
  const [frame, row, line, chain, owner, allocation, thread, kind, access, samples, cost] = decodeColumns(next());
  const groups = frame.map((_, at) => ({
    frame: frames[frame[at]], row: rows[row[at] - 1], line: places[line[at] - 1], chain: callers[chain[at] - 1], owner: names[owner[at] - 1],
    allocation: allocations[allocation[at] - 1], thread: threads[thread[at]], kind: kind[at], access: access[at],
    allSamples: samples[at], allCost: cost[at], samples: 0, cost: 0,
  }));
  return { ...event, ...rest, frames, groups, threads, topFunctions: topFunctions.map((name) => names[name]), moments: decodeColumns(next()) };
}

async function unpackProfile(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const lines = text.trimEnd().split("\n").reverse();
  const next = () => JSON.parse(lines.pop());
  const unpacked = { ...next(), events: [] };
  while (lines.length) {
    const event = decodeEvent(next);
    const earlier = unpacked.events.filter((other) => other.name === event.name).length;
    unpacked.events.push({ ...event, label: earlier ? `${event.name} (${earlier + 1})` : event.name });
  }
  return unpacked;
}
