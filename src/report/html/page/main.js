// The header, the tabs and the keys. The address holds what is shown, "#EVENT/TAB/TYPE/MEMBER", so it can be passed on.

const profile = JSON.parse(byId("profile").textContent);
const TABS = [
  { id: "types", label: "Types", count: (event) => event.types.length },
  { id: "flame", label: "Flame graph" },
  { id: "advice", label: "Advice", count: () => profile.advice.types.filter((type) => type.advice !== "leave").length },
  { id: "sharing", label: "Sharing", count: () => profile.sharing.findings.length },
];
if (profile.events.some((event) => event.heap)) TABS.push({ id: "heap", label: "Heap", count: (event) => event.heap.types.length });
const shown = { event: null, tab: null, type: 0, row: undefined };
let views = {};

function remember() {
  const place = shown.tab === "types" ? [shown.type, shown.row] : [];
  history.replaceState(null, "", `#${[shown.event, shown.tab, ...place].join("/")}`);
}

function showOverview(event) {
  const parts = [["typed", "has a type"], ["no-access", "no memory access"], ["housekeeping", "stack and constants"], ["unknown", "unknown"]]
    .map(([kind, label], index) => ({ kind, label, percent: event.shares[index] }));
  const time = event.period_unit === "ns" ? ` (${(event.period / 1e9).toFixed(2)} s)` : "";
  const causes = event.causes.map((cause) => make("li", null, `${percent(cause.percent)}: ${cause.text}`, cause.cure && make("span.soft", null, ` — ${cause.cure}`)));
  fill(byId("overview"),
    make("div.row", null,
      make("span", { title: event.precision }, make("b", null, counted(event.samples, "sample")), ` of ${event.name}${time}`,
        make("span.soft", null, ` · ${event.precision.split(",")[0]}`, event.lost > 0 && ` · ${event.lost} lost`)),
      make("span.legend", null, parts.map((part) => swatch(part.kind, `${percent(part.percent)} ${part.label}`)))),
    make("div.stack", null, parts.map((part) => part.percent > 0 && make(`i.${part.kind}`, { style: { flex: part.percent } }))),
    causes.length > 0 && make("details", event.types.length ? null : { open: "" }, make("summary", null, "Why some samples have no type"), make("ul", null, causes)));
}

function showTab(id) {
  shown.tab = TABS.some((tab) => tab.id === id) ? id : "types";
  for (const tab of TABS) {
    const isShown = tab.id === shown.tab;
    byId(tab.id).hidden = !isShown;
    byId(`tab-${tab.id}`).setAttribute("aria-selected", isShown);
    byId(`tab-${tab.id}`).tabIndex = isShown ? 0 : -1;
  }
  if (shown.tab === "types") views.types.choose(shown.type, shown.row);
  if (shown.tab === "advice") showAdvice(profile.advice, profile.events[shown.event], shown.event);
  if (shown.tab === "sharing") showSharing(profile.sharing, profile.events[shown.event], shown.event);
  if (shown.tab === "heap") showHeap(profile.events[shown.event], shown.event);
  if (shown.tab === "flame") (views.flame ??= new FlameGraph(profile.events[shown.event])).draw();
  remember();
}

function showEvent(index) {
  shown.event = index in profile.events ? index : 0;
  const event = profile.events[shown.event];
  const details = byId(`types-${shown.event}`).textContent.trim().split("\n");
  const onChoice = (type, row) => {
    Object.assign(shown, { type, row });
    remember();
  };
  views = { types: new TypeList(event, details, profile.cache_line_size, onChoice) };
  // A struct has a map to look at, which a bare array has not.
  views.firstRecord = Math.max(0, details.findIndex((line) => line && JSON.parse(line).is_record));
  byId("event").value = shown.event;
  showOverview(event);
  fill(byId("tabs"), TABS.map((tab, number) =>
    make("button", { id: `tab-${tab.id}`, role: "tab", "aria-controls": tab.id, title: `Key ${number + 1}`, onclick: () => showTab(tab.id) },
      tab.label, tab.count && make("span.count", null, tab.count(event).toLocaleString("en")))));
}

function followAddress() {
  const [event, tab, type, row] = location.hash.slice(1).split("/");
  showEvent(Number(event));
  Object.assign(shown, { type: type ? Number(type) : views.firstRecord, row: row ? Number(row) : undefined });
  showTab(tab);
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  fill(byId("theme"), isDark ? "Light" : "Dark");
}

function onKey(key) {
  if (key.ctrlKey || key.metaKey || key.altKey) return;
  if (key.target.matches("input, select")) {
    if (key.key === "Escape") key.target.blur();
    return;
  }
  if (key.key === "/") byId(shown.tab).querySelector("input")?.focus();
  else if (key.key === "t") byId("theme").click();
  else if (TABS[key.key - 1]) showTab(TABS[key.key - 1].id);
  else return;
  key.preventDefault();
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
  fill(byId("subject"), profile.subject);
  document.title = `${visible(profile.subject)} · hotfield`;
  if (!profile.events.length) return fill(document.querySelector("main"), make("p.empty", null, "The recording has no samples."));

  fill(byId("event"), profile.events.map((event, index) => make("option", { value: index }, event.name))).hidden = profile.events.length < 2;
  byId("event").onchange = (change) => (location.hash = `${change.target.value}/${shown.tab}`);
  byId("tabs").onkeydown = (key) => {
    const next = indexAfterKey(key, TABS.findIndex((tab) => tab.id === shown.tab), TABS.length);
    if (next === null) return;
    showTab(TABS[next].id);
    byId(`tab-${shown.tab}`).focus();
  };
  document.onkeydown = onKey;
  window.onhashchange = followAddress;
  window.onresize = () => views.types.draw();
  followAddress();
}

start();
