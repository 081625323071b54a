// A search in the flame graph. Matches may be too thin to draw, so the way to them is marked, they can be visited one by
// one, and the graph can be narrowed to the stacks that have one.

// Sets each frame's `matches`, `holdsMatch` and `width`. Returns the matches that are under no other, the widest first.
function searchFrames(frames, wanted, isNarrowed) {
  const answers = new Map();
  const answer = (name) => answers.get(name) ?? answers.set(name, name.toLowerCase().includes(wanted)).get(name);
  const found = [];
  for (const frame of frames) {
    frame.matches = wanted !== "" && frame.parent !== null && frame.samples > 0 && answer(frame.name);
    frame.isCounted = frame.matches || Boolean(frame.parent?.isCounted);
    frame.holdsMatch = false;
    if (frame.matches && !frame.parent.isCounted) found.push(frame);
  }
  const narrows = isNarrowed && found.length > 0;
  for (const frame of frames) frame.width = narrows && !frame.isCounted ? 0 : frame.cost;
  for (let index = frames.length - 1; index > 0; index--) {
    const frame = frames[index];
    frame.parent.holdsMatch ||= frame.matches || frame.holdsMatch;
    if (narrows && !frame.parent.isCounted) frame.parent.width += frame.width;
  }
  return found.sort((a, b) => b.cost - a.cost);
}

function matchSummary(found, visited, selection) {
  const least = selection.event.least_frame_percent;
  const caveat = least > 0 ? ` (frames below ${least}% are not searched)` : "";
  if (!found.length) return `No frame matches${caveat}`;
  const position = found.indexOf(visited) + 1;
  return `${selection.percentOf(found.reduce((sum, frame) => sum + frame.cost, 0))} in ${counted(found.length, "frame")}${caveat}${position ? `, at number ${position}` : ""}`;
}
