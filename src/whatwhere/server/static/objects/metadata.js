// An object's metadata as rows of a form.

import { button, byId, element } from "../common/dom.js";
import { valueText } from "../common/text.js";

const rows = byId("metadata");
const stored = new WeakMap(); // A row that came from the catalog maps to its key, its value and its text.
let storedKeys = [];

export function showMetadata(metadata) {
  storedKeys = Object.keys(metadata);
  rows.replaceChildren(...Object.entries(metadata).map(([key, value]) => storedRow(key, value)));
}

/** Only what was edited is sent, so the rest keeps its type and digits, and what others changed stays. */
export function metadataEdits() {
  const filled = [...rows.children]
    .map((row) => ({ key: row.children[0].value, text: row.children[1].value, before: stored.get(row) }))
    .filter(({ key, text, before }) => key || text || before?.key === "");
  const keys = filled.map(({ key }) => key);
  const edited = filled.filter(({ key, text, before }) => key !== before?.key || text !== before.text);
  const fault = edited.find(({ key }) => !key || keys.indexOf(key) !== keys.lastIndexOf(key));
  const changes = Object.fromEntries(edited.map(({ key, text, before }) => [key, valueOf(text, before)]));
  const unset = storedKeys.filter((key) => !keys.includes(key));
  return {
    changes,
    unset,
    isEdited: edited.length + unset.length > 0,
    error: fault && (fault.key ? `The key “${fault.key}” is there twice.` : "A value needs a key."),
  };
}

/** New values are text, so that 00417 keeps its zeros. A number or a list stays one if it still reads as one. */
function valueOf(text, before) {
  if (text === before?.text) return before.value;
  if (!before || typeof before.value === "string") return text;
  try {
    return JSON.parse(text, (_, value, { source }) => (source ? JSON.rawJSON(source) : value));
  } catch {
    return text;
  }
}

function storedRow(key, value) {
  const row = newRow(key, valueText(value));
  stored.set(row, { key: row.children[0].value, value, text: row.children[1].value });
  return row;
}

function newRow(key = "", text = "") {
  const readOnly = document.body.classList.contains("read-only");
  const field = (tag, ariaLabel, value) => Object.assign(element(tag), { ariaLabel, value, readOnly, rows: 1 });
  const drop = Object.assign(button("", null, "×"), { ariaLabel: `Delete ${key || "this field"}`, hidden: readOnly });
  const row = element("li", "", field("input", "Key", key), field("textarea", key || "Value", text), drop);
  drop.onclick = () => {
    byId("add-field").focus();
    row.remove();
  };
  return row;
}

byId("add-field").onclick = () => rows.appendChild(newRow()).firstChild.focus();
