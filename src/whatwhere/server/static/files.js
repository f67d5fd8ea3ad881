// The ways in which pictures arrive: chosen, shot, dropped or pasted.

import { element } from "./dom.js";

/** Open the file picker, or with `capture` a phone's camera. */
export function choose(receive, options = {}) {
  const input = Object.assign(element("input"), { type: "file", accept: "image/*,.heic,.tif,.tiff", ...options });
  input.onchange = () => input.files.length && receive([...input.files]);
  input.click();
}

/** Take files that are dropped on `zone`, and mark `marked` while they hover. */
export function onDrop(zone, receive, marked = zone) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      marked.classList.toggle("receiving", type === "dragover");
      if (type === "drop") pass(event.dataTransfer, receive);
    });
  }
}

export function onPaste(receive) {
  document.addEventListener("paste", (event) => pass(event.clipboardData, receive));
}

function pass({ files }, receive) {
  if (files.length && !document.querySelector("dialog[open]")) receive([...files]);
}
