// The live camera, as a series of frames.

import { copy } from "./pictures.js";

const LONGEST_SIDE = 1280;

/** Play the camera in `video` until `signal` aborts. Each frame is taken as it is asked for, so none lags. */
export async function* frames(video, signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the live camera only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { facingMode: "environment", width: { ideal: LONGEST_SIDE } } })
    .catch((error) => {
      throw new Error(`The camera cannot be opened: ${error.message}.`);
    });
  try {
    video.srcObject = stream;
    await video.play();
    while (!signal.aborted) {
      yield copy(video, LONGEST_SIDE);
      await new Promise(requestAnimationFrame); // which also rests while the tab is hidden
    }
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}
