// Builds elements. Every string becomes a text node: nothing on this page parses markup.

/** `h("a.button.small", {href, onclick}, "text", child)`. The attributes are optional; empty children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== undefined && value !== null && value !== false;

/** An element that is built again only when its key changes, so that focus and open folds survive updates. */
export function slot(selector) {
  const element = h(selector);
  let shown;
  element.show = (key, build) => {
    if (shown === (key = JSON.stringify(key))) return;
    shown = key;
    const hadFocus = element.contains(document.activeElement);
    fill(element, build());
    if (hadFocus) (element.querySelector("button:enabled, summary") ?? element.closest("main"))?.focus();
  };
  return element;
}
