// The flame graph, callers at the top. Under each function are the fields that its own instructions touched.

const FRAME_HEIGHT = 22;
const NARROWEST_FRAME_PERCENT = 0.1;
// A narrower frame that leads to a match is drawn as a mark, wide enough to click.
const MARK_PERCENT = 0.4;

const zoomLink = (frame) => (frame.parent ? { zoom: frame.name, frame: frame.id.toString(36) } : { zoom: null, frame: null });
const drawnChildren = (frame) => frame.children.filter((child) => child.width > 0).sort((a, b) => b.width - a.width);

function linkedFrame(frames) {
  if (!address.zoom) return frames[0];
  let frame = frames.find((each) => each.name === address.zoom && each.id.toString(36) === address.frame);
  if (!frame?.samples) notice(`The zoom is on ${address.zoom}, which has no samples here under the same callers.`);
  while (frame?.parent && !frame.width) frame = frame.parent;
  return frame ?? frames[0];
}

class FlameGraph {
  constructor() {
    Object.assign(this, { graph: byId("flame-graph"), search: byId("flame-search") });
    this.graph.onkeydown = (key) => this.move(key);
    fill(byId("flame-legend"), FRAME_KINDS.slice(1).map((kind) =>
      make("span", { style: { "--hue": kind.hue + 10, "--saturation": `${kind.saturation}%` } }, make("i.swatch"), kind.name)));
    this.search.oninput = () => go({ find: this.search.value }, "find");
    this.search.onkeydown = (key) => {
      if (key.key === "Enter") this.visit(key.shiftKey ? -1 : 1);
    };
    byId("flame-previous").onclick = () => this.visit(-1);
    byId("flame-next").onclick = () => this.visit(1);
    byId("flame-only").onchange = ({ target }) => go({ only: target.checked ? "matches" : null, zoom: null, frame: null });
    byId("flame-reset").onclick = () => this.zoom(this.selection.event.frames[0]);
  }

  // On the frame that had the focus; where that has become too thin, on its nearest caller that is drawn.
  focus() {
    let frame = this.focused;
    while (frame && !this.elements.has(frame)) frame = frame.parent;
    this.elements.get(frame ?? this.zoomed).focus();
  }

  zoom(frame, run) {
    this.focused = frame;
    go(zoomLink(frame), run);
    this.focus();
  }

  visit(step) {
    const position = this.found.indexOf(this.zoomed);
    this.focused = this.found.at((position < 0 ? Math.min(step, 0) : position + step) % this.found.length);
    if (this.focused) go(zoomLink(this.focused), "matches");
  }

  open(frame) {
    if (frame.kind.name !== "field") return this.zoom(frame);
    const [hottest] = heatBy(this.selection.groups.filter((group) => group.frame === frame), (group) => group.row);
    if (hottest) return go(linkTo(hottest.key.type, hottest.key));
    fill(byId("notice"), make("p", null, `The type of ${frame.name} has less than --percent-limit ${profile.percent_limit}, so this page leaves it out.`));
  }

  move(key) {
    const frame = this.focused;
    const siblings = frame.parent ? drawnChildren(frame.parent) : [];
    const targets = {
      ArrowUp: frame.parent, ArrowDown: drawnChildren(frame).find((child) => this.elements.has(child)),
      ArrowLeft: siblings[siblings.indexOf(frame) - 1], ArrowRight: siblings[siblings.indexOf(frame) + 1],
    };
    if (key.key === "Escape") {
      // A caller of the same width would look like no change.
      let wider = this.zoomed;
      while (wider.parent && wider.width === this.zoomed.width) wider = wider.parent;
      go(zoomLink(wider), "out");
    } else if (key.key in targets && !key.altKey) this.elements.get(targets[key.key])?.focus();
    else return;
    key.preventDefault();
  }

  describe(frame) {
    const remark = { inlined: " (inlined)", field: " (opens its type)" }[frame.kind.name] ?? "";
    return `${this.selection.percentOf(frame.cost)} · ${counted(frame.samples, "sample")} · ${frame.name}${remark}`;
  }

  add(frame, left, width, isMark) {
    const tell = () => fill(byId("flame-status"), this.describe(frame));
    const classes = [
      frame.kind.name, (frame.matches || isMark) && "match", frame.depth < this.zoomed.depth && "above",
      this.found.length > 0 && !frame.isCounted && !frame.holdsMatch && "beside-matches",
    ].filter(Boolean);
    this.elements.set(frame, make(`button.frame.${classes.join(".")}`, {
      style: {
        left: `${left}%`, width: `${width}%`, top: `${frame.depth * FRAME_HEIGHT}px`,
        "--hue": frame.kind.hue + (frame.hash % 22), "--saturation": `${frame.kind.saturation}%`,
      },
      tabindex: frame === this.zoomed ? 0 : -1, title: this.describe(frame), onclick: () => this.open(frame), onmouseenter: tell,
      onfocus: () => {
        this.focused = frame;
        tell();
      },
    }, width > 1.5 && frame.name));
  }

  draw() {
    this.elements = new Map();
    for (let frame = this.zoomed.parent; frame; frame = frame.parent) this.add(frame, 0, 100, false);
    const pending = [[this.zoomed, 0, 100]];
    let depth = 0;
    while (pending.length) {
      const [frame, left, width] = pending.pop();
      let [childLeft, markedUntil] = [left, 0];
      for (const child of drawnChildren(frame)) {
        const childWidth = share(child.width, this.zoomed.width);
        if (childWidth >= NARROWEST_FRAME_PERCENT) pending.push([child, childLeft, childWidth]);
        else if ((child.matches || child.holdsMatch) && childLeft >= markedUntil) {
          this.add(child, Math.min(childLeft, 100 - MARK_PERCENT), MARK_PERCENT, true);
          markedUntil = childLeft + MARK_PERCENT;
        }
        childLeft += childWidth;
      }
      this.add(frame, left, width, false);
      depth = Math.max(depth, frame.depth);
    }
    this.graph.style.height = `${(depth + 2) * FRAME_HEIGHT}px`;
    fill(this.graph, [...this.elements.values()]);
  }

  show(selection) {
    const hadFocus = this.graph.contains(document.activeElement);
    this.selection = selection;
    this.search.value = address.find ?? "";
    byId("flame-only").checked = Boolean(address.only);
    const wanted = this.search.value.trim().toLowerCase();
    this.found = searchFrames(selection.event.frames, wanted, Boolean(address.only));
    this.zoomed = linkedFrame(selection.event.frames);
    this.draw();
    fill(byId("flame-matches"), wanted && matchSummary(this.found, this.zoomed, selection));
    byId("flame-visit").hidden = !this.found.length;
    fill(byId("flame-status"), this.describe(this.zoomed));
    // Some of what the frame calls should be in view too.
    reveal(this.elements.get(this.zoomed), byId("flame-scroll"), byId("flame-scroll").clientHeight / 2 - FRAME_HEIGHT);
    if (hadFocus) this.focus();
  }
}
