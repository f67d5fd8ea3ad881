// Zooming and panning the stage, by wheel, pointer, pinch or keys.

import { clamp } from "../common/boxes.js";
import { ARROWS, byId, setVariables } from "../common/dom.js";

const MOST_ZOOM = 16;
const ZOOM_STEP = 1.5;
const PAN_STEP = 60;
const TAP_SLOP = 5; // A press that moves by fewer pixels is a tap.
const WHEEL_RATES = [0.002, 0.04, 0.5]; // A wheel counts in pixels, lines or pages.

const viewport = byId("viewport");
const pointers = new Map();
let size = [1, 1];
let zoom = 1;
let centre = [0.5, 0.5]; // These shares of the picture lie in the middle of the viewport.
let press = null;

export const viewportSize = () => [viewport.clientWidth, viewport.clientHeight];
const scale = () => zoom * Math.min(...viewportSize().map((side, axis) => side / size[axis]));
const origin = () => viewportSize().map((side, axis) => side / 2 - centre[axis] * size[axis] * scale());

/** Returns the map from the picture's pixels to the viewport's, for a point or a box. */
export function toViewport() {
  const [offset, factor] = [origin(), scale()];
  return (values) => values.map((value, at) => offset[at % 2] + value * factor);
}

export const toPicture = (values) => values.map((value, at) => (value - origin()[at % 2]) / scale());

export function pointOf({ clientX, clientY }) {
  const { x, y } = viewport.getBoundingClientRect();
  return [clientX - x, clientY - y];
}

export const onMove = (listener) => viewport.addEventListener("viewmove", () => listener());

/** `listener` gets the element that was pressed, which a live frame may since have replaced. */
export function onTap(listener) {
  const tap = () => {
    if (press?.travel < TAP_SLOP) listener(press.target);
    press = null;
  };
  // A mouse sends no click once that element is gone. A finger's click comes late, and would hit what opens.
  viewport.addEventListener("pointerup", ({ pointerType }) => pointerType === "mouse" && tap());
  viewport.addEventListener("click", tap);
}

export function setPictureSize(value, { keepsZoom }) {
  size = value;
  if (!keepsZoom) zoom = 1;
  setVariables(byId("stage"), { aspect: size[0] / size[1] });
  layOut();
}

function layOut() {
  if (!viewport.clientWidth) return;
  centre = centre.map((share, axis) => {
    const half = Math.min(0.5, viewportSize()[axis] / (2 * size[axis] * scale()));
    return clamp(share, half, 1 - half);
  });
  const [left, top, width, height] = [...origin(), ...size.map((side) => side * scale())].map((each) => `${each}px`);
  Object.assign(byId("scene").style, { left, top, width, height });
  viewport.classList.toggle("zoomed", zoom > 1);
  viewport.dispatchEvent(new Event("viewmove"));
}

/** Zoom by `factor`, and bring what lies at the viewport's point `from` to the point `to`. */
function move(factor, from = viewportSize().map((side) => side / 2), to = from) {
  const held = toPicture(from);
  zoom = clamp(zoom * factor, 1, MOST_ZOOM);
  centre = held.map((value, axis) => (value + (viewportSize()[axis] / 2 - to[axis]) / scale()) / size[axis]);
  layOut();
}

/** The middle of the first two pointers, and their distance. */
function grip() {
  const [a, b = a] = pointers.values();
  return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], spread: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
}

viewport.onpointerdown = (event) => {
  if (event.button !== 0 || byId("scene").hidden) return;
  press = { target: event.target, travel: pointers.size ? Infinity : 0 };
  pointers.set(event.pointerId, pointOf(event));
  viewport.setPointerCapture(event.pointerId);
};

viewport.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const before = grip();
  pointers.set(event.pointerId, pointOf(event));
  const { middle, spread } = grip();
  if (press) press.travel += Math.hypot(middle[0] - before.middle[0], middle[1] - before.middle[1]);
  move(spread / before.spread, before.middle, middle);
};

viewport.onpointerup = viewport.onpointercancel = (event) => pointers.delete(event.pointerId);

viewport.onwheel = (event) => {
  if (byId("scene").hidden || (zoom === 1 && event.deltaY > 0)) return; // The page scrolls instead.
  event.preventDefault();
  move(Math.exp(-event.deltaY * WHEEL_RATES[event.deltaMode]), pointOf(event));
};

viewport.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
  if (factor !== undefined) move(factor);
  else if (event.key in ARROWS && zoom > 1) move(1, ARROWS[event.key].map((sign) => sign * PAN_STEP), [0, 0]);
  else return;
  event.preventDefault();
};

byId("zoom-in").onclick = () => move(ZOOM_STEP);
byId("zoom-out").onclick = () => move(1 / ZOOM_STEP);
byId("zoom-fit").onclick = () => move(0);
new ResizeObserver(layOut).observe(viewport);
