// Searching the live camera's frames.

import { byId } from "../common/dom.js";
import { toJpeg } from "../common/pictures.js";
import { pause, superseding } from "../common/tasks.js";
import * as api from "../service/api.js";
import { frames } from "./camera.js";
import { present, presentMessage } from "./presenting.js";

const REST_AFTER_FAILURE = 1000;
const nextRun = superseding();
let running = false;

export const isLive = () => running;

export async function startCamera() {
  const signal = nextRun();
  setRunning(true);
  presentMessage("Opening the camera…", "busy");
  const onlost = () => stopCamera("The camera was disconnected, or its permission was withdrawn.", "error");
  try {
    let photo;
    for await (const picture of frames(byId("video"), signal, onlost)) {
      if (!photo) present({ picture, isLive: true });
      const file = new File([await toJpeg(picture.image)], "frame.jpg");
      const wasEmpty = photo?.isEmpty ?? true;
      photo = { file, picture, isLive: true, ...(await search(file, wasEmpty, signal)) };
      signal.throwIfAborted();
      present(photo);
      if (photo.error) await pause(REST_AFTER_FAILURE);
    }
  } catch (error) {
    if (!signal.aborted) stopCamera(error.message, "error");
  }
}

export function stopCamera(message = "The camera is off.", state = "") {
  if (!running) return;
  nextRun();
  setRunning(false);
  presentMessage(message, state);
}

/** A busy or absent service may be back for the next frame. A refusal would only be repeated. */
async function search(file, wasEmpty, signal) {
  try {
    const { detections } = await api.find(file, signal);
    return { detections, isEmpty: wasEmpty && (await api.count()) === 0 };
  } catch (error) {
    if (error.status < 500) throw error;
    return { error: `Trying again: ${error.message}` };
  }
}

function setRunning(value) {
  running = value;
  byId("live").textContent = value ? "Stop camera" : "Live camera";
  byId("live").classList.toggle("active", value);
}
