// How many samples are shown, and how many of them have a type; or why there are none.

// By `enum sample_class`.
const SAMPLE_CLASSES = [["typed", "has a type"], ["no-access", "no memory access"], ["housekeeping", "stack and constants"], ["unknown", "unknown"]];

function causeList(selection) {
  const { event } = selection;
  const causes = event.causes.map((cause) => make("li", null, `${percent(cause.percent)}: ${cause.text}`, cause.cure && make("span.soft", null, ` — ${cause.cure}`)));
  return causes.length > 0 && make("details", { open: event.types.length ? null : "" },
    make("summary", null, "Why unknown?"), selection.options && "In the whole page:", make("ul", null, causes));
}

function showOverview(selection) {
  const { event, total } = selection;
  const costs = new Map(heatBy(selection.groups, (group) => group.kind).map((heat) => [heat.key, heat.cost]));
  const parts = SAMPLE_CLASSES.map(([kind, label], index) => ({ kind, label, cost: costs.get(index) ?? 0 }));
  const { samples } = heatOf(selection.groups);
  const remarks = [
    event.precision.split(/[,;]/)[0], event.lost > 0 && `${event.lost} lost`, profile.partial && "damage has left samples out", filterText(),
    selection.time && profile.log_thinning > 0 && `estimated from one sample in ${2 ** profile.log_thinning}`,
  ];
  fill(byId("overview"),
    make("div.row", null,
      make("span", { title: event.precision },
        make("b", null, samples < total.samples && `${samples.toLocaleString("en")} of `, counted(total.samples, "sample")), ` of ${event.name}`,
        event.period_unit === "ns" && ` (${(total.cost / 1e9).toFixed(2)} s)`,
        make("span.soft", null, remarks.map((remark) => (remark ? ` · ${remark}` : null)))),
      causeList(selection),
      make("span.legend", null, parts.map((part) => swatch(part.kind, `${selection.percentOf(part.cost)} ${part.label}`)))));
}

function whyNoSamples() {
  const alone = profile.filters.filter((filter) => filter.leaves_nothing).map((filter) => filter.option);
  if (alone.length) return `No sample passes ${alone.join(", nor ")}.`;
  return profile.filters.length ? `No sample passes all of ${filterText()}.` : "The recording has no samples.";
}

function whyNoTypes(selection) {
  if (selection.event.types.length) return `No type has samples in the selection (${selection.options}).`;
  if (selection.event.groups.some((group) => SAMPLE_CLASSES[group.kind][0] === "typed")) return `No type reaches --percent-limit ${profile.percent_limit}.`;
  return `No sample${profile.filters.length ? ` that passes ${filterText()}` : ""} could be traced to a type. The overview above says why.`;
}
