// The Types tab: the list and its search, beside the chosen type. Only the options in view exist as elements.

const OPTION_HEIGHT = 36;

// How a type answers a search, or null. A lower rank is better, and within each way a whole name beats a part of one.
function typeMatch(type, wanted) {
  const has = (text) => text.toLowerCase().includes(wanted);
  const is = (text) => text.toLowerCase() === wanted;
  const bare = type.name.replace(/^(struct|class|union) /, "");
  const members = type.rows.filter((row) => row.parent && !row.isGap);
  const hottest = (rows) => rows.reduce((most, row) => (row.cost > most.cost ? row : most), rows[0]);
  const byTypedef = (test) => {
    const name = type.typedefs?.find(test);
    return name && { reason: `typedef ${name}` };
  };
  const byMember = (test) => {
    const row = hottest(members.filter(test));
    return row && { row, reason: `.${row.path}` };
  };
  const ways = [
    () => (is(bare) || is(type.name)) && {}, () => byTypedef(is), () => byMember((row) => is(row.path.replaceAll("[]", "").split(".").at(-1))),
    () => (has(type.name) || has(type.label)) && {}, () => byTypedef(has),
    () => byMember((row) => has(row.path) || (wanted.includes(".") && has(`${bare}.${row.path}`))), () => byMember((row) => has(row.text)),
  ];
  for (const [rank, way] of ways.entries()) {
    const found = way();
    if (found) return { type, rank, ...found };
  }
  return null;
}

class TypeList {
  constructor() {
    Object.assign(this, { list: byId("type-list"), search: byId("type-search"), detail: new TypeDetail() });
    this.list.onscroll = () => this.draw();
    this.list.onkeydown = (key) => {
      if (key.key === "Enter") byId("members").focus();
      else this.move(key);
    };
    this.search.onkeydown = (key) => {
      if (key.key === "ArrowUp" || key.key === "ArrowDown") this.move(key);
      if (key.key === "Enter") byId("members").focus();
    };
    this.search.oninput = () => {
      this.filter();
      if (this.matches.length) this.choose(this.matches[0], "search");
      else this.draw();
    };
  }

  focus() {
    this.list.focus();
  }

  filter() {
    const wanted = this.search.value.trim().toLowerCase();
    const { types } = this.selection;
    this.matches = wanted ? types.flatMap((type) => typeMatch(type, wanted) ?? []).sort((a, b) => a.rank - b.rank) : types.map((type) => ({ type }));
  }

  choose(match, run) {
    go(linkTo(match.type, match.row), run);
  }

  position() {
    return this.matches.findIndex((match) => match.type === this.chosen);
  }

  move(key) {
    const next = indexAfterKey(key, this.position(), this.matches.length);
    if (next !== null) this.choose(this.matches[next], "types");
  }

  option(match, position) {
    const { type } = match;
    const { cost } = type.rows[0];
    const attributes = {
      id: `type-${position}`, role: "option", title: type.label, "aria-selected": type === this.chosen, "aria-posinset": position + 1,
      "aria-setsize": this.matches.length, style: { top: `${position * OPTION_HEIGHT}px` }, onclick: () => this.choose(match),
    };
    return make("div.option", attributes,
      make("div", null, make("span.mono.clip", null, type.brief), make("span.soft", null, this.selection.percentOf(cost))),
      match.reason ? make("div.reason.soft.clip", null, match.reason)
        : make("div.bar", null, make("i", { style: { width: `${share(cost, this.selection.types[0].rows[0].cost)}%` } })));
  }

  draw() {
    const { scrollTop } = this.list;
    const first = Math.floor(scrollTop / OPTION_HEIGHT);
    const inView = this.matches.slice(first, first + Math.ceil(innerHeight / OPTION_HEIGHT) + 1);
    fill(this.list,
      make("div", { style: { height: `${this.matches.length * OPTION_HEIGHT}px` } }),
      inView.map((match, offset) => this.option(match, first + offset)),
      !this.matches.length && this.search.value.trim() && make("p.empty", null, "No sampled type has such a name, typedef or member."));
    this.list.scrollTop = scrollTop;
  }

  show(selection) {
    // A struct has a map to look at, which a bare array has not.
    const chosen = linkedType(selection.event) ?? selection.types.find((type) => type.is_record) ?? selection.types[0];
    const [isNewType, isNewSelection] = [chosen !== this.chosen, selection !== this.selection];
    Object.assign(this, { chosen, selection });
    if (isNewSelection) this.filter();
    if (isNewType && this.position() < 0) {
      this.search.value = "";
      this.filter();
    }
    this.draw();
    const top = Math.max(0, this.position()) * OPTION_HEIGHT;
    this.list.scrollTop = Math.max(top + OPTION_HEIGHT - this.list.clientHeight, Math.min(top, this.list.scrollTop));
    this.draw();
    this.list.setAttribute("aria-activedescendant", `type-${this.position()}`);
    byId("type").hidden = !chosen;
    fill(byId("no-type"), !chosen && whyNoTypes(selection)).hidden = Boolean(chosen);
    if (chosen) this.detail.show(chosen, selection);
  }
}
