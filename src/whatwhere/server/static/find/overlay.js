// Detections as outlines and tags on the photo.

import { sidesOf } from "../common/boxes.js";
import { byId, element, setVariables, shape } from "../common/dom.js";
import { nameOf } from "./groups.js";
import { placeTags } from "./tags.js";
import { onMove, onTap, toViewport, viewportSize } from "./viewer.js";

const LEAST_TAG_WIDTH = 76;
const LEAST_TAG_HEIGHT = 24;
const actions = new WeakMap();
let marks = [];

export function showOutlines(groups, size, open) {
  marks = groups.flatMap((group) => group.detections.map((detection) => mark(detection, group, open)));
  // The service puts the centre of the first pixel at (0, 0).
  byId("outlines").setAttribute("viewBox", `-0.5 -0.5 ${size.join(" ")}`);
  // Small outlines lie on top, so that each can be tapped.
  const area = ({ detection }) => sidesOf(detection.box).reduce((width, height) => width * height);
  byId("outlines").replaceChildren(...marks.toSorted((a, b) => area(b) - area(a)).map(({ outline }) => outline));
  byId("tags").replaceChildren(...marks.flatMap(({ forms }) => forms));
  layOutTags();
}

export function highlight(detections) {
  for (const { detection, outline } of marks) outline.classList.toggle("pointed", detections.includes(detection));
}

function mark(detection, group, open) {
  const outline = shape("polygon", { points: detection.outline.join(" ") });
  const forms = [element("span", "number", group.number), element("bdi", "", nameOf(group))];
  for (const part of [outline, ...forms]) {
    setVariables(part, { colour: group.colour });
    part.classList.toggle("alike", !group.exact);
    actions.set(part, () => open(detection, group));
  }
  return { detection, outline, forms };
}

/** A name wraps to its object's width. Where it finds no room, its number in the list stands for it. */
function layOutTags() {
  const [inViewport, bounds] = [toViewport(), [0, 0, ...viewportSize()]];
  const boxes = marks.map(({ detection }) => inViewport(detection.box));
  for (const [at, { forms }] of marks.entries()) {
    for (const form of forms) form.hidden = false;
    forms[1].style.maxWidth = `${Math.min(Math.max(sidesOf(boxes[at])[0] - 4, LEAST_TAG_WIDTH), bounds[2])}px`;
  }
  const items = marks.map(({ forms }, at) => {
    const sizes = forms.map((form) => form.getBoundingClientRect()).map(({ width, height }) => [width, height]);
    const hidesObject = sizes[1][1] > Math.max(0.75 * sidesOf(boxes[at])[1], LEAST_TAG_HEIGHT);
    return { box: boxes[at], sizes: hidesObject ? [sizes[0], [Infinity, Infinity]] : sizes };
  });
  for (const [at, tag] of placeTags(items, bounds).entries()) {
    for (const [form, each] of marks[at].forms.entries()) each.hidden = form !== tag?.form;
    if (tag) marks[at].forms[tag.form].style.translate = `${tag.place[0]}px ${tag.place[1]}px`;
  }
}

onMove(layOutTags);
onTap((target) => actions.get(target)?.());
