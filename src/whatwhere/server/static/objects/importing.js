// The dialog that adds a folder, a product list or many pictures.

import { ask, byId, element, tell } from "../common/dom.js";
import { isFromFolder, isList } from "../common/files.js";
import { counted } from "../common/text.js";
import { announceChange } from "../service/changes.js";
import { addPictures } from "./adding.js";
import { addInBatches } from "./batches.js";

const [dialog, form, status, progress] = ["import-dialog", "import-form", "import-status", "import-progress"].map(byId);

export async function importFiles(files) {
  const [lists, pictures] = [files.filter(isList), files.filter((file) => !isList(file))];
  const hasFolders = pictures.some(isFromFolder);
  const ways = [
    ...lists.map((list) => ({ text: `As the list “${list.name}” says`, fields: { list } })),
    { text: "By file name: each picture is a new object", fields: { label_by: "name" } },
    hasFolders && { text: "By folder: its pictures are views of one object", fields: { label_by: "folder" } },
    { text: "One by one, to crop and name each" },
  ].filter(Boolean);
  const opening = new AbortController();
  reset(ways, pictures.length);
  form.onsubmit = (event) => {
    event.preventDefault();
    const { fields } = ways[form.elements.way.value];
    if (!fields) return dialog.close("one by one");
    const column = fields.list && (byId("label-column").value.trim() || undefined);
    run(pictures, { ...fields, label_column: column }, opening.signal);
  };
  byId("label-column").parentElement.hidden = !lists.length;
  const closed = await ask(dialog);
  opening.abort();
  if (closed === "one by one") addPictures(pictures);
}

function reset(ways, count) {
  const choices = ways.map(({ text }, value) => {
    const radio = Object.assign(element("input"), { type: "radio", name: "way", value, checked: value === 0 });
    return element("label", "inline", radio, text);
  });
  byId("import-title").textContent = `Add ${counted(count, "picture")}`;
  byId("import-ways").replaceChildren(...choices);
  byId("import-failures").replaceChildren();
  setRunning(false);
  byId("import-close").textContent = "Cancel";
  tell(status, "");
}

async function run(pictures, fields, signal) {
  const [outcomes, notes] = [[], new Set()];
  byId("import-failures").replaceChildren();
  setRunning(true);
  Object.assign(progress, { max: pictures.length, value: 0 });
  tell(status, "Adding…", "busy");
  try {
    for await (const batch of addInBatches(pictures, fields)) {
      if (signal.aborted) return;
      outcomes.push(...batch.outcomes);
      for (const note of [...batch.warnings, ...batch.outcomes.filter(({ error }) => error).map(cause)]) {
        if (!notes.has(note)) byId("import-failures").append(element("li", "", note));
        notes.add(note);
      }
      progress.value += batch.count;
    }
    tell(status, summary(outcomes));
  } catch (error) {
    if (!signal.aborted) tell(status, `${error.message} ${summary(outcomes)}`, "error");
  } finally {
    if (!signal.aborted) setRunning(false);
    announceChange();
  }
}

const cause = ({ image, error }) => (error.includes(image) ? error : `${image}: ${error}`);

function summary(outcomes) {
  const count = (kind) => outcomes.filter((outcome) => outcome.status === kind).length;
  const others = ["updated", "unchanged", "refused"].filter(count).map((kind) => `, ${count(kind)} ${kind}`);
  return `${counted(count("added"), "picture")} added${others.join("")}.`;
}

function setRunning(isRunning) {
  if (isRunning) byId("import-close").focus();
  byId("import-options").disabled = byId("import-submit").disabled = isRunning;
  byId("import-close").textContent = isRunning ? "Stop" : "Close";
  progress.hidden = !isRunning;
}

byId("import-close").onclick = () => dialog.close();
