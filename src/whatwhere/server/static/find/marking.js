// Drawing a box on the stage, round an object to teach.

import { sidesOf, within } from "../common/boxes.js";
import { byId } from "../common/dom.js";
import { teach } from "../objects/adding.js";
import { LEAST_SIDE, onDrag } from "./dragging.js";
import { shownPhoto } from "./presenting.js";
import { toPicture, viewportSize } from "./viewer.js";

const [layer, frame, toggle] = ["marking", "marking-frame", "teach"].map(byId);

export function setMarking(isOn) {
  layer.hidden = !isOn;
  frame.hidden = true;
  toggle.ariaPressed = isOn;
}

function finish(box) {
  const { file, picture } = shownPhoto();
  const region = within(toPicture(box), [0, 0, ...picture.size]);
  if (Math.min(...sidesOf(box)) < LEAST_SIDE || Math.min(...sidesOf(region)) < 1) return;
  setMarking(false);
  toggle.focus();
  teach(file, picture, region);
}

toggle.onclick = () => {
  setMarking(layer.hidden);
  layer.focus();
};

onDrag(layer, frame, finish);

/** From the keyboard the box begins in the middle of the view, and the dialog's corners adjust it. */
layer.onkeydown = (event) => {
  if (event.key === "Enter") {
    event.preventDefault();
    const [width, height] = viewportSize();
    finish([width / 4, height / 4, (3 * width) / 4, (3 * height) / 4]);
  } else if (event.key === "Escape") {
    setMarking(false);
    toggle.focus();
  }
};
