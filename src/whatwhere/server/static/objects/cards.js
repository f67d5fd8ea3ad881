// An object as a card, which opens its details.

import { sidesOf } from "../common/boxes.js";
import { button, element, shape } from "../common/dom.js";
import { thumbnail } from "../common/pictures.js";
import { showDetails } from "./details.js";

/** A `box` is outlined on the picture of the `view`. */
export function card({ label, view, box }, ...facts) {
  const picture = thumbnail(label, view, (size) => box && picture.after(outline(box, size)));
  const caption = [element("bdi", "name", label), element("span", "facts quiet", ...facts)];
  return element("li", "card", button("", () => showDetails(label), picture, ...caption));
}

function outline(box, size) {
  const [x, y, width, height] = [box[0], box[1], ...sidesOf(box)];
  return shape("svg", { viewBox: `0 0 ${size.join(" ")}` }, shape("rect", { x, y, width, height }));
}
