// The Duplicates view: each group of copies side by side, with the best one first.

import { badge, button, byId, element, tell } from "../common/dom.js";
import { superseding } from "../common/tasks.js";
import { counted } from "../common/text.js";
import { complain } from "../common/toast.js";
import { card } from "../objects/cards.js";
import { merge, remove } from "../objects/edits.js";
import * as api from "../service/api.js";

const [status, start] = ["duplicates-status", "find-duplicates"].map(byId);
const nextRun = superseding();

/** This compares every picture, so it runs only on request. */
start.onclick = async () => {
  const signal = nextRun();
  tell(status, "Comparing all pictures…", "busy");
  try {
    const { groups } = await api.duplicates(signal);
    byId("groups").replaceChildren(...groups.map(groupItem));
    tell(status, groups.length ? `${counted(groups.length, "group")} of copies.` : "No picture is a copy of another.");
  } catch (error) {
    if (!signal.aborted) tell(status, error.message, "error");
  }
};

function groupItem({ keep, copies }) {
  const best = card(keep, badge("best", "good"), keep.size.join(" × "));
  return element("li", "", element("ul", "cards", best, ...copies.map((copy) => copyCard(copy, keep.label))));
}

function copyCard({ label, size, edits }, best) {
  const made = card({ label }, [size.join(" × "), ...edits].join(", "));
  const action = (className, text, change) =>
    button(className, () => change().then((isDone) => isDone && markAsGone(made), complain), text);
  const onRestore = () => markAsGone(made, false);
  const actions = element(
    "div",
    "actions",
    action("danger", "Remove", () => remove(label, { onRestore }).then(() => true)),
    action("", "Merge", () => merge(label, best)),
  );
  actions.dataset.writes = "";
  made.append(actions);
  return made;
}

/** The card stays in its place, so that the next click does not land on another. */
function markAsGone(made, isGone = true) {
  if (made.contains(document.activeElement)) {
    made.tabIndex = -1;
    made.focus();
  }
  made.classList.toggle("gone", isGone);
  for (const control of made.querySelectorAll("button")) control.disabled = isGone;
}
