// A photo with numbered outlines and a legend, as one picture. It shows what the page's settings let through.

import { element } from "../common/dom.js";
import { longestSide, paint } from "../common/pictures.js";
import { nameOf } from "./groups.js";
import { placeTags } from "./tags.js";

const LEAST_SIDE = 1200;
const LINES_A_SIDE = 40; // A line of text is this many times lower than the photo is long.
const INK = "#101413";

export function drawing(picture, groups) {
  const photo = paint(element("canvas"), picture, Math.max(longestSide(picture), LEAST_SIDE));
  const { width, height } = photo;
  const line = Math.round(Math.max(width, height) / LINES_A_SIDE);
  const canvas = Object.assign(element("canvas"), { width, height: height + (groups.length + 1) * line * 1.2 });
  const context = canvas.getContext("2d");
  context.drawImage(photo, 0, 0);
  context.font = `600 ${0.7 * line}px system-ui, sans-serif`;
  context.textBaseline = "middle";

  const scaled = (values) => values.map((value) => ((value + 0.5) * width) / picture.size[0]);
  const marks = groups.flatMap((group) => group.detections.map((detection) => ({ group, ...detection })));
  for (const { group, outline } of marks) {
    context.strokeStyle = group.colour;
    context.setLineDash(group.exact ? [] : [line / 3, line / 4]);
    stroke(context, outline.map(scaled), line / 8);
  }
  const items = marks.map(({ box }) => ({ box: scaled(box), sizes: [[1.3 * line, line]] }));
  for (const [at, tag] of placeTags(items, [0, 0, width, height]).entries()) {
    if (tag) drawNumber(context, marks[at].group, tag.place, line);
  }
  drawLegend(context, groups, height, line);
  return canvas;
}

function drawLegend(context, groups, top, line) {
  const { width, height } = context.canvas;
  context.fillStyle = "#fff";
  context.fillRect(0, top, width, height - top);
  for (const [at, group] of groups.entries()) {
    const y = top + (at + 0.6) * line * 1.2;
    drawNumber(context, group, [line / 2, y], line);
    context.textAlign = "left";
    context.fillText(`${group.detections.length} × ${nameOf(group)}`, 2.2 * line, y + line / 2, width - 3 * line);
  }
}

function drawNumber(context, { number, colour }, [x, y], line) {
  context.fillStyle = colour;
  context.fillRect(x, y, 1.3 * line, line);
  Object.assign(context, { fillStyle: INK, textAlign: "center" });
  context.fillText(number, x + 0.65 * line, y + line / 2);
}

export function stroke(context, points, lineWidth) {
  Object.assign(context, { lineWidth, lineJoin: "round" });
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.closePath();
  context.stroke();
}
