// The live camera, as a series of frames.

import { element } from "../common/dom.js";
import { paint } from "../common/pictures.js";

const LONGEST_SIDE = 1280;

/**
 * Play the camera in `video`. Each frame is taken as it is asked for, so none lags. The camera is released
 * the moment that `signal` aborts, and `onlost` is called the moment that it is taken away.
 */
export async function* frames(video, signal, onlost) {
  const stream = await open();
  const [track] = stream.getVideoTracks();
  signal.addEventListener("abort", () => track.stop());
  track.onended = onlost;
  try {
    signal.throwIfAborted();
    video.srcObject = stream;
    await video.play();
    while (!signal.aborted && track.readyState === "live") {
      const shown = { image: video, size: [video.videoWidth, video.videoHeight] };
      const image = paint(element("canvas"), shown, Math.min(LONGEST_SIDE, Math.max(...shown.size)));
      yield { image, size: [image.width, image.height] };
      await new Promise(requestAnimationFrame); // This also rests while the tab is hidden.
    }
    if (!signal.aborted) onlost();
  } finally {
    track.stop();
  }
}

function open() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the live camera only on localhost or over HTTPS.");
  return navigator.mediaDevices
    .getUserMedia({ video: { facingMode: "environment", width: { ideal: LONGEST_SIDE } } })
    .catch((error) => {
      throw new Error(`The camera cannot be opened: ${error.message}.`);
    });
}
