// The cards for shared cache lines. Their data is that of `sharing --format=json`.

const [THREADS_NAMED, LANES_SHOWN] = [4, 16];

function threadNames(threads) {
  const names = threads.slice(0, THREADS_NAMED).map((user) => (user.tid === null ? `CPU ${user.cpu}` : `${user.comm ?? "thread"} (${user.tid})`));
  return names.join(", ") + (threads.length > THREADS_NAMED ? ` and ${threads.length - THREADS_NAMED} more` : "");
}

// One lane for each set of threads, so that false sharing shows as pieces side by side and true sharing as a column.
function sharedLine(finding, lineSize) {
  const piece = (use) => make(`span.piece.${use.access === "read" ? "heat-2" : "heat-5"}`, {
    title: `${use.field ?? use.object}: ${use.access}`,
    style: { left: `${share(use.offset, lineSize)}%`, width: `${share(Math.min(use.size, lineSize - use.offset), lineSize)}%` },
  }, use.field ?? use.object);
  return make("div", null, [...grouped(finding.uses, (use) => threadNames(use.threads))].slice(0, LANES_SHOWN).map(([threads, uses]) =>
    make("div.shared-lane", null, make("span.soft.clip", { title: threads }, threads), make("div.lanes.heat-0", null, uses.map(piece)))));
}

function sharingCard(finding, event) {
  const rows = finding.uses.map((use) => make("tr", null,
    make("td", null, use.samples), make("td.mono", null, hex(use.offset)), make("td", null, use.access),
    make("td.mono.clip", null, use.field ?? use.object, sourcePlace(use))));
  const others = finding.cache_lines > 1 ? `, the hottest of ${finding.cache_lines} like it` : "";
  const type = typeNamed(event, finding.type);
  const row = type && rowsAt(type, finding.uses[0].field?.replace(/\[\d+\]/g, "[]"))[0];
  return make("article.card", null,
    make("div", null, make("span.badge", null, `${finding.sharing} sharing`),
      make("h2", null, finding.fields, finding.fields !== finding.objects && make("span.soft", null, ` in ${finding.objects}`)), typeButton(type, row)),
    make("p.soft", null, `${percent(finding.percent)} of the samples · cache line ${finding.address}${others}`, finding.hitm !== null && ` · ${finding.hitm} HITM`),
    sharedLine(finding, profile.sharing.cache_line_size),
    table(["Samples", "Offset", "Access", "Field and source line"], rows),
    make("p", null, make("b", null, "Fix: "), finding.fix));
}

function selectedFindings({ event, thread, options }) {
  const isUser = (user) => user.tid === null || user.tid === thread.tid || user.comm === thread.comm;
  return profile.sharing.findings.filter((finding) => !options || ((!thread || finding.threads.some(isUser)) && mayBeSelected(typeNamed(event, finding.type))));
}

function showSharing(selection) {
  const { sharing } = profile;
  const findings = selectedFindings(selection);
  const nothing = sharing.addressed_samples
    ? "No sampled cache line is written by one thread while another uses it."
    : "No sample has a data address or registers to compute one from: record with hotfield record.";
  // With one thread's samples alone, the command would find no sharing.
  const command = selection.time && `hotfield sharing --time ${selection.time.from}%-${selection.time.to}%`;
  fill(byId("sharing"), sharing.findings.length ? selectionNote(selection, findings.length, sharing.findings.length, command) : make("p.empty", null, nothing),
    findings.map((finding) => sharingCard(finding, selection.event)));
}
