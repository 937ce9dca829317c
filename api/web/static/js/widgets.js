// Small parts that every view uses.
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

const TONE_ICONS = { good: "checked", warn: "alert", bad: "alert", plain: "info", live: "refresh" };
let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  // Shown afresh, so that it lies above any open dialog.
  element.togglePopover(false);
  element.togglePopover(true);
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element).togglePopover(false), 2000 + 50 * text.length);
}

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export function notice(tone, title, ...body) {
  const role = tone === "bad" ? "alert" : "status";
  return h(`.notice.${tone}`, { role }, icon(TONE_ICONS[tone]), h(".stack.tight", h("strong", title), body));
}

export function skeleton(lines = 3) {
  return h(
    ".skeleton",
    { role: "status", "aria-label": "Loading" },
    Array.from({ length: lines }, () => h("span")),
  );
}

/** Shows a skeleton until `build` resolves, and the reason if it does not. */
export function eventually(build, failure) {
  const element = h(".stack", skeleton());
  const attempt = () =>
    build().then(
      (content) => fill(element, content),
      (error) => {
        const again = error.isPassing && h(".row", button("Try again", "refresh", attempt));
        const [tone, title] = error.status === 410 ? ["plain", "These rows are no longer kept"] : ["bad", failure];
        fill(element, notice(tone, title, h("p", error.message), again));
      },
    );
  attempt();
  return element;
}

/** A button that is busy while its action runs, and says why if that fails. It keeps focus meanwhile. */
export function button(label, iconName, action, kind = "") {
  const element = h(`button.button${kind}`, { type: "button" }, iconName && icon(iconName), h("span", label));
  if (kind.includes(".bare")) element.title = label;
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(error.message);
    }
    element.ariaBusy = null;
  });
  return element;
}

export function copyButton(label, text, kind = ".quiet", iconName = "copy") {
  const copy = async () => {
    // Browsers keep the clipboard API for HTTPS and localhost.
    await (navigator.clipboard?.writeText(text()) ?? copyBySelection(text(), element));
    toast("Copied");
  };
  const element = button(label, iconName, copy, kind);
  return element;
}

function copyBySelection(text, beside) {
  const field = h("textarea.unseen", text);
  beside.after(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  beside.focus();
  if (!copied) throw new Error("This browser does not allow copying. Select the text instead.");
}

export function modal(kind, title, ...body) {
  const close = button("Close", "close", () => dialog.close(), ".quiet.bare");
  const dialog = h(
    `dialog${kind}`,
    { "aria-label": title },
    h(".stack", h(".row.spread", h("h2", title), close), body),
  );
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
  document.body.appendChild(dialog).showModal();
  return dialog;
}

export const fold = (summary, ...body) => h("details.fold", h("summary", summary), h(".stack.tight", body));

export function section(title, aside, ...body) {
  return h("section.card.stack", { "aria-label": title }, h(".row.spread", h("h2", title), aside), body);
}
