// Where tags go, so that none covers another or is cut at the edge.

import { overlap, shifted, sidesOf, within } from "../common/boxes.js";

const GAP = 2;

/**
 * Each item has its object's `box`, and the `sizes` of its tag's forms, from the shortest to the longest.
 * All get a short form before any grows, so a long name never crowds a neighbour out.
 * Returns each one's `{ form, place }`, or undefined if there is no room.
 */
export function placeTags(items, bounds) {
  const placed = items.map(() => undefined);
  for (let form = 0; form < (items[0]?.sizes.length ?? 0); form++) {
    for (const [at, { box, sizes }] of items.entries()) {
      if (!overlap(box, bounds) || sizes[form].some((side, axis) => side > sidesOf(bounds)[axis])) continue;
      const isFree = (place) => placed.every((other, by) => by === at || !other || !touch(place, other.place));
      const place = candidates(within(box, bounds), sizes[form], bounds).find(isFree);
      if (place) placed[at] = { form, place };
    }
  }
  return placed;
}

/** Places on the object come first, since on a shelf those beside it belong to its neighbours. */
function candidates([x0, y0, x1, y1], [width, height], bounds) {
  const lefts = [(x0 + x1 - width) / 2, x0, x1 - width];
  const tops = [y0 + GAP, (y0 + y1 - height) / 2, y1 - height - GAP, y0 - height, y1];
  return tops.flatMap((y) => lefts.map((x) => shifted([x, y, x + width, y + height], [0, 0], bounds)));
}

const touch = ([x0, y0, x1, y1], other) => overlap([x0 - GAP / 2, y0 - GAP / 2, x1 + GAP / 2, y1 + GAP / 2], other);
