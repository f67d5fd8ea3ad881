// Why an object was found: its reference beside its part of the photo, joined at their matches.

import { byId, counted, toast } from "./dom.js";
import { showReference, sizeOf } from "./pictures.js";

const PANEL = 800;
const GAP = 60;
const MARGIN = 0.1; // around the object, as a share of its size
const MOST_LINES = 40;

export async function showMatches({ label, view, box, corners, matches }, photo, colour) {
  const reference = new Image();
  if (!photo) return toast("This browser cannot show the photo, and so not its matches.", "error");
  if (!(await showReference(reference, label, view))) return toast(`“${label}” cannot be loaded.`, "error");

  const isUpright = innerHeight > innerWidth;
  const canvas = byId("matches");
  [canvas.width, canvas.height] = isUpright ? [PANEL, 2 * PANEL + GAP] : [2 * PANEL + GAP, PANEL];
  const context = canvas.getContext("2d");
  const margin = MARGIN * Math.max(box[2] - box[0], box[3] - box[1]);
  const around = box.map((edge, at) => edge + (at < 2 ? -margin : margin));
  const second = isUpright ? [0, PANEL + GAP] : [PANEL + GAP, 0];
  const inReference = drawPanel(context, [0, 0], reference, matches.reference_size);
  const inPhoto = drawPanel(context, second, photo, sizeOf(photo), around);

  const pairs = matches.in_reference.map((point, at) => [inReference(point), inPhoto(matches.in_photo[at])]);
  const step = Math.ceil(pairs.length / MOST_LINES);
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineJoin: "round", shadowColor: "#000", shadowBlur: 4 });
  stroke(context, corners.map(inPhoto), 5);
  for (const pair of pairs.filter((_, at) => at % step === 0)) stroke(context, pair, 2.5);
  for (const [x, y] of pairs.flat()) context.fillRect(x - 4, y - 4, 8, 8);

  byId("matches-title").textContent = label;
  byId("matches-caption").textContent =
    `${counted(pairs.length, "point")} of the reference were found again in the photo.` +
    (step > 1 ? " Lines join a sample of them." : "");
  byId("matches-dialog").showModal();
}

/** Fit a part of a picture into the panel at `origin`. Returns the map from the picture's points to there. */
function drawPanel(context, origin, picture, size, part = [0, 0, ...size]) {
  const [x0, y0, x1, y1] = part.map((edge, at) => Math.min(Math.max(edge, 0), size[at % 2]));
  const scale = PANEL / Math.max(x1 - x0, y1 - y0);
  const middle = [(x0 + x1) / 2, (y0 + y1) / 2];
  const place = (point) => point.map((value, axis) => origin[axis] + PANEL / 2 + scale * (value - middle[axis]));
  context.save();
  context.beginPath();
  context.roundRect(...place([x0, y0]), scale * (x1 - x0), scale * (y1 - y0), 14);
  context.clip();
  context.drawImage(picture, ...place([0, 0]), scale * size[0], scale * size[1]);
  context.restore();
  return (point) => place(point.map((value) => value + 0.5));
}

function stroke(context, points, width) {
  context.lineWidth = width;
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.closePath();
  context.stroke();
}
