// Searching a photo, or the live camera's frames.

import * as api from "./api.js";
import { frames } from "./camera.js";
import { byId, counted, setVariables, tell } from "./dom.js";
import { isEmpty } from "./objects.js";
import { copy, show, sizeOf, toFile } from "./pictures.js";
import { showResults } from "./results.js";

const [photo, video, status, live] = ["photo", "video", "status", "live"].map(byId);
let current = new AbortController();
let shownFile = null;

export function findIn(file) {
  return begin(file, "Looking…", async (signal) => {
    const isShown = await show(photo, file);
    if (signal.aborted) return;
    stage(isShown ? photo : null);
    // Some browsers ignore the EXIF orientation of a WebP, so the service gets that as it is shown.
    const upload = isShown && file.type === "image/webp" ? await toFile(copy(photo), file.name, "image/jpeg") : file;
    const { detections } = await api.find(upload);
    if (signal.aborted) return;
    showResults(detections, isShown ? photo : null);
    tell(status, summary(detections) + (isShown ? "" : " This browser cannot show the photo itself."));
  });
}

/** After the catalog has changed. */
export function findAgain() {
  if (shownFile) findIn(shownFile);
}

export function toggleCamera() {
  if (live.ariaPressed === "true") return begin(null, "The camera is off.");
  return begin(null, "Opening the camera…", async (signal) => {
    live.ariaPressed = "true";
    for await (const frame of frames(video, signal)) {
      stage(video);
      const { detections } = await api.find(await toFile(frame, "frame.jpg", "image/jpeg"));
      if (signal.aborted) return;
      showResults(detections, frame);
      tell(status, summary(detections));
    }
  });
}

/** End what was going on, and start a `search`, which is told when its own turn is over. */
async function begin(file, message, search) {
  current.abort();
  const { signal } = (current = new AbortController());
  shownFile = file;
  live.ariaPressed = "false";
  if (!file) stage(null);
  showResults([]);
  tell(status, message, search ? "busy" : "");
  try {
    await search?.(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!file) begin(null, "");
    tell(status, error.message, "error");
  }
}

/** Put the photo or the video on the stage, or with null the invitation. */
function stage(source) {
  for (const each of [photo, video]) each.hidden = each !== source;
  byId("scene").hidden = !source;
  byId("invitation").hidden = Boolean(source);
  if (source) setVariables(byId("scene"), { aspect: sizeOf(source)[0] / sizeOf(source)[1] });
}

function summary({ length }) {
  if (length) return `Found ${counted(length, "object")}. Select one to see why.`;
  return isEmpty() ? "There is nothing to look for yet. Add an object first." : "None of your objects is in view.";
}
