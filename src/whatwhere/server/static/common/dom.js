// Small helpers for elements. Text only ever becomes text nodes, so no label can turn into markup.

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const keys = new WeakMap();

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const attribute of Object.entries(attributes)) made.setAttribute(...attribute);
  made.append(...children);
  return made;
}

export const button = (className, onclick, ...children) =>
  Object.assign(element("button", className, ...children), { type: "button", onclick });

export const badge = (text, className = text) => element("span", `badge ${className}`, text);

export function setVariables(target, variables) {
  for (const [name, value] of Object.entries(variables)) target.style.setProperty(`--${name}`, value);
}

/** Give `parent` a child for each item. A child whose key remains is kept, and so is the focus in it. */
export function reconcile(parent, items, { keyOf, create, update }) {
  const wanted = new Map(items.map((item, at) => [JSON.stringify(keyOf(item, at)), item]));
  const present = new Map([...parent.children].map((child) => [keys.get(child), child]));
  for (const [key, child] of present) if (!wanted.has(key)) child.remove();
  let next = parent.firstElementChild;
  for (const [key, item] of wanted) {
    const child = present.get(key) ?? create(item);
    keys.set(child, key);
    update?.(child, item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Make a change that may remove the focused child of `list`, and pass the focus to the one in its place. */
export function keepingFocus(list, fallback, change) {
  const at = [...list.children].findIndex((child) => child.contains(document.activeElement));
  change();
  if (at < 0 || list.contains(document.activeElement)) return;
  ((list.children[at] ?? list.lastElementChild)?.querySelector("button") ?? fallback).focus();
}

/** Fill a status line. Its `state` is "busy", "error" or nothing. */
export function tell(line, text, state = "") {
  if (line.textContent !== text) line.textContent = text; // Screen readers would repeat it.
  line.dataset.state = state;
}

/** Open a dialog, and resolve to its return value when it closes. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
