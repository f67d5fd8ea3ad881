// Dragging a box on a layer above the stage.

import { between, sidesOf } from "../common/boxes.js";
import { pointOf } from "./viewer.js";

export const LEAST_SIDE = 10; // A shorter drag on the screen is a slip.

/** The `frame` follows the pointer, and `listener` gets the box in the viewport's pixels. */
export function onDrag(layer, frame, listener) {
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
    layer.onpointerup = (up) => listener(between(start, pointOf(up)));
  };

  layer.onlostpointercapture = () => {
    layer.onpointermove = layer.onpointerup = null;
    frame.hidden = true;
  };
}
