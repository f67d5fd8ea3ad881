// The Duplicates view: each group of copies side by side, with the best one first.

import { badge, button, byId, element, tell } from "../common/dom.js";
import { superseding } from "../common/tasks.js";
import { counted } from "../common/text.js";
import { complain } from "../common/toast.js";
import { card } from "../objects/cards.js";
import { merge, remove } from "../objects/edits.js";
import * as api from "../service/api.js";
import { onChange } from "../service/changes.js";

const [status, start] = ["duplicates-status", "find-duplicates"].map(byId);
const nextRun = superseding();
const cards = new Map();

/** This compares every picture, so it runs only on request. */
start.onclick = async () => {
  const signal = nextRun();
  tell(status, "Comparing all pictures…", "busy");
  try {
    const { groups } = await api.duplicates(signal);
    cards.clear();
    byId("groups").replaceChildren(...groups.map(groupItem));
    tell(status, groups.length ? `${counted(groups.length, "group")} of copies.` : "No picture is a copy of another.");
  } catch (error) {
    if (!signal.aborted) tell(status, error.message, "error");
  }
};

function groupItem({ keeper, copies }) {
  const best = listedCard(keeper, badge("best", "good"));
  return element("li", "", element("ul", "cards", best, ...copies.map((copy) => copyCard(copy, keeper.label))));
}

function listedCard({ label, width, height, edits }, ...marks) {
  cards.set(label, card({ label }, ...marks, [`${width} × ${height}`, ...edits].join(", ")));
  return cards.get(label);
}

function copyCard(copy, best) {
  const removal = button("danger", () => remove(copy.label).catch(complain), "Remove");
  const merger = button("", () => merge(copy.label, best).catch(complain), "Merge");
  const actions = element("div", "actions", removal, merger);
  actions.dataset.writes = "";
  const made = listedCard(copy);
  made.append(actions);
  return made;
}

/** The card of an object that is gone stays in its place, so that the next click does not land on another. */
onChange(({ gone, restored }) => {
  const changed = cards.get(gone ?? restored);
  if (!changed) return;
  if (changed.contains(document.activeElement)) Object.assign(changed, { tabIndex: -1 }).focus();
  changed.classList.toggle("gone", Boolean(gone));
  for (const control of changed.querySelectorAll("button")) control.disabled = Boolean(gone);
});
