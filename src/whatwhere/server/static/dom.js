// Small helpers for elements. Text only ever becomes text nodes, so no label can turn into markup.

const TOAST_MILLISECONDS = 7000;
let toastTimer;

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function setVariables(target, variables) {
  for (const [name, value] of Object.entries(variables)) target.style.setProperty(`--${name}`, value);
}

/** Fill a status line. Its `state` is "busy", "error" or nothing. */
export function tell(line, text, state = "") {
  if (line.textContent !== text) line.textContent = text; // Screen readers would repeat it.
  line.dataset.state = state;
}

export function toast(text, state) {
  tell(byId("toast"), text, state);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => tell(byId("toast"), ""), TOAST_MILLISECONDS);
}

/** Open a dialog, and resolve to its return value when it closes. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
