// Building the page. Names come from untrusted binaries, so they only ever become text nodes and plain attributes.

const byId = (id) => document.getElementById(id);

// Spells out the characters that would hide or reorder the text around them.
function visible(text) {
  return String(text).replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return (code > 0xff ? "\\u" : "\\x") + code.toString(16).padStart(2, "0");
  });
}

// make("td.mono.soft", {title, style, onclick}, children...). Children that are null or false are left out.
function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === "style") Object.entries(value).forEach(([key, setting]) => element.style.setProperty(key, setting));
    else if (typeof value === "function") element[name] = value;
    else if (value !== null && value !== undefined) element.setAttribute(name, visible(value));
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false)
      element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

const share = (part, whole) => (whole > 0 ? (100 * part) / whole : 0);
const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const hex = (number) => `0x${number.toString(16)}`;
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const swatch = (kind, label) => make("span", null, make(`i.swatch.${kind}`), label);
const table = (titles, rows) => make("table", null, make("thead", null, make("tr", null, titles.map((title) => make("th", null, title)))), make("tbody", null, rows));
const sourcePlace = (use) => make("span.soft", null, use.file && ` at ${fileName(use.file)}:${use.line}`, use.symbol && ` in ${use.symbol}`);

// A map from each key to its items. Those without a key are left out.
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

// Scrolls the one box, where scrollIntoView() would move all those around it too. `margin` stays clear at both ends.
function reveal(element, box, margin = 0) {
  const [inner, outer] = [element, box].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + margin) box.scrollTop += inner.top - outer.top - margin;
  else if (inner.bottom > outer.bottom - margin) box.scrollTop += inner.bottom - outer.bottom + margin;
}

// Where an arrow, Home, End or page key moves to among `count` items, or null for any other key.
function indexAfterKey(event, index, count) {
  const steps = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -count, End: count };
  if (!(event.key in steps) || !count || event.altKey) return null;
  event.preventDefault();
  return Math.max(0, Math.min(count - 1, index + steps[event.key]));
}
