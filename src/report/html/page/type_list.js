// The list of types. Only the options in view exist as elements, and a type's members are parsed when it is chosen.

const OPTION_HEIGHT = 36;

class TypeList {
  constructor(event, details, lineSize, onChoice) {
    Object.assign(this, { event, details, lineSize, onChoice, list: byId("type-list"), search: byId("type-search") });
    this.search.value = "";
    this.matches = event.types.map((_, index) => index);
    this.list.onscroll = () => this.draw();
    this.list.onkeydown = (key) => this.move(key);
    this.search.onkeydown = (key) => {
      if (key.key === "ArrowUp" || key.key === "ArrowDown") this.move(key);
    };
    this.search.oninput = () => this.filter();
  }

  filter() {
    const wanted = this.search.value.trim().toLowerCase();
    this.matches = this.event.types.flatMap(([name], index) => (name.toLowerCase().includes(wanted) ? [index] : []));
    if (this.matches.length) this.choose(this.matches[0]);
    else this.draw();
  }

  move(key) {
    const next = indexAfterKey(key, this.matches.indexOf(this.chosen), this.matches.length);
    if (next !== null) this.choose(this.matches[next]);
  }

  choose(index, rowIndex) {
    if (!this.event.types.length) {
      fill(byId("type"), make("p.empty", null, "No sample could be traced to a type. The overview above says why."));
      return this.draw();
    }
    this.chosen = index in this.event.types ? index : 0;
    if (!this.matches.includes(this.chosen)) {
      this.search.value = "";
      this.matches = this.event.types.map((_, each) => each);
    }
    this.draw();
    const top = this.matches.indexOf(this.chosen) * OPTION_HEIGHT;
    this.list.scrollTop = Math.max(top + OPTION_HEIGHT - this.list.clientHeight, Math.min(top, this.list.scrollTop));
    this.draw();
    this.list.setAttribute("aria-activedescendant", `type-${this.chosen}`);
    showType(decodeType(this.details[this.chosen]), this.event, this.lineSize, rowIndex, (row) => this.onChoice(this.chosen, row));
  }

  option(index, position) {
    const [name, cost] = this.event.types[index];
    const attributes = {
      id: `type-${index}`, role: "option", title: name, "aria-selected": index === this.chosen, "aria-posinset": position + 1,
      "aria-setsize": this.matches.length, style: { top: `${position * OPTION_HEIGHT}px` }, onclick: () => this.choose(index),
    };
    return make("div.option", attributes,
      make("div", null, make("span.mono.clip", null, name), make("span.soft", null, percent(share(cost, this.event.cost)))),
      make("div.bar", null, make("i", { style: { width: `${share(cost, this.event.types[0][1])}%` } })));
  }

  draw() {
    const { scrollTop } = this.list;
    const first = Math.floor(scrollTop / OPTION_HEIGHT);
    const inView = this.matches.slice(first, first + Math.ceil(innerHeight / OPTION_HEIGHT) + 1);
    fill(this.list,
      make("div", { style: { height: `${this.matches.length * OPTION_HEIGHT}px` } }),
      inView.map((index, offset) => this.option(index, first + offset)),
      !inView.length && make("p.empty", null, "No type"));
    this.list.scrollTop = scrollTop;
  }
}
