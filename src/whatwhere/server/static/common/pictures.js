// Between files and what the browser shows.

import * as api from "../service/api.js";
import { element } from "./dom.js";

/**
 * A picture is an `image` to draw, and the `size` of its original. The service supplies it, because browsers
 * read fewer formats, and disagree on which way up a photo is.
 */
export const pictureOf = (file, signal) => api.preview(file, signal).then(decoded);

export const decoded = async ({ jpeg, size }) => ({ image: await createImageBitmap(jpeg), size });

/** An object's picture, fetched once it comes into view. An <img> cannot send the token by itself. */
export function thumbnail(label, view = 0, onload = null) {
  const image = Object.assign(element("img"), { alt: "" });
  image.onload = () => URL.revokeObjectURL(image.src);
  whenVisible(image, async () => {
    const { jpeg, size } = await api.thumbnail(label, view);
    image.src = URL.createObjectURL(jpeg);
    onload?.(size);
  });
  return image;
}

/** Call `load` each time that `target` comes into view, until it succeeds. Its signal aborts as it leaves. */
export function whenVisible(target, load) {
  let stay;
  const observer = new IntersectionObserver((entries) => {
    stay?.abort();
    stay = new AbortController();
    if (entries.at(-1).isIntersecting) load(stay.signal).then(() => observer.disconnect(), () => {});
  });
  observer.observe(target);
}

/** Draw the `part` [x0, y0, x1, y1] of a picture on a canvas whose longer side becomes `longest` pixels. */
export function paint(canvas, { image, size }, longest, part = [0, 0, ...size]) {
  const [x0, y0, x1, y1] = part;
  const scale = longest / Math.max(x1 - x0, y1 - y0);
  [canvas.width, canvas.height] = [x1 - x0, y1 - y0].map((side) => Math.max(1, Math.round(side * scale)));
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(image, -x0 * scale, -y0 * scale, size[0] * scale, size[1] * scale);
  return canvas;
}

export const longestSide = ({ image }) => Math.max(image.width, image.height);

export const toJpeg = (canvas) => new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
