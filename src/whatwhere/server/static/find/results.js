// The list of what was found: a row for each object, with a button for each instance.

import { button, byId, element, reconcile, setVariables } from "../common/dom.js";
import { thumbnail } from "../common/pictures.js";
import { percent } from "../common/text.js";
import { nameOf } from "./groups.js";
import { highlight } from "./overlay.js";

/** Rows stay put from one live frame to the next, so that they can be clicked and keep the focus. */
export function showResults(groups, open) {
  const keyOf = ({ label, exact }) => [label, exact];
  reconcile(byId("results"), groups, { keyOf, create: newRow, update: (row, group) => fill(row, group, open) });
}

function newRow(group) {
  const cells = [element("span", "number"), element("bdi", "name", nameOf(group)), element("span", "count")];
  const row = element("li", group.exact ? "" : "alike", thumbnail(group.label), ...cells, element("div", "instances"));
  setVariables(row, { colour: group.colour });
  row.onpointerleave = () => highlight([]);
  return row;
}

function fill(row, group, open) {
  const { number, exact, detections } = group;
  row.querySelector(".number").textContent = number;
  row.querySelector(".count").textContent = exact ? `× ${detections.length}` : "look-alike";
  row.onpointerover = ({ target }) => target.matches("button") || highlight(detections);
  const update = (control, detection) => {
    control.textContent = percent(detection.score);
    control.ariaLabel = `${nameOf(group)}, ${control.textContent}`;
    control.onclick = () => open(detection, group);
    control.onpointerenter = control.onfocus = () => highlight([detection]);
    control.onblur = () => highlight([]);
  };
  reconcile(row.lastChild, detections, { keyOf: (_, at) => at, create: () => button("", null), update });
}
