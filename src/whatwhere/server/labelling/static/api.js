// The routes of the labelling page. Edits are sent in turn, so that they are saved in order.

import { decoded } from "../common/pictures.js";
import { inTurns } from "../common/tasks.js";
import { picture as fetchPicture } from "../service/api.js";
import { json } from "../service/request.js";

const inTurn = inTurns();

export const state = () => inTurn(() => json("GET", "state"));
export const boxes = (photo) => inTurn(() => json("GET", "boxes", { query: { photo } }));
export const proposals = (photo, signal) => json("GET", "proposals", { query: { photo }, signal });
export const picture = (photo, size, signal) =>
  fetchPicture("GET", "photo", { query: { photo, size }, signal }).then(decoded);

export function setBoxes(photo, kept, done) {
  const fields = { boxes: JSON.stringify(kept.map(({ label, box }) => [label, box])), done };
  return inTurn(() => json("PUT", "boxes", { query: { photo }, fields }));
}

export const setClass = (photos, label) =>
  inTurn(() => json("PUT", "classes", { fields: { photos: JSON.stringify(photos), label } }));

export const train = () => inTurn(() => json("POST", "training"));
export const training = () => json("GET", "training");
