// Choosing a region of a picture, by pointer or by arrow keys.

import { between, contains, padded, shifted, sidesOf, within } from "./boxes.js";
import { ARROWS, byId, setVariables } from "./dom.js";
import { paint } from "./pictures.js";

const EDGES = ["left", "top", "right", "bottom"];
const STEP = 0.02; // An arrow key moves by this share of what shows, and no side of a region is shorter.
const SURROUNDINGS = 0.35;
const CANVAS_SIDE = 1200;

export class Cropper {
  #root;
  #onchange;
  #whole;
  #shown;
  #box;

  constructor(root, onchange) {
    [this.#root, this.#onchange] = [root, onchange];
    root.append(byId("cropper-template").content.cloneNode(true));
    root.onmousedown = (event) => event.preventDefault(); // The focus stays where it is.
    root.onpointerdown = (event) => this.#drag(event);
    root.onkeydown = (event) => this.#nudge(event);
  }

  /** With a `region`, only its surroundings show, so that a small object is large enough to crop. */
  show(picture, region) {
    this.#whole = [0, 0, ...picture.size];
    this.#shown = region ? within(padded(region, SURROUNDINGS), this.#whole) : this.#whole;
    const { width, height } = paint(this.#root.querySelector("canvas"), picture, CANVAS_SIDE, this.#shown);
    setVariables(this.#root, { aspect: width / height });
    this.reset(region);
  }

  reset(region = this.#shown) {
    this.#set(within(region, this.#shown));
  }

  /** The chosen box, or nothing for the whole picture. */
  get region() {
    const box = this.#box.map(Math.round);
    return box.join() === this.#whole.join() ? undefined : box;
  }

  #set(box) {
    this.#box = box;
    const sides = sidesOf(this.#shown);
    const shares = box.map((edge, at) => [EDGES[at], `${(100 * (edge - this.#shown[at % 2])) / sides[at % 2]}%`]);
    setVariables(this.#root, Object.fromEntries(shares));
    this.#root.classList.toggle("cropped", box.join() !== this.#shown.join());
  }

  /** Choose the box between two opposite corners, unless that leaves next to nothing. */
  #span(a, b) {
    const box = within(between(a, b), this.#shown);
    if (sidesOf(box).every((side, axis) => side >= STEP * sidesOf(this.#shown)[axis])) this.#set(box);
  }

  /** The corner that a handle stands for, and the opposite one. */
  #cornersOf({ dataset: { x, y } }) {
    const edges = [x, y].map((edge) => EDGES.indexOf(edge));
    return [0, 2].map((turn) => edges.map((at) => this.#box[(at + turn) % 4]));
  }

  #pointOf({ clientX, clientY }) {
    const { x, y, width, height } = this.#root.getBoundingClientRect();
    const shares = [(clientX - x) / width, (clientY - y) / height];
    return shares.map((share, axis) => this.#shown[axis] + share * sidesOf(this.#shown)[axis]);
  }

  #drag(event) {
    const [root, start, before] = [this.#root, this.#pointOf(event), this.#box];
    const isHandle = Boolean(event.target.dataset.x);
    const anchor = isHandle ? this.#cornersOf(event.target)[1] : start;
    const moves = !isHandle && root.classList.contains("cropped") && contains(before, start);
    root.setPointerCapture(event.pointerId);
    root.onpointermove = (move) => {
      const point = this.#pointOf(move);
      if (moves) this.#set(shifted(before, [point[0] - start[0], point[1] - start[1]], this.#shown));
      else this.#span(anchor, point);
    };
    root.onlostpointercapture = () => {
      root.onpointermove = null;
      if (this.#box !== before) this.#onchange?.();
    };
  }

  #nudge(event) {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [corner, opposite] = this.#cornersOf(event.target);
    const moved = corner.map((value, axis) => value + STEP * ARROWS[event.key][axis] * sidesOf(this.#shown)[axis]);
    this.#span(opposite, moved);
    this.#onchange?.();
  }
}
