// The ways in which files arrive and leave. A file from a folder has its path as its name.

import { element } from "./dom.js";
import { naturally } from "./text.js";
import { complain } from "./toast.js";

export const PICTURES = "image/*,.heic,.heif,.tif,.tiff";
const PICTURE = /\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|jp2|p[bgp]m)$/i;

export const isList = (file) => /\.(csv|tsv|xlsx)$/i.test(file.name);
export const isFromFolder = (file) => file.name.includes("/");

/** Open the file picker, or with `capture` a phone's camera, or with `webkitdirectory` the folder picker. */
export function choose(receive, options = {}) {
  const input = Object.assign(element("input"), { type: "file", accept: PICTURES, ...options });
  input.onchange = () => pass([...input.files].map((file) => named(file, file.webkitRelativePath)), receive);
  input.click();
}

export function onDropOrPaste(receive) {
  document.addEventListener("paste", ({ clipboardData: { files } }) => files.length && receive([...files]));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("receiving", type === "dragover");
      if (type === "drop") dropped(event.dataTransfer).then((files) => pass(files, receive), complain);
    });
  }
}

export function download(blob, name) {
  const link = Object.assign(element("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** A folder also holds files that its owner does not think of, which are left out. */
function pass(files, receive) {
  const isMeant = (file) => !/\/(\.|~\$)/.test(file.name) && (PICTURE.test(file.name) || isList(file));
  const meant = files.filter((file) => !isFromFolder(file) || isMeant(file));
  if (meant.some(isFromFolder)) meant.sort((a, b) => naturally(a.name, b.name));
  if (meant.length) receive(meant);
  else complain(new Error("The folder holds no pictures."));
}

async function dropped({ items }) {
  const found = [...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesBelow(entry) : item.getAsFile();
  });
  return (await Promise.all(found)).flat();
}

async function filesBelow(entry) {
  if (entry.isFile) return [named(await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const children = [];
  // The reader gives a hundred entries at a time, and none at the end.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) children.push(...some);
  return (await Promise.all(children.map(filesBelow))).flat();
}

const named = (file, path) => (path ? new File([file], path, { type: file.type }) : file);
