// The cards for layout advice. Their data is that of `advise --format=json`.

const VISITS_SHOWN = 8;

// A type that the Types tab lacks, as one that only lies inside others, has no figures to go by.
const mayBeSelected = (type) => !type || type.rows[0].samples > 0;

// Advice and sharing take an analysis, which the page cannot repeat for a selection. It can only choose among the results.
function selectionNote(selection, shown, count, command) {
  return selection.options ? make("p.selection-note", null, `${shown} of ${count} concern the selection. Their figures are those of the whole page`,
    command ? ["; ", make("code", null, command), " works them out for the selection."] : ".") : null;
}

function layoutMap(title, members, offsetOf, lineSize) {
  const spans = members.filter((member) => offsetOf(member) !== null && member.size > 0)
    .map((member) => ({ member, start: offsetOf(member), end: offsetOf(member) + member.size }));
  const piece = (span, lineStart) => {
    const start = Math.max(span.start, lineStart);
    const width = share(Math.min(span.end, lineStart + lineSize) - start, lineSize);
    return make(`span.piece.${span.member.hot ? "heat-4" : "heat-0"}${width < 6 ? ".narrow" : ""}`,
      { title: span.member.name, style: { left: `${share(start - lineStart, lineSize)}%`, width: `${width}%` } }, width < 25 ? shortName(span.member.name) : span.member.name);
  };
  const lines = linesOf(spans, lineSize).map((line) => make("div.layout-line", null,
    make("span.mono.soft", null, hex(line.number * lineSize)),
    make("div.lanes", null, line.spans.map((span) => piece(span, line.number * lineSize)))));
  const hot = spans.filter((span) => span.member.hot).sort((a, b) => a.start - b.start).map((span) => `${span.member.name} at ${hex(span.start)}`);
  return make("div", null, make("h3", null, title), make("div.map", null, lines), hot.length > 0 && make("p.mono.soft", null, `Hot: ${hot.join(", ")}`));
}

// Only a secure context has the clipboard, and the browser may refuse it there too.
async function copyOrSelect(button, code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    fill(button, "Copied");
  } catch {
    getSelection().selectAllChildren(code);
    fill(button, "Selected: now copy it");
  }
}

function declarationBox(title, text) {
  const code = make("pre");
  code.textContent = text.split("\n").map((line) => line.split("\t").map(visible).join("\t")).join("\n");
  return make("details.declaration", null, make("summary", null, title), make("button", { onclick: ({ target }) => copyOrSelect(target, code) }, "Copy"), code);
}

function visitTable(visits) {
  const rows = visits.map((visit) => make("tr", null,
    make("td", null, percent(visit.percent)), make("td", null, visit.lines_before.toFixed(2)), make("td", null, visit.lines_after.toFixed(2)),
    make("td.mono", null, visit.fields.join(", "), sourcePlace(visit))));
  return rows.length > 0 && table(["Share", "Lines now", "After", "Fields used together"], rows);
}

const advisedType = (event, advice) => typeNamed(event, advice.type, advice.type_id);
const gainText = (advice) => `Gain: at most ${percent(advice.gain_percent)} of all samples.`;
const warningLine = (text) => (text ? make("p.warning", null, make("b", null, "Warning: "), text) : null);

// Where the Types tab has another share for the struct: that share, and why.
function otherShare(advice, selection) {
  const { event } = selection;
  const type = advisedType(event, advice);
  if (!type) return null;
  const shown = selection.percentOf(type.rows[0].cost);
  if (selection.options) return ` In the selection it has ${shown}.`;
  if (shown === percent(advice.percent)) return null;
  if (event.name !== profile.advice.event) return ` That is for ${profile.advice.event}; of ${event.name} it has ${shown}.`;
  const nested = advice.samples - type.rows[0].samples;
  return nested > 0 ? ` Types shows ${shown}, without the ${counted(nested, "sample")} where it lies inside another struct.`
    : ` Types shows ${shown}, since it weighs each sample by its period.`;
}

