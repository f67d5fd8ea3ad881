// The open photos, which are searched one at a time, the selected one first.

import { button, byId, element, reconcile } from "../common/dom.js";
import { decoded, paint } from "../common/pictures.js";
import { superseding } from "../common/tasks.js";
import { currentView } from "../common/views.js";
import * as api from "../service/api.js";
import { groupsOf, totalOf } from "./groups.js";
import { present } from "./presenting.js";

const ICON_SIDE = 96;
const nextRun = superseding();
let photos = [];
let selected = null;

export const openedPhotos = () => photos;

export function openPhotos(files) {
  photos = files.map((file, at) => ({ at, file, icon: element("canvas"), isStale: true }));
  select(photos[0]);
  searchStale();
}

export function searchAgain() {
  for (const photo of photos) photo.isStale = true;
  searchStale();
}

export async function searchStale() {
  const signal = nextRun();
  while (currentView() === "find") {
    const photo = [selected, ...photos].find((each) => each?.isStale);
    if (!photo) return;
    refresh(photo);
    const answer = await search(photo, signal).catch((error) => ({ detections: undefined, error: error.message }));
    if (signal.aborted) return;
    Object.assign(photo, { isStale: false, error: undefined }, answer);
    refresh(photo);
  }
}

async function search(photo, signal) {
  if (!photo.preview) {
    const preview = await api.preview(photo.file, signal);
    const picture = await decoded(preview);
    paint(photo.icon, picture, ICON_SIDE);
    Object.assign(photo, { preview, picture: photo === selected ? picture : undefined });
    refresh(photo);
  }
  const { detections } = await api.find(photo.file, signal);
  return { detections, isEmpty: detections.length === 0 && (await api.count()) === 0 };
}

/** Only the selected photo is held decoded, since a folder of them would fill the memory. */
async function select(photo) {
  if (photo === selected && photo) return;
  if (selected) selected.picture = undefined;
  selected = photo;
  const picture = photo?.preview && (await decoded(photo.preview));
  if (picture && photo === selected) photo.picture = picture;
  refresh(photo);
}

function refresh(photo) {
  if (photo && photo === selected) present(photo);
  showStrip();
}

export function showStrip() {
  byId("photos").hidden = photos.length < 2;
  const update = (item, photo) => {
    const { file, detections, error, isStale } = photo;
    const count = isStale ? "…" : error ? "failed" : totalOf(groupsOf(detections));
    const control = item.firstChild;
    Object.assign(control, { title: file.name, ariaLabel: `${file.name}: ${count}`, onclick: () => select(photo) });
    control.ariaCurrent = photo === selected ? "true" : null;
    control.lastChild.textContent = count;
    if (control.firstChild !== photo.icon) control.firstChild.replaceWith(photo.icon);
  };
  const create = ({ icon }) => element("li", "", button("", null, icon, element("span", "count")));
  reconcile(byId("photos"), photos, { keyOf: ({ at }) => at, create, update });
}
