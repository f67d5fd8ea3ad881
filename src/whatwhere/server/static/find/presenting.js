// Putting a photo or a live frame on the stage, with its results beside it.

import { byId, tell } from "../common/dom.js";
import { longestSide, paint } from "../common/pictures.js";
import { counted, percent } from "../common/text.js";
import { groupsOf, threshold, totalOf } from "./groups.js";
import { showMatches } from "./matches.js";
import { showOutlines } from "./overlay.js";
import { showResults } from "./results.js";
import { setPictureSize } from "./viewer.js";

let shown = {};
let painted;

export const shownPhoto = () => shown;

/**
 * A photo has a `file`, and in time a `picture`, and `detections` or an `error`. It `isStale` while it awaits
 * an answer, and `isEmpty` says that the catalog was.
 */
export function present(photo = shown) {
  const { picture, detections, isLive = false } = photo;
  const groups = groupsOf(detections);
  byId("scene").hidden = byId("tools").hidden = !picture;
  byId("invitation").hidden = Boolean(picture);
  [byId("photo").hidden, byId("video").hidden, byId("teach").hidden] = [isLive, !isLive, isLive];
  byId("settings").hidden = !detections && !isLive;
  byId("downloads").hidden = !detections || isLive;
  byId("retry").hidden = !photo.error || photo.isStale || isLive;
  if (picture && picture !== painted) {
    if (!isLive) paint(byId("photo"), picture, longestSide(picture));
    setPictureSize(picture.size, { keepsZoom: isLive && shown.isLive });
  }
  [shown, painted] = [photo, picture];

  const open = (detection, group) => showMatches(photo, detection, group);
  showOutlines(picture ? groups : [], picture?.size ?? [1, 1], open);
  showResults(groups, open);
  byId("threshold-value").textContent = percent(threshold());
  tell(byId("status"), ...statusOf(photo, groups));
}

/** Clear the stage. */
export const presentMessage = (...message) => present({ message });

function statusOf({ message, detections, error, isStale, isEmpty }, groups) {
  if (message) return message;
  if (error && !isStale) return [error, "error"];
  if (isStale || !detections) return ["Looking…", "busy"];
  if (isEmpty && !detections.length) return ["There is nothing to look for yet. Add an object first."];
  const [found, alike] = [totalOf(groups), totalOf(groups, false)];
  const hidden = detections.length - found - alike;
  const sentences = [
    found && `Found ${counted(found, "object")}.`,
    !found && !hidden && "None of your objects is in view.",
    alike && `${counted(alike, "look-alike is", "look-alikes are")} not counted.`,
    hidden && `The settings below hide ${hidden}.`,
    found + alike && "Select one to see why.",
  ];
  return [sentences.filter(Boolean).join(" ")];
}
