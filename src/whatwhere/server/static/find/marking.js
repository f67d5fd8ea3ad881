// Drawing a box on the stage, round an object to teach.

import { between, sidesOf, within } from "../common/boxes.js";
import { byId } from "../common/dom.js";
import { teach } from "../objects/adding.js";
import { shownPhoto } from "./presenting.js";
import { pointOf, toPicture, viewportSize } from "./viewer.js";

const LEAST_SIDE = 10; // A shorter drag on the screen is a slip.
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

layer.onpointerdown = (event) => {
  event.stopPropagation(); // The viewer would pan.
  const start = pointOf(event);
  layer.setPointerCapture(event.pointerId);
  layer.onpointermove = (move) => {
    const box = between(start, pointOf(move));
    const [left, top, width, height] = [box[0], box[1], ...sidesOf(box)].map((value) => `${value}px`);
    Object.assign(frame.style, { left, top, width, height });
    frame.hidden = false;
  };
  layer.onpointerup = (up) => finish(between(start, pointOf(up)));
};

layer.onlostpointercapture = () => {
  layer.onpointermove = layer.onpointerup = null;
  frame.hidden = true;
};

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
