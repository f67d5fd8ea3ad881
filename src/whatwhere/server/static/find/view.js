// The Find view: its controls, and whether photos or the camera are on its stage.

import { byId } from "../common/dom.js";
import { choose, download, isList } from "../common/files.js";
import { toJpeg } from "../common/pictures.js";
import { withoutSuffix } from "../common/text.js";
import { complain } from "../common/toast.js";
import { currentView, onShow } from "../common/views.js";
import { onChange } from "../service/changes.js";
import { countsCsv } from "./counts.js";
import { drawing } from "./drawing.js";
import { groupsOf } from "./groups.js";
import { isLive, startCamera, stopCamera } from "./live.js";
import { setMarking } from "./marking.js";
import { openedPhotos, openPhotos, searchAgain, searchStale, showStrip } from "./photos.js";
import { present, shownPhoto } from "./presenting.js";

export function findIn(files) {
  const pictures = files.filter((file) => !isList(file));
  if (!pictures.length) return complain(new Error("A product list belongs under Objects."));
  stopCamera();
  replacePhotos(pictures);
}

function replacePhotos(files) {
  setMarking(false);
  openPhotos(files);
}

byId("choose").onclick = byId("invitation").onclick = () => choose(findIn, { multiple: true });
byId("shoot").onclick = () => choose(findIn, { capture: "environment" });

byId("retry").onclick = () => {
  byId("choose").focus(); // The button is about to go.
  searchAgain();
};

byId("live").onclick = () => {
  if (isLive()) return stopCamera();
  replacePhotos([]);
  startCamera();
};

byId("settings").oninput = () => {
  present();
  showStrip();
};

byId("save-counts").onclick = () => {
  if (openedPhotos().some(({ isStale }) => isStale)) complain(new Error("Some photos are still being searched."));
  else download(countsCsv(openedPhotos()), "counts.csv");
};

byId("save-drawing").onclick = async () => {
  const { file, picture, detections } = shownPhoto();
  download(await toJpeg(drawing(picture, groupsOf(detections))), `${withoutSuffix(file.name)}-found.jpg`);
};

onChange(searchAgain);
onShow("find", searchStale);
document.addEventListener("viewchange", () => currentView() === "find" || stopCamera());
