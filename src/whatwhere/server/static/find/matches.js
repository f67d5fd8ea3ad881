// Why an object was found: its reference beside its part of the photo, joined at their matches.

import { padded, within } from "../common/boxes.js";
import { byId, tell } from "../common/dom.js";
import { decoded } from "../common/pictures.js";
import { superseding } from "../common/tasks.js";
import { counted, percent } from "../common/text.js";
import { teach } from "../objects/adding.js";
import * as api from "../service/api.js";
import { stroke } from "./drawing.js";
import { nameOf } from "./groups.js";

const PANEL = 800;
const GAP = 60;
const MARGIN = 0.1;
const MOST_LINES = 40;

const [dialog, canvas, caption] = ["matches-dialog", "matches", "matches-caption"].map(byId);
const nextOpening = superseding();

export async function showMatches({ file, picture }, detection, group) {
  const signal = nextOpening();
  byId("matches-title").textContent = nameOf(group);
  byId("correct").onclick = () => {
    dialog.close();
    teach(file, picture, detection.box);
  };
  [canvas.width, canvas.height] = innerHeight > innerWidth ? [PANEL, 2 * PANEL + GAP] : [2 * PANEL + GAP, PANEL];
  tell(caption, "Loading…", "busy");
  dialog.showModal();
  try {
    const { jpeg } = await api.thumbnail(detection.label, detection.view);
    const reference = await decoded({ jpeg, size: detection.matches.reference_size });
    if (signal.aborted) return;
    draw(reference, picture, detection, group.colour);
    tell(caption, explanation(detection));
  } catch (error) {
    if (!signal.aborted) tell(caption, error.message, "error");
  }
}

function explanation({ score, basis, exact = true, matches: { in_photo: points } }) {
  const sentences = [
    exact ? `Its score is ${percent(score)}.` : "This is a look-alike: it resembles the object, but differs from it.",
    points.length > 0 && `${counted(points.length, "point")} of the reference were found again in the photo.`,
    points.length > MOST_LINES && "Lines join a sample of them.",
    basis !== "keypoints" && `It was found by its ${basis}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function draw(reference, picture, { box, outline, matches }, colour) {
  const context = canvas.getContext("2d");
  const second = [canvas.width - PANEL, canvas.height - PANEL];
  const inReference = drawPanel(context, [0, 0], reference, [0, 0, ...reference.size]);
  const inPhoto = drawPanel(context, second, picture, padded(box, MARGIN));
  const pairs = matches.in_reference.map((point, at) => [inReference(point), inPhoto(matches.in_photo[at])]);
  const step = Math.ceil(pairs.length / MOST_LINES);
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, shadowColor: "#000", shadowBlur: 4 });
  stroke(context, outline.map(inPhoto), 5);
  for (const pair of pairs.filter((_, at) => at % step === 0)) stroke(context, pair, 2.5);
  for (const [x, y] of pairs.flat()) context.fillRect(x - 4, y - 4, 8, 8);
}

/** Fit a part of a picture into the panel at `origin`. Returns the map from the picture's points to there. */
function drawPanel(context, origin, { image, size }, part) {
  const [x0, y0, x1, y1] = within(part, [0, 0, ...size]);
  const scale = PANEL / Math.max(x1 - x0, y1 - y0);
  const middle = [(x0 + x1) / 2, (y0 + y1) / 2];
  const place = (point) => point.map((value, axis) => origin[axis] + PANEL / 2 + scale * (value - middle[axis]));
  context.save();
  context.beginPath();
  context.roundRect(...place([x0, y0]), scale * (x1 - x0), scale * (y1 - y0), 14);
  context.clip();
  context.drawImage(image, ...place([0, 0]), scale * size[0], scale * size[1]);
  context.restore();
  return (point) => place(point.map((value) => value + 0.5));
}
