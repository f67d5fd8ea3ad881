// Adding pictures, each through a dialog that crops and names it.

import { Cropper } from "../common/cropper.js";
import { ask, byId, tell } from "../common/dom.js";
import { pictureOf, thumbnail } from "../common/pictures.js";
import { inTurns } from "../common/tasks.js";
import { withoutSuffix } from "../common/text.js";
import { complain, toast } from "../common/toast.js";
import * as api from "../service/api.js";
import { removeLastView, report } from "./edits.js";
import { suggestLabels } from "./suggestions.js";

const [dialog, input, status, question] = ["add-dialog", "label", "add-status", "add-question"].map(byId);
const cropper = new Cropper(byId("add-cropper"));
const inTurn = inTurns(); // A cancelled picture is taken back before the next goes in.

/** With `viewOf`, they are further pictures of that object. */
export async function addPictures(files, viewOf) {
  for (const [at, file] of files.entries()) {
    const kind = viewOf ? "picture" : "object";
    const title = files.length > 1 ? `Add ${kind} ${at + 1} of ${files.length}` : `Add this ${kind}`;
    const label = viewOf ?? withoutSuffix(file.name.split("/").at(-1));
    const closed = await askToAdd({ file, title, label, viewOf, cancel: files.length > 1 ? "Skip" : "Cancel" });
    if (!closed) return; // Escape gives up on the rest too.
  }
}

export const teach = (file, picture, region) => askToAdd({ file, picture, region, title: "What is this?" });

/** Whatever a request brings after its dialog has closed leaves the next dialog alone. */
async function askToAdd({ file, picture, region, title, label = "", viewOf, cancel = "Cancel" }) {
  const opening = new AbortController();
  const { signal } = opening;
  byId("add-title").textContent = title;
  byId("add-cancel").textContent = cancel;
  byId("add-cropper").hidden = question.hidden = true;
  input.value = label;
  setBusy("Loading…");

  const submit = (joins) => {
    const entry = { file, label: input.value, region: byId("add-cropper").hidden ? region : cropper.region, joins };
    setBusy("Adding…", { locksLabel: true });
    inTurn(() => add(entry, signal));
  };
  byId("add-form").onsubmit = (event) => {
    event.preventDefault();
    submit(input.value === viewOf);
  };
  byId("add-join").onclick = () => submit(true);
  byId("add-cancel").onclick = () => {
    opening.abort();
    dialog.close("skipped");
  };
  dialog.oncancel = () => opening.abort();

  const closed = ask(dialog);
  input.select();
  showPicture(picture ?? pictureOf(file, signal), region, signal);
  return closed.finally(() => opening.abort());
}

async function showPicture(loading, region, signal) {
  try {
    const picture = await loading;
    if (signal.aborted) return;
    cropper.show(picture, region);
    byId("add-cropper").hidden = false;
    setBusy("");
  } catch (error) {
    if (!signal.aborted) fail(error);
  }
}

async function add({ file, label, region, joins }, signal) {
  if (signal.aborted) return;
  try {
    // An upload is not aborted, since the service might store it all the same.
    const { label: stored, status: outcome, grade } = await api.add(file, label, region, joins);
    if (signal.aborted) return outcome === "added" && (await removeLastView(stored).catch(complain));
    dialog.close("added");
    if (outcome !== "added") return toast(`“${stored}” has this picture already.`);
    const advice = grade.reasons.join(" ");
    report(`Added ${joins ? "a picture to " : ""}“${stored}”. ${advice}`.trim(), { stays: Boolean(advice) });
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 409) askToJoin(label);
    else fail(error);
  }
}

function askToJoin(label) {
  setBusy("");
  tell(status, `“${label}” exists already. Is this another picture of it? If not, change the label.`);
  question.firstElementChild.replaceWith(thumbnail(label.trim()));
  question.hidden = false;
}

function fail(error) {
  setBusy("");
  tell(status, error.message, "error");
}

function setBusy(message, { locksLabel = false } = {}) {
  if (locksLabel) input.focus(); // A disabled button would drop the focus.
  byId("add-submit").disabled = byId("add-join").disabled = Boolean(message);
  input.readOnly = locksLabel;
  tell(status, message, message && "busy");
}

input.oninput = () => {
  if (!question.hidden) tell(status, "");
  question.hidden = true;
};
suggestLabels(input);
