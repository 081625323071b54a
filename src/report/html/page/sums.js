// Adds up the groups of samples that the timeline and the choice of a thread select. Every figure of a view comes from here.
// As with --time and --tid, a time chooses the samples that shares are of, and a thread chooses among those.

const STEP_COUNT = 100;
const [READS, WRITES] = [1, 2];
// An access that does both, such as an increment, counts in `reads`, `writes` and `updates`.
const NO_HEAT = { cost: 0, samples: 0, reads: 0, writes: 0, updates: 0, own: 0 };

function addHeat(heat, group) {
  heat.cost += group.cost;
  heat.samples += group.samples;
  if (group.access & READS) heat.reads += group.cost;
  if (group.access & WRITES) heat.writes += group.cost;
  if (group.access === (READS | WRITES)) heat.updates += group.cost;
  return heat;
}

const heatOf = (groups) => groups.reduce(addHeat, { ...NO_HEAT });

// The heat of each key that `keyOf` gives, the hottest first.
const heatBy = (groups, keyOf) => [...grouped(groups, keyOf)].map(([key, parts]) => ({ key, ...heatOf(parts) })).sort((a, b) => b.cost - a.cost);

// `visit` gets each group, or undefined for what the page's filters left out, with its samples and cost in one step.
function forEachMoment(event, visit) {
  const [groups, steps, samples, costs] = event.moments;
  for (let index = 0; index < groups.length; index++) visit(event.groups[groups[index] - 1], steps[index], samples[index], costs[index]);
}

// Sets the figures of the groups to those of the time, and returns those of the whole event there.
function countTime(event, time) {
  for (const group of event.groups) {
    group.samples = time ? 0 : group.allSamples;
    group.cost = time ? 0 : group.allCost;
  }
  if (!time) return { samples: event.samples, cost: event.period || event.samples };
  const total = { samples: 0, cost: 0 };
  forEachMoment(event, (group, step, samples, cost) => {
    if (step < time.from || step >= time.to) return;
    total.samples += samples;
    total.cost += cost;
    if (!group) return;
    group.samples += samples;
    group.cost += cost;
  });
  return total;
}

function countRows(event, groups) {
  for (const group of event.groups) for (let row = group.row; row?.samples; row = row.parent) Object.assign(row, NO_HEAT);
  for (const group of groups) {
    if (group.row) group.row.own += group.cost;
    for (let row = group.row; row; row = row.parent) addHeat(row, group);
  }
}

function countFrames(event, groups) {
  for (const frame of event.frames) frame.cost = frame.samples = 0;
  const add = (frame, more) => {
    frame.cost += more.cost;
    frame.samples += more.samples;
  };
  for (const group of groups) add(group.frame, group);
  for (let index = event.frames.length - 1; index > 0; index--) add(event.frames[index].parent, event.frames[index]);
}

const shellWord = (text) => (/^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// `time` is {from, to} in steps, and `thread` has a `tid` or a `comm`; either may be null. Rows and frames get their figures.
function selectSamples(event, time, thread) {
  const total = countTime(event, time);
  const takes = (group) => !thread || ("tid" in thread ? group.thread.tid === thread.tid : group.thread.comm === thread.comm);
  const inTime = event.groups.filter((group) => group.samples);
  const groups = inTime.filter(takes);
  countRows(event, groups);
  countFrames(event, groups);
  const types = event.types.filter((type) => type.rows[0].samples).sort((a, b) => b.rows[0].cost - a.rows[0].cost);
  const options = [time && `--time ${time.from}%-${time.to}%`, thread && ("tid" in thread ? `--tid ${thread.tid}` : `--comms ${shellWord(thread.comm)}`)];
  return {
    event, time, thread, total, takes, inTime, groups, types, options: options.filter(Boolean).join(" "),
    percentOf: (cost) => percent(share(cost, total.cost)), whole: time ? "the selected time" : "the profile",
  };
}
