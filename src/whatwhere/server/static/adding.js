// Adding pictures, each through a dialog that crops and names it.

import * as api from "./api.js";
import { cropped, startCropping } from "./cropper.js";
import { ask, byId, tell, toast } from "./dom.js";
import { announceChange } from "./objects.js";

const [dialog, label, status, submit] = ["add-dialog", "label", "add-status", "add-submit"].map(byId);

export async function addPictures(files) {
  for (const [at, file] of files.entries()) {
    await startCropping(file);
    byId("add-title").textContent = files.length > 1 ? `Add object ${at + 1} of ${files.length}` : "Add an object";
    byId("add-cancel").textContent = files.length > 1 ? "Skip" : "Cancel";
    byId("add-form").onsubmit = (event) => {
      event.preventDefault();
      add(file);
    };
    label.value = file.name.replace(/\.[^.]*$/, "");
    warnOfMerging();
    const closed = ask(dialog);
    label.select();
    if (!(await closed)) return; // Escape gives up on the rest too.
  }
}

async function add(file) {
  submit.disabled = true;
  tell(status, "Adding…", "busy");
  try {
    const { label: name, grade } = await api.add(await cropped(file), label.value);
    toast(grade ? [`Added “${name}”.`, ...grade.reasons].join(" ") : `“${name}” has this picture already.`);
    dialog.close("added");
    announceChange();
  } catch (error) {
    tell(status, error.message, "error");
  }
  submit.disabled = false;
}

async function warnOfMerging() {
  const asked = label.value;
  tell(status, "");
  const isTaken = await api.get(asked).then(() => true, () => false);
  if (isTaken && asked === label.value && !status.textContent) {
    tell(status, "An object has this label already. The picture becomes another view of it.");
  }
}

label.oninput = warnOfMerging;
byId("add-cancel").onclick = () => dialog.close("skipped");
