// The Search view: the objects that are most like a picture, or like a region of it.

import { Cropper } from "../common/cropper.js";
import { badge, byId, tell } from "../common/dom.js";
import { choose, isList } from "../common/files.js";
import { pictureOf } from "../common/pictures.js";
import { pause, superseding } from "../common/tasks.js";
import { counted } from "../common/text.js";
import { currentView, onShow } from "../common/views.js";
import { card } from "../objects/cards.js";
import * as api from "../service/api.js";
import { onChange } from "../service/changes.js";

const TOP = 24;
const SETTLING = 250; // Arrow keys in a row make one search.

const [status, hits] = ["search-status", "hits"].map(byId);
const cropper = new Cropper(byId("search-cropper"), () => search(SETTLING));
const nextRun = superseding();
let file = null;
let isStale = false;

export function searchFor(files) {
  const chosen = files.find((each) => !isList(each)) ?? files[0];
  showFile(null);
  hits.replaceChildren();
  run(async (signal) => {
    const picture = await pictureOf(chosen, signal);
    signal.throwIfAborted();
    cropper.show(picture);
    showFile(chosen);
    search();
  });
}

function showFile(value) {
  file = value;
  byId("search-cropper").hidden = byId("search-whole").hidden = !file;
  byId("search-invitation").hidden = Boolean(file);
}

function search(delay = 0) {
  isStale = false;
  run(async (signal) => {
    await pause(delay);
    const answer = await api.search(file, cropper.region, TOP, signal);
    signal.throwIfAborted();
    hits.replaceChildren(...answer.hits.map(hitCard));
    tell(status, summary(answer.hits));
  });
}

async function run(task) {
  const signal = nextRun();
  tell(status, "Searching…", "busy");
  await task(signal).catch((error) => signal.aborted || tell(status, error.message, "error"));
}

const hitCard = (hit) => card(hit, hit.verified ? badge("verified", "good") : "", hit.score.toFixed(2));

function summary(found) {
  if (!found.length) return "There is nothing to search yet. Add an object first.";
  const verified = found.filter((hit) => hit.verified).length;
  return `${counted(verified, "object matches", "objects match")} point for point. Others rank by likeness alone.`;
}

const searchIfStale = () => file && isStale && currentView() === "search" && search();

byId("search-choose").onclick = byId("search-invitation").onclick = () => choose(searchFor);
byId("search-whole").onclick = () => {
  cropper.reset();
  search();
};
onShow("search", searchIfStale);
onChange(() => {
  isStale = true;
  searchIfStale();
});
