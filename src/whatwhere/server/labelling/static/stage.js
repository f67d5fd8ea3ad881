// One photo's boxes, on the stage and in the list. A box with a `score` is a proposal.

import { badge, byId, element, reconcile, setVariables } from "../common/dom.js";
import { longestSide, paint } from "../common/pictures.js";
import { percent } from "../common/text.js";
import { colourOf } from "../find/groups.js";
import { highlight, showOutlines } from "../find/overlay.js";
import { setPictureSize } from "../find/viewer.js";

export const isProposal = (item) => "score" in item;

export function showPicture(picture) {
  byId("scene").hidden = !picture;
  if (!picture) return;
  paint(byId("photo"), picture, longestSide(picture));
  setPictureSize(picture.size, { keepsZoom: false });
}

export function showBoxes({ items, selected, size }, { select, rename }) {
  const groups = items.map((item, at) => ({
    label: item.label,
    exact: !isProposal(item),
    number: at + 1,
    colour: colourOf(item.label),
    detections: [{ box: item.box, outline: cornersOf(item.box) }],
  }));
  showOutlines(groups, size, () => {});
  highlight(groups[items.indexOf(selected)]?.detections ?? []);
  reconcile(byId("boxes"), items, {
    keyOf: ({ box }) => box,
    create: () => {
      const name = Object.assign(element("input"), { ariaLabel: "Class of this box", maxLength: 200 });
      name.setAttribute("list", "labels");
      return element("li", "", name, badge(""));
    },
    update: (row, item) => {
      const [name, mark] = row.children;
      if (name !== document.activeElement) name.value = item.label;
      name.onchange = () => rename(item, name.value);
      row.onclick = name.onfocus = () => select(item);
      row.ariaCurrent = item === selected;
      setVariables(row, { colour: colourOf(item.label) });
      mark.className = `badge ${isProposal(item) ? "fair" : "good"}`;
      mark.textContent = isProposal(item) ? `proposed, ${percent(item.score)}` : "yours";
    },
  });
}

/** Outlines count from the first pixel's centre, and boxes from its corner. */
function cornersOf(box) {
  const [x0, y0, x1, y1] = box.map((edge) => edge - 0.5);
  return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
}
