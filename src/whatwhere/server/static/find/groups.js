// The detections that the user's settings let through, grouped by object.

import { byId } from "../common/dom.js";
import { naturally } from "../common/text.js";

const COLOURS = ["#4fe3b0", "#ffd23f", "#6cc4ff", "#ff8fb8", "#c7a6ff", "#ffa55c", "#b9ec5b", "#6ef0f0"];
const colours = new Map(); // A label keeps its colour from one photo to the next.

export const threshold = () => byId("threshold").valueAsNumber / 100;

/** Objects come in natural order, and then their look-alikes. A group's `number` is its place in that. */
export function groupsOf(detections = []) {
  const isWanted = ({ score, exact = true }) => score >= threshold() && (exact || byId("look-alikes").checked);
  const groups = Map.groupBy(detections.filter(isWanted), ({ label, exact = true }) => `${exact} ${label}`);
  return [...groups.values()]
    .map((members) => ({ label: members[0].label, exact: members[0].exact ?? true, detections: members }))
    .sort((a, b) => b.exact - a.exact || naturally(a.label, b.label))
    .map((group, at) => ({ ...group, number: at + 1, colour: colourOf(group.label) }));
}

export const totalOf = (groups, exact = true) =>
  groups.filter((group) => group.exact === exact).reduce((sum, group) => sum + group.detections.length, 0);

export const nameOf = ({ label, exact }) => (exact ? label : `Like ${label}`);

export function colourOf(label) {
  if (!colours.has(label)) colours.set(label, COLOURS[colours.size % COLOURS.length]);
  return colours.get(label);
}
