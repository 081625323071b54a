// The run in a hundred steps, each stacked by its types so that phases stand out; and the choice of a time and a thread.

const PHASE_COLOURS = 5;
// Less would be under a pixel high.
const LEAST_COLOURED_PERCENT = 3;

// For each step: its samples in the chosen thread, in all and by type.
function stepsOf(selection) {
  const steps = Array.from({ length: STEP_COUNT }, () => ({ samples: 0, types: new Map() }));
  forEachMoment(selection.event, (group, index, samples) => {
    if (!group || !selection.takes(group)) return;
    const step = steps[index];
    step.samples += samples;
    if (group.row) step.types.set(group.row.type, (step.types.get(group.row.type) ?? 0) + samples);
  });
  return steps;
}

// First those that lead a step, since a short phase has its own type, which is cold overall; then the hottest others.
function leadingTypes(steps) {
  const [leads, sums] = [new Map(), new Map()];
  for (const step of steps.filter((each) => each.types.size)) {
    const [type, samples] = [...step.types].reduce((most, each) => (each[1] > most[1] ? each : most));
    leads.set(type, (leads.get(type) ?? 0) + samples);
    for (const [each, count] of step.types) sums.set(each, (sums.get(each) ?? 0) + count);
  }
  const ranked = (counts) => [...counts].sort((a, b) => b[1] - a[1]).map(([type]) => type);
  const visibleInSteps = ranked(sums).filter((type) => share(sums.get(type), steps.reduce((sum, step) => sum + step.samples, 0)) >= LEAST_COLOURED_PERCENT);
  return [...new Set([...ranked(leads), ...visibleInSteps])].slice(0, PHASE_COLOURS);
}

function threadOptions(selection) {
  const { event } = selection;
  const costs = new Map(heatBy(selection.inTime, (group) => group.thread).map((heat) => [heat.key, heat.cost]));
  const entry = (value, label, threads) => ({ value, label, cost: threads.reduce((sum, thread) => sum + (costs.get(thread) ?? 0), 0) });
  const names = [...grouped(event.threads, (thread) => thread.comm)].filter(([, threads]) => threads.length > 1 || threads[0].tid === null)
    .map(([comm, threads]) => entry(`comm=${comm}`, `${comm} (${counted(threads.length, "thread")})`, threads));
  const singles = [...grouped(event.threads, (thread) => thread.tid ?? undefined)]
    .map(([tid, threads]) => entry(`tid=${tid}`, `${threads.map((thread) => thread.comm).join(", ")} (${tid})`, threads));
  return [names, singles].flatMap((entries) => entries.sort((a, b) => b.cost - a.cost)).map(({ value, label, cost }) =>
    Object.assign(make("option", null, `${label} · ${selection.percentOf(cost)}`), { value }));
}

class Timeline {
  constructor() {
    this.strip = byId("steps");
    this.strip.onpointerdown = (pointer) => this.drag(pointer);
    this.strip.onkeydown = (key) => this.move(key);
    byId("thread").onchange = ({ target }) => {
      const [kind, ...value] = target.value.split("=");
      go({ tid: null, comm: null, ...(kind && { [kind]: value.join("=") }) }, "thread");
    };
    byId("select-all").onclick = () => go({ time: null, tid: null, comm: null });
  }

  choose(first, last, run) {
    go({ time: `${Math.min(first, last)}-${Math.max(first, last) + 1}` }, run);
  }

  drag(pointer) {
    const box = this.strip.getBoundingClientRect();
    const stepAt = ({ clientX }) => Math.max(0, Math.min(STEP_COUNT - 1, Math.floor((STEP_COUNT * (clientX - box.left)) / box.width)));
    const first = stepAt(pointer);
    this.strip.setPointerCapture(pointer.pointerId);
    this.strip.onpointermove = (now) => this.mark({ from: Math.min(first, stepAt(now)), to: Math.max(first, stepAt(now)) + 1 });
    this.strip.onpointerup = (now) => this.choose(first, stepAt(now));
    this.strip.onlostpointercapture = () => {
      this.strip.onpointermove = this.strip.onpointerup = null;
      this.mark(this.selection.time);
    };
  }

  move(key) {
    const { time } = this.selection;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key.key];
    if (key.key === "Escape") go({ time: null });
    else if (!step || key.altKey) return;
    else if (!time) this.choose(0, STEP_COUNT / 10 - 1, "timeline");
    else if (key.shiftKey) this.choose(time.from, Math.max(time.from, Math.min(STEP_COUNT - 1, time.to - 1 + step)), "timeline");
    else if (time.from + step >= 0 && time.to + step <= STEP_COUNT) this.choose(time.from + step, time.to - 1 + step, "timeline");
    key.preventDefault();
  }

  timeAt(step) {
    const { milliseconds } = this.selection.event;
    return `${((milliseconds * step) / STEP_COUNT / (milliseconds < 1000 ? 1 : 1000)).toPrecision(3)} ${milliseconds < 1000 ? "ms" : "s"}`;
  }

  mark(time) {
    [...this.strip.children].forEach((column, step) => column.classList.toggle("outside", Boolean(time) && (step < time.from || step >= time.to)));
    fill(byId("time"), time ? `${this.timeAt(time.from)} to ${this.timeAt(time.to)}` : `${this.timeAt(STEP_COUNT)} · drag to select a time`);
  }

  column(step, index, types, most) {
    const parts = types.map((type) => step.types.get(type) ?? 0);
    const busiest = !this.selection.thread && this.selection.event.topFunctions[index];
    const title = `${this.timeAt(index)}: ${counted(step.samples, "sample")}${busiest ? `, the most in ${busiest}` : ""}`;
    const bar = (kind, samples) => samples > 0 && make(`i.${kind}`, { style: { height: `${share(samples, most)}%` } });
    return make("div", { title }, parts.map((samples, number) => bar(`phase-${number}`, samples)), bar("unknown", parts.reduce((rest, part) => rest - part, step.samples)));
  }

  show(selection) {
    this.selection = selection;
    const { event, thread } = selection;
    const steps = stepsOf(selection);
    const types = leadingTypes(steps);
    const most = Math.max(...steps.map((step) => step.samples));
    fill(this.strip, steps.map((step, index) => this.column(step, index, types, most)));
    this.mark(selection.time);
    this.strip.hidden = byId("time").hidden = byId("phases").hidden = !event.milliseconds;
    fill(byId("phases"), types.map((type, number) => swatch(`phase-${number}`, type.brief)), swatch("unknown", "other"));
    fill(byId("thread"), make("option", { value: "" }, `All threads (${new Set(event.threads.map((each) => each.tid)).size})`), threadOptions(selection));
    byId("thread").value = thread ? Object.entries(thread)[0].join("=") : "";
    byId("select-all").hidden = !selection.options;
    byId("select-all").title = `The selection is ${visible(selection.options)}`;
  }
}
