// Connects the page's controls to its parts.

import { addPictures } from "./adding.js";
import * as api from "./api.js";
import { byId, toast } from "./dom.js";
import { choose, onDrop, onPaste } from "./files.js";
import { findAgain, findIn, toggleCamera } from "./finder.js";
import { showObjects } from "./objects.js";

const findInFirst = ([file]) => findIn(file);

byId("choose").onclick = byId("invitation").onclick = () => choose(findInFirst);
byId("shoot").onclick = () => choose(findInFirst, { capture: "environment" });
byId("live").onclick = toggleCamera;
byId("add").onclick = () => choose(addPictures, { multiple: true });
onDrop(document.documentElement, findInFirst, byId("finder"));
onPaste(findInFirst);
document.addEventListener("catalogchange", () => showObjects().then(findAgain));

try {
  const { read_only: isReadOnly } = await api.health();
  document.body.classList.toggle("read-only", isReadOnly);
  byId("read-only").hidden = !isReadOnly;
  if (!isReadOnly) onDrop(byId("catalog"), addPictures);
  await showObjects();
} catch (error) {
  toast(error.message, "error");
}
