// Appended to a page by test_html.py: what a user can see and do. Each test's `steps` return what they saw.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const textOf = (selector) => one(selector).textContent;
const titled = (selector, text) => all(selector).find((element) => element.title.includes(text));

function press(key) {
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
}

function enter(text) {
  document.activeElement.value = text;
  document.activeElement.dispatchEvent(new Event("input"));
}

function reportBack(steps) {
  let seen;
  try {
    seen = steps();
  } catch (error) {
    seen = { error: error.stack };
  }
  document.body.replaceChildren(`SEEN ${encodeURIComponent(JSON.stringify(seen))} `);
}
