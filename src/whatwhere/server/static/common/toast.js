// The message about the last edit. A modal dialog makes all else inert, so the message moves into it.

import { byId, tell } from "./dom.js";

const MILLISECONDS = 7000;
const SETTLING = 100; // A screen reader misses text that changes while its element moves.
const [box, text, undoButton] = ["toast", "toast-text", "undo"].map(byId);
let timer;

/** An error, advice that `stays`, and a message with an `undo` remain until the next one. */
export function toast(message, { state, undo, stays = Boolean(state || undo) } = {}) {
  if (box.contains(document.activeElement)) (box.closest("dialog") ?? byId("main")).focus({ preventScroll: true });
  undoButton.hidden = true;
  undoButton.onclick = () => {
    toast("Undoing…", { state: "busy" });
    undo().catch((error) => toast(error.message, { state: "error", undo }));
  };
  clearTimeout(timer);
  timer = setTimeout(() => {
    tell(text, message, state);
    undoButton.hidden = !undo;
    // In a dialog it stays too, since the buttons would move under the pointer as it went.
    if (!stays) timer = setTimeout(() => box.closest("dialog") || tell(text, ""), MILLISECONDS);
  }, SETTLING);
}

export const complain = (error) => toast(error.message, { state: "error" });

const follow = () => ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(box);
new MutationObserver(follow).observe(document.body, { subtree: true, attributeFilter: ["open"] });
byId("dismiss").onclick = () => toast("");
