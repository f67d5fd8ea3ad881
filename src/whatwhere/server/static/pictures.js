// Between files and what the browser shows.

import * as api from "./api.js";
import { element } from "./dom.js";

/** Show a file in an <img>. Resolves to whether the browser can read it. */
export async function show(image, file) {
  const url = (image.src = URL.createObjectURL(file));
  const isShown = await image.decode().then(() => true, () => false);
  URL.revokeObjectURL(url);
  return isShown;
}

/** Fill an <img> with an object's picture. It is fetched, since an <img> cannot send the token. */
export const showReference = (image, label, view = 0) =>
  api.thumbnail(label, view).then((file) => show(image, file), () => false);

export function thumbnail(label, view) {
  const image = Object.assign(element("img"), { alt: "" });
  showReference(image, label, view);
  return image;
}

/** The upright size of an <img>, <video> or <canvas>. */
export const sizeOf = (source) => [
  source.naturalWidth ?? source.videoWidth ?? source.width,
  source.naturalHeight ?? source.videoHeight ?? source.height,
];

/** A part `[x, y, width, height]` of an <img> or <video>, on a canvas of at most `longest` pixels a side. */
export function copy(source, longest = Infinity, part = [0, 0, ...sizeOf(source)]) {
  const scale = Math.min(1, longest / Math.max(...part.slice(2)));
  const [width, height] = part.slice(2).map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = Object.assign(element("canvas"), { width, height });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(source, ...part, 0, 0, width, height);
  return canvas;
}

export function toFile(canvas, name, type) {
  return new Promise((resolve) => canvas.toBlob((blob) => resolve(new File([blob], name, { type })), type, 0.9));
}
