// The flame graph, callers at the top. Under each function are the fields that its own instructions touched.

const FRAME_HEIGHT = 22;
const NARROWEST_FRAME_PERCENT = 0.1;
// By `enum flame_kind`.
const FRAME_KINDS = [
  { name: "root", hue: 30, saturation: 6 },
  { name: "function", hue: 10, saturation: 82 },
  { name: "inlined", hue: 12, saturation: 62 },
  { name: "kernel", hue: 95, saturation: 36 },
  { name: "field", hue: 196, saturation: 62 },
];

// Every node comes after its parent.
function decodeFlame(flame) {
  const nodes = flame.nodes.map(([parent, name, kind, cost, samples]) => ({
    parent, name: flame.names[name], kind: FRAME_KINDS[kind], cost, samples, children: [], depth: 0,
  }));
  nodes[0].parent = null;
  for (const node of nodes.slice(1)) {
    node.parent = nodes[node.parent];
    node.depth = node.parent.depth + 1;
    node.parent.children.push(node);
  }
  for (const node of nodes) node.children.sort((a, b) => b.cost - a.cost);
  return nodes;
}

function hueOf(node) {
  let hash = 0;
  for (let index = 0; index < node.name.length; index++) hash = (31 * hash + node.name.charCodeAt(index)) % 1009;
  return node.kind.hue + (hash % 22);
}

class FlameGraph {
  constructor(event) {
    this.nodes = decodeFlame(event.flame);
    this.root = this.zoomed = this.nodes[0];
    this.graph = byId("flame-graph");
    this.graph.onkeydown = (key) => this.move(key);
    fill(byId("flame-legend"), FRAME_KINDS.slice(1).map((kind) =>
      make("span", { style: { "--hue": kind.hue + 10, "--saturation": `${kind.saturation}%` } }, make("i.swatch"), kind.name)));
    byId("flame-search").oninput = () => this.draw();
    byId("flame-reset").onclick = () => this.zoom(this.root);
  }

  zoom(node, focused = node) {
    this.zoomed = node;
    this.draw();
    this.elements.get(focused)?.focus();
  }

  move(key) {
    const node = this.focused;
    const siblings = node.parent?.children ?? [];
    const targets = {
      ArrowUp: node.parent, ArrowDown: node.children[0],
      ArrowLeft: siblings[siblings.indexOf(node) - 1], ArrowRight: siblings[siblings.indexOf(node) + 1],
    };
    if (key.key === "Escape") this.zoom(this.zoomed.parent ?? this.root, node);
    else if (key.key in targets) this.elements.get(targets[key.key])?.focus();
    else return;
    key.preventDefault();
  }

  describe(node) {
    const inlined = node.kind.name === "inlined" ? " (inlined)" : "";
    return `${percent(share(node.cost, this.root.cost))} · ${counted(node.samples, "sample")} · ${node.name}${inlined}`;
  }

  // Marks the matches, and says what share they hold; one under another counts once.
  search() {
    const wanted = byId("flame-search").value.trim().toLowerCase();
    let cost = 0;
    for (const node of this.nodes) {
      node.matches = wanted !== "" && node !== this.root && node.name.toLowerCase().includes(wanted);
      node.isCounted = node.matches || node.parent?.isCounted;
      if (node.matches && !node.parent.isCounted) cost += node.cost;
    }
    fill(byId("flame-matches"), wanted && `${percent(share(cost, this.root.cost))} matches`);
  }

  frame(node, left, width) {
    const show = () => fill(byId("flame-status"), this.describe(node));
    const classes = [node.kind.name, node.matches && "match", node.depth < this.zoomed.depth && "above"].filter(Boolean);
    const element = make(`button.frame.${classes.join(".")}`, {
      style: { left: `${left}%`, width: `${width}%`, top: `${node.depth * FRAME_HEIGHT}px`, "--hue": hueOf(node), "--saturation": `${node.kind.saturation}%` },
      tabindex: node === this.zoomed ? 0 : -1, title: this.describe(node), onclick: () => this.zoom(node), onmouseenter: show,
      onfocus: () => {
        this.focused = node;
        show();
      },
    }, width > 1.5 && node.name);
    this.elements.set(node, element);
  }

  draw() {
    this.search();
    this.elements = new Map();
    for (let node = this.zoomed.parent; node; node = node.parent) this.frame(node, 0, 100);
    const pending = [[this.zoomed, 0]];
    let depth = 0;
    while (pending.length) {
      let [node, left] = pending.pop();
      this.frame(node, left, node === this.zoomed ? 100 : share(node.cost, this.zoomed.cost));
      depth = Math.max(depth, node.depth);
      for (const child of node.children) {
        const width = share(child.cost, this.zoomed.cost);
        if (width >= NARROWEST_FRAME_PERCENT) pending.push([child, left]);
        left += width;
      }
    }
    this.graph.style.height = `${(depth + 2) * FRAME_HEIGHT}px`;
    fill(this.graph, [...this.elements.values()]);
    fill(byId("flame-status"), this.describe(this.zoomed));
  }
}
