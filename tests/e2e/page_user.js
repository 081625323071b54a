// Put into each page by chromium.py: what a user can see there.

window.user = {
  all: (selector) => [...document.querySelectorAll(selector)],
  text: (selector) => document.querySelector(selector).innerText.replace(/\s+/g, " ").trim(),

  middle(element) {
    const box = element.getBoundingClientRect();
    return [box.left + box.width / 2, box.top + box.height / 2];
  },

  seen: (selector) => user.all(selector).filter((element) => element.contains(document.elementFromPoint(...user.middle(element))))
    .map((element) => element.innerText.replace(/\s+/g, " ").trim()),

  // The first with the text, or with it in its title.
  find: (selector, text) => user.all(selector).find((element) => element.textContent.includes(text) || element.title.includes(text)),

  pointOf(selector, text) {
    user.find(selector, text).scrollIntoView({ block: "center" });
    return user.middle(user.find(selector, text));
  },

  widthOf: (name) => Math.round((100 * user.find(".frame", name).offsetWidth) / document.querySelector("#flame-graph").offsetWidth),
  cutOff: (selector) => user.all(selector).filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.textContent),

  ready: () => new Promise((done) => {
    const check = () => !document.body.hasAttribute("aria-busy") && done();
    new MutationObserver(check).observe(document.body, { attributes: true });
    check();
  }),

  travel: (start) => new Promise((done) => {
    addEventListener("hashchange", () => done(), { once: true });
    start();
  }),
  back: () => user.travel(() => history.back()),
  follow: (address) => user.travel(() => (location.hash = address)),
};
