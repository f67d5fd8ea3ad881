// Boxes, as [x0, y0, x1, y1].

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const sidesOf = ([x0, y0, x1, y1]) => [x1 - x0, y1 - y0];
export const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

/** The part of a box that lies in `bounds`. */
export const within = (box, bounds) => box.map((edge, at) => clamp(edge, bounds[at % 2], bounds[2 + (at % 2)]));

/** The box with a margin, which is a share of its longer side. */
export function padded(box, share) {
  const margin = share * Math.max(...sidesOf(box));
  return box.map((edge, at) => edge + (at < 2 ? -margin : margin));
}

export const between = (a, b) => [Math.min, Math.max].flatMap((pick) => [pick(a[0], b[0]), pick(a[1], b[1])]);

/** The box moved by `offset`, but no further than keeps it in `bounds`. */
export function shifted(box, offset, bounds) {
  const step = offset.map((by, axis) => clamp(by, bounds[axis] - box[axis], bounds[axis + 2] - box[axis + 2]));
  return box.map((edge, at) => edge + step[at % 2]);
}

export const contains = ([x0, y0, x1, y1], [x, y]) => x0 < x && x < x1 && y0 < y && y < y1;
