// The address holds all that is shown, by name: "#type=struct+order&field=price&time=20-45". So Back, a reload and a link
// work, also with another page of the same program. Views change it with go(), and draw what it says.

let address = {};
let lastRun = null;

function readAddress() {
  address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  lastRun = null;
}

// A change to null removes the part. Steps with the same `run`, as when an arrow is held down, are one step for Back.
function go(changes, run = null) {
  const parts = Object.entries({ ...address, ...changes }).filter(([, value]) => value !== null && value !== "");
  const hash = `#${new URLSearchParams(parts)}`;
  if (hash !== (location.hash || "#")) history[run && run === lastRun ? "replaceState" : "pushState"](null, "", hash);
  readAddress();
  lastRun = run;
  show();
}

const filterText = () => profile.filters.map((filter) => filter.option).join(" ");

// Says what the address asks for that is not here.
function notice(text) {
  byId("notice").append(make("p", null, text, profile.filters.length > 0 && ` This page was written with ${filterText()}.`));
}

const placeOf = (row) => `${row.offset}.${row.depth}`;
const rowsAt = (type, path) => type.rows.filter((row) => !row.isGap && row.path === path);

// Anonymous members and wrappers have their parent's path, so those need their place too.
function linkTo(type, row) {
  const at = row && (!row.path || rowsAt(type, row.path).length > 1) ? placeOf(row) : null;
  return { tab: "types", type: type.name, id: type.id, field: row?.path ?? null, at };
}

function linkedType(event) {
  if (!address.type) return null;
  const namesakes = event.types.filter((type) => type.name === address.type);
  const same = namesakes.find((type) => !address.id || type.id === address.id);
  if (same) return same;
  const limit = profile.percent_limit ? `, or less than --percent-limit ${profile.percent_limit}` : "";
  const namesake = !address.type.includes("(anonymous)") && namesakes[0];
  notice(namesake ? `The link is to another ${address.type} than this one: its layout or its function differs.`
    : `The link is to ${address.type}, which has no samples here${limit}.`);
  return namesake || null;
}

function linkedRow(type) {
  if (type.name !== address.type || (address.id && type.id !== address.id && type.name.includes("(anonymous)"))) return null;
  if (!address.field && !address.at) return null;
  const rows = rowsAt(type, address.field ?? "");
  if (!rows.length) notice(`The link is to the member ${address.field}, which ${type.label} does not show here.`);
  return rows.find((row) => placeOf(row) === address.at) ?? rows[0];
}

function linkedTime(event) {
  const [from, to] = address.time?.split("-").map(Number) ?? [];
  return event.milliseconds > 0 && Number.isInteger(from) && Number.isInteger(to) && from < to && to <= STEP_COUNT ? { from, to } : null;
}

function linkedThread(event) {
  if (!address.tid && !address.comm) return null;
  const wanted = address.tid ? { tid: Number(address.tid) } : { comm: address.comm };
  if (event.threads.some((thread) => thread.tid === wanted.tid || thread.comm === wanted.comm)) return wanted;
  notice(`The link is to the thread ${address.tid ?? address.comm}, which has no samples here.`);
  return null;
}

// The type that a command's JSON means.
const typeNamed = (event, name, id) => event.types.find((type) => type.name === name && (!id || type.id === id));

function typeButton(type, row) {
  return type ? make("button", { onclick: () => go(linkTo(type, row)) }, "Show the type") : null;
}
