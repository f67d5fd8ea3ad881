// Choosing a part of a picture, by pointer or by arrow keys.

import { byId, setVariables } from "./dom.js";
import { copy, show, sizeOf, toFile } from "./pictures.js";

const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.02; // of an arrow key, and the least side of a crop
const LONGEST_SIDE = 1600; // well above what a catalog keeps

const cropper = byId("cropper");
const image = cropper.querySelector("img");
let edges = WHOLE; // as shares of the picture

export async function startCropping(file) {
  setEdges(WHOLE);
  cropper.hidden = !(await show(image, file));
}

/** The chosen part. An uncropped file goes as it is, so that the catalog knows it again. */
export function cropped(file) {
  if (Object.keys(WHOLE).every((edge) => edges[edge] === WHOLE[edge])) return file;
  const [width, height] = sizeOf(image);
  const { left, top, right, bottom } = edges;
  const part = [left * width, top * height, (right - left) * width, (bottom - top) * height].map(Math.round);
  return toFile(copy(image, LONGEST_SIDE, part), file.name, "image/png");
}

function setEdges(chosen) {
  edges = chosen;
  setVariables(cropper, Object.fromEntries(Object.entries(edges).map(([edge, share]) => [edge, `${100 * share}%`])));
}

/** Crop to the box between two opposite corners, unless that leaves next to nothing. */
function span(a, b) {
  const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
    [a[axis], b[axis]].map((share) => Math.min(Math.max(share, 0), 1)).sort((one, other) => one - other),
  );
  if (right - left >= STEP && bottom - top >= STEP) setEdges({ left, top, right, bottom });
}

const opposite = ({ x, y }) => [x === "left" ? edges.right : edges.left, y === "top" ? edges.bottom : edges.top];

function pointOf({ clientX, clientY }) {
  const { x, y, width, height } = image.getBoundingClientRect();
  return [(clientX - x) / width, (clientY - y) / height];
}

cropper.onpointerdown = (event) => {
  const anchor = event.target.dataset.x ? opposite(event.target.dataset) : pointOf(event);
  cropper.setPointerCapture(event.pointerId);
  cropper.onpointermove = (move) => span(anchor, pointOf(move));
};
cropper.onlostpointercapture = () => (cropper.onpointermove = null);

cropper.onkeydown = (event) => {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const corner = event.target.dataset;
  const [across, down] = ARROWS[event.key];
  span(opposite(corner), [edges[corner.x] + STEP * across, edges[corner.y] + STEP * down]);
};