function adviceCard(advice, selection) {
  const isSplit = advice.advice === "split";
  const lineSize = profile.advice.cache_line_size;
  const type = advisedType(selection.event, advice);
  const gain = `${advice.lines_before.toFixed(2)} → ${advice.lines_after.toFixed(2)} cache lines a visit`;
  return make("article.card", { "data-type": advice.type_id },
    make("div", null, make("span.badge", null, advice.advice), make("h2", null, type?.label ?? advice.type),
      advice.lines_after < advice.lines_before && make("span.gain", null, gain), typeButton(type)),
    make("p", null, advice.summary),
    make("p.soft", null, `It has ${percent(advice.percent)} of the samples.`, otherShare(advice, selection), ` ${gainText(advice)}`),
    make("div.columns", null,
      layoutMap(`Now: ${advice.size} bytes`, advice.members, (member) => member.old_offset, lineSize),
      layoutMap(`${isSplit ? "The hot part" : "Proposed"}: ${advice.new_size} bytes`, isSplit ? advice.hot_part : advice.members, (member) => member.offset, lineSize)),
    visitTable(advice.visits.filter((visit, index) => !index || (index < VISITS_SHOWN && share(visit.samples, advice.samples) >= 1))),
    [...advice.warnings, advice.declaration_caveat].map(warningLine),
    warningLine("Code that relies on the old order, such as an initialiser without field names, must change with it."),
    make("p.soft", null, advice.edits.length ? "hotfield advise --emit=patch prints the change with that code, and hotfield tune measures it." : advice.no_edits_because),
    isSplit && declarationBox("Split into hot and cold", advice.split_declaration),
    advice.members.some((member) => member.offset !== member.old_offset) || !isSplit
      ? declarationBox(isSplit ? "Without a split: the best order" : "The new declaration", advice.declaration) : null);
}

// A change that a person must write.
function opportunityCard(found) {
  return make("article.card", null,
    make("div", null, make("span.badge", null, found.advice), make("h2.clip", { title: found.subject }, found.subject)),
    make("p", null, found.summary), make("p", null, found.evidence),
    make("p.soft", null, `It has ${percent(found.percent)} of the samples`, sourcePlace(found), `. ${gainText(found)}`));
}

function leftAloneCard(types, selection) {
  const rows = types.map((advice) => make("div.use", null, make("span", null, percent(advice.percent)),
    make("span", null, make("code", null, advisedType(selection.event, advice)?.label ?? advice.type),
      make("span.soft", null, advice.summary.replace(/^Leave it/, ""), otherShare(advice, selection)))));
  return make("article.card", null, make("div", null, make("span.badge.calm", null, "leave it")), make("div", null, rows));
}

function selectedAdvice(selection) {
  const types = profile.advice.types.filter((advice) => !selection.options || mayBeSelected(advisedType(selection.event, advice)));
  const mayHaveRun = (name) => {
    const frames = selection.event.frames.filter((frame) => frame.name === name);
    return !frames.length || frames.some((frame) => frame.samples);
  };
  return {
    changes: types.filter((advice) => advice.advice !== "leave"), left: types.filter((advice) => advice.advice === "leave"),
    opportunities: profile.advice.opportunities.filter((found) => !selection.options || mayHaveRun(found.symbol)),
  };
}

function showAdvice(selection) {
  const { changes, left, opportunities } = selectedAdvice(selection);
  const count = profile.advice.types.length + profile.advice.opportunities.length;
  const libraries = profile.system_types_left_out;
  fill(byId("advice"),
    count ? selectionNote(selection, changes.length + left.length + opportunities.length, count, `hotfield advise ${selection.options}`)
      : !libraries && make("p.empty", null, "No struct has enough samples to advise on."),
    changes.map((advice) => adviceCard(advice, selection)), opportunities.map(opportunityCard), left.length > 0 && leftAloneCard(left, selection),
    libraries > 0 && make("p.soft", null, `Hot types of the system's libraries: ${libraries}. hotfield advise --system-types lists them.`));
}

// For a type's heading: the way to its card, where a change is proposed.
function adviceLink(type) {
  const advice = profile.advice.types.find((each) => each.type_id === type.id && each.advice !== "leave");
  const open = () => {
    go({ tab: "advice" });
    [...byId("advice").children].find((card) => card.dataset.type === type.id).scrollIntoView();
  };
  return advice && type.rows[0].samples ? make("button.badge", { onclick: open }, `Advice: ${advice.advice} it →`) : null;
}
