// One object's dialog: its pictures with their grades, its label and its metadata.

import { badge, button, byId, element, keepingFocus, tell } from "../common/dom.js";
import { choose } from "../common/files.js";
import { thumbnail } from "../common/pictures.js";
import { superseding } from "../common/tasks.js";
import { complain } from "../common/toast.js";
import * as api from "../service/api.js";
import { onChange } from "../service/changes.js";
import { addPictures } from "./adding.js";
import { remove, rename, report } from "./edits.js";
import { metadataEdits, showMetadata } from "./metadata.js";
import { suggestLabels } from "./suggestions.js";

const [dialog, form, input, status] = ["object-dialog", "object-form", "new-label", "object-status"].map(byId);
const nextLoad = superseding();
let shown = null; // This is the open object's `label`, and whether it `isLoaded`, `isBusy` or `hasOldViews`.

export function showDetails(label) {
  shown = { label };
  form.hidden = true;
  byId("views").replaceChildren();
  byId("object-title").textContent = input.value = label;
  input.readOnly = document.body.classList.contains("read-only");
  tell(status, "Loading…", "busy");
  dialog.showModal();
  load();
}

export const addViews = (files) => addPictures(files, shown.label);

/** The form is filled only once, since it may hold edits by the time that the pictures change. */
async function load() {
  const [object, signal] = [shown, nextLoad()];
  try {
    const { grades, metadata } = await api.object(object.label);
    if (signal.aborted || object !== shown) return;
    const views = grades.map((grade, view) => viewItem(object.label, view, grade, grades.length > 1));
    keepingFocus(byId("views"), byId("add-view"), () => byId("views").replaceChildren(...views));
    object.hasOldViews = false;
    if (object.isLoaded) return;
    showMetadata(metadata);
    [object.isLoaded, form.hidden] = [true, false];
    tell(status, "");
  } catch (error) {
    if (!signal.aborted && object === shown) tell(status, error.message, "error");
  }
}

function viewItem(label, view, { level, reasons }, isRemovable) {
  const advice = element("p", "quiet", badge(level), " ", reasons.join(" ") || "It has what it takes to be found.");
  // Views are numbered afresh after each removal, so a second click must wait for the new list.
  const removeView = () => shown.hasOldViews || edit(() => remove(label, view));
  const control = Object.assign(button("danger", removeView, "Remove picture"), { hidden: !isRemovable });
  control.dataset.writes = "";
  return element("li", "", thumbnail(label, view), advice, control);
}

/** Run one edit at a time, and close if it resolves to true. An error that comes too late goes to the toast. */
async function edit(change) {
  const object = shown;
  if (object.isBusy) return;
  object.isBusy = true;
  tell(status, "Saving…", "busy");
  try {
    const isDone = await change(object);
    if (object !== shown) return;
    tell(status, "");
    if (isDone) dialog.close();
  } catch (error) {
    if (object === shown && dialog.open) tell(status, error.message, "error");
    else complain(error);
  } finally {
    object.isBusy = false;
  }
}

async function save(object) {
  const [label, to, { changes, unset, isEdited, error }] = [object.label, input.value, metadataEdits()];
  if (error) throw new Error(error);
  if (isEdited) {
    const { metadata } = await api.updateMetadata(label, changes, unset);
    if (object === shown) showMetadata(metadata);
    report(`Saved “${label}”.`);
  }
  return !isRenamed(label, to) || rename(label, to);
}

/** A text field drops a label's line breaks, and the catalog its outer spaces, so neither is an edit. */
const isRenamed = (label, to) => to !== label.replace(/[\r\n]/g, "") && to.trim() !== label;

function mayClose() {
  const hasEdits = shown.isLoaded && (isRenamed(shown.label, input.value) || metadataEdits().isEdited);
  return !hasEdits || shown.isBusy || confirm("Discard your changes?");
}

form.onsubmit = (event) => {
  event.preventDefault();
  edit(save);
};
dialog.oncancel = (event) => {
  if (!mayClose()) event.preventDefault();
};
byId("object-close").onclick = () => mayClose() && dialog.close();
byId("remove").onclick = () => edit(({ label }) => remove(label));
byId("add-view").onclick = () => choose(addViews, { multiple: true });
suggestLabels(input);

onChange(({ gone }) => {
  if (!dialog.open) return;
  if (gone === shown.label) return dialog.close();
  shown.hasOldViews = true;
  load();
});
