// Detections as outlines on the photo, and as a list beside it.

import { byId, counted, element, setVariables } from "./dom.js";
import { showMatches } from "./matches.js";
import { sizeOf, thumbnail } from "./pictures.js";

const COLOURS = ["#4fe3b0", "#ffd23f", "#6cc4ff", "#ff8fb8", "#c7a6ff", "#ffa55c", "#b9ec5b", "#6ef0f0"];
const colours = new Map(); // A label keeps its colour from one photo to the next.
let rows = new Map();

/** `photo` is the <img> or <canvas> that was searched, if the browser can show it. */
export function showResults(detections, photo = null) {
  const size = photo ? sizeOf(photo) : [1, 1];
  // The service puts the centre of the first pixel at (0, 0).
  const svg = shape("svg", { viewBox: `-0.5 -0.5 ${size.join(" ")}`, preserveAspectRatio: "none" });
  const tags = [];
  const earlier = rows;
  rows = new Map();
  for (const detection of detections) {
    const colour = colourOf(detection.label);
    const outline = shape("polygon", { points: detection.corners.join(" ") });
    const key = keyOf(detection);
    const row = earlier.get(key) ?? newRow(detection);
    rows.set(key, row);
    tags.push(tag(detection, size));
    svg.append(outline);
    for (const part of [outline, row, tags.at(-1)]) setVariables(part, { colour });

    const button = row.firstChild;
    button.querySelector(".score").textContent = percent(detection.score);
    button.querySelector(".quiet").textContent = counted(detection.matches.in_photo.length, "match", "matches");
    button.onclick = outline.onclick = () => showMatches(detection, photo, colour);
    button.onpointerenter = button.onfocus = () => outline.classList.add("pointed");
    button.onpointerleave = button.onblur = () => outline.classList.remove("pointed");
  }
  byId("overlay").replaceChildren(svg, ...tags);
  // Rows stay put from one live frame to the next, so that they can be clicked and keep the focus.
  for (const [key, row] of earlier) if (!rows.has(key)) row.remove();
  for (const [key, row] of rows) if (!earlier.has(key)) byId("results").append(row);
}

function keyOf({ label, view }) {
  let instance = 0;
  while (rows.has(`${instance} ${view} ${label}`)) instance++;
  return `${instance} ${view} ${label}`;
}

function newRow({ label, view }) {
  const cells = [element("span", "name", label), element("span", "score"), element("span", "quiet")];
  return element("li", "", element("button", "", thumbnail(label, view), ...cells));
}

/** The label, on the middle of the outline's highest edge. */
function tag({ label, score, corners }, [width, height]) {
  const middles = corners.map((corner, at) => corner.map((value, axis) => (value + corners.at(at - 1)[axis]) / 2));
  const [x, y] = middles.sort((a, b) => a[1] - b[1])[0];
  const made = element("span", "name", element("bdi", "", label), ` ${percent(score)}`);
  setVariables(made, { x: `${(100 * x) / width}%`, y: `${(100 * y) / height}%` });
  return made;
}

function colourOf(label) {
  if (!colours.has(label)) colours.set(label, COLOURS[colours.size % COLOURS.length]);
  return colours.get(label);
}

function shape(name, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const attribute of Object.entries(attributes)) made.setAttribute(...attribute);
  return made;
}

const percent = (score) => `${Math.floor(100 * score)}%`;
