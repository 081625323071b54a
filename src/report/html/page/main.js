// The header, the tabs and the keys. show() draws whatever the address says.

let profile, tabs, timeline;
const shown = { selection: null, key: null, tab: null };

// A tab of cards. They are drawn anew only for another selection, so that what was opened stays open.
function cardView(id, draw) {
  let drawn = null;
  return {
    focus: () => byId(id).focus(),
    show(selection) {
      if (selection !== drawn) draw(selection);
      drawn = selection;
    },
  };
}

function makeTabs() {
  const adviceCount = ({ changes, opportunities }) => changes.length + opportunities.length;
  return [
    { id: "types", label: "Types", view: new TypeList(), count: (selection) => selection.types.length },
    { id: "flame", label: "Flame graph", view: new FlameGraph() },
    { id: "advice", label: "Advice", view: cardView("advice", showAdvice), count: (selection) => adviceCount(selectedAdvice(selection)) },
    { id: "sharing", label: "Sharing", view: cardView("sharing", showSharing), count: (selection) => selectedFindings(selection).length },
    profile.events[0].heap && { id: "heap", label: "Heap", view: cardView("heap", showHeap), count: ({ event }) => event.heap.types.length },
  ].filter(Boolean);
}

function showSelection() {
  const linked = profile.events.find((event) => event.label === address.event);
  if (address.event && !linked) notice(`The link is to the event ${address.event}, which has no samples here.`);
  const event = linked ?? profile.events[0];
  const [time, thread] = [linkedTime(event), linkedThread(event)];
  const key = JSON.stringify([event.label, time, thread]);
  if (key === shown.key) return;
  const selection = selectSamples(event, time, thread);
  Object.assign(shown, { key, selection });
  byId("event").selectedIndex = profile.events.indexOf(event);
  showOverview(selection);
  timeline.show(selection);
  for (const tab of tabs) fill(byId(`tab-${tab.id}`), tab.label, tab.count && make("span.count", null, tab.count(selection).toLocaleString("en")));
}

function show() {
  fill(byId("notice"));
  if (/^#\d+\//.test(location.hash)) notice("The link counts places in another page's lists, so it cannot be followed.");
  showSelection();
  const before = shown.tab;
  shown.tab = tabs.find((tab) => tab.id === address.tab) ?? tabs[0];
  const losesFocus = before && before !== shown.tab && byId(before.id).contains(document.activeElement);
  for (const tab of tabs) {
    byId(tab.id).hidden = tab !== shown.tab;
    byId(`tab-${tab.id}`).setAttribute("aria-selected", tab === shown.tab);
    byId(`tab-${tab.id}`).tabIndex = tab === shown.tab ? 0 : -1;
  }
  shown.tab.view.show(shown.selection);
  if (losesFocus || document.activeElement === document.body) shown.tab.view.focus();
}

function openTab(tab) {
  go({ tab: tab.id });
  tab.view.focus();
}

function startTabs() {
  tabs = makeTabs();
  fill(byId("tabs"), tabs.map((tab, number) =>
    make("button", { id: `tab-${tab.id}`, role: "tab", "aria-controls": tab.id, title: `Key ${number + 1}`, onclick: () => openTab(tab) })));
  byId("tabs").onkeydown = (key) => {
    const next = key.key === "ArrowDown" ? null : indexAfterKey(key, tabs.indexOf(shown.tab), tabs.length);
    if (next === null) return;
    go({ tab: tabs[next].id }, "tabs");
    byId(`tab-${shown.tab.id}`).focus();
  };
}

// A browser may refuse storage to a local file; the choice then lasts until the reload.
function storedTheme(theme) {
  try {
    return theme ? localStorage.setItem("hotfield-theme", theme) : localStorage.getItem("hotfield-theme");
  } catch {
    return null;
  }
}

function startTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (theme) => {
    document.documentElement.dataset.theme = theme;
    fill(byId("theme"), theme === "dark" ? "Light" : "Dark");
  };
  prefersDark.onchange = () => setTheme(storedTheme() ?? (prefersDark.matches ? "dark" : "light"));
  prefersDark.onchange();
  byId("theme").onclick = () => {
    setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    storedTheme(document.documentElement.dataset.theme);
  };
}

function onKey(key) {
  if (key.ctrlKey || key.metaKey || key.altKey || key.defaultPrevented) return;
  const { view, id } = shown.tab;
  if (key.target.matches("input[type=search], select")) {
    if (key.key !== "Escape") return;
    view.focus();
  } else if (key.key === "/") byId(id).querySelector("input[type=search]")?.select();
  else if (key.key === "t") byId("theme").click();
  else if (key.key === "s") byId("steps").focus();
  else if (tabs[key.key - 1]) openTab(tabs[key.key - 1]);
  else if (/^(Arrow|Escape)/.test(key.key) && key.isTrusted && !key.target.closest(".cards, #field")) {
    // The focus is on something that has no use for the key, such as a button that was clicked.
    view.focus();
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: key.key, bubbles: true, cancelable: true }));
  } else return;
  key.preventDefault();
}

async function start() {
  startTheme();
  profile = await unpackProfile(byId("profile").textContent);
  fill(byId("subject"), profile.subject);
  document.title = `${visible(profile.subject)} · hotfield`;
  if (!profile.events.length) return fill(document.querySelector("main"), make("p.empty", null, whyNoSamples()));

  fill(byId("event"), profile.events.map((event) => make("option", null, event.label))).hidden = profile.events.length < 2;
  byId("event").onchange = ({ target }) => go({ event: profile.events[target.selectedIndex].label });
  byId("timeline").hidden = false;
  timeline = new Timeline();
  startTabs();
  document.onkeydown = onKey;
  window.onresize = show;
  window.onhashchange = () => {
    readAddress();
    show();
  };
  window.onhashchange();
}

start().catch((error) => fill(byId("notice"), make("p", null, `This browser cannot show the page, or the file is damaged: ${error.message}`)))
  .finally(() => document.body.removeAttribute("aria-busy"));
