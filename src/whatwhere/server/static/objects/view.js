// The Objects view: its controls, and which way new files take into the catalog.

import { byId } from "../common/dom.js";
import { choose, isFromFolder, isList, PICTURES } from "../common/files.js";
import { complain } from "../common/toast.js";
import { onShow } from "../common/views.js";
import { onChange } from "../service/changes.js";
import { addPictures } from "./adding.js";
import { importFiles } from "./importing.js";
import { refreshObjects } from "./list.js";

const MOST_ONE_BY_ONE = 5;

export function addFiles(files) {
  if (files.every(isList)) complain(new Error("Bring the list with its pictures, or the folder that holds both."));
  else if (files.length > MOST_ONE_BY_ONE || files.some(isList) || files.some(isFromFolder)) importFiles(files);
  else addPictures(files);
}

byId("add").onclick = () => choose(addFiles, { multiple: true, accept: `${PICTURES},.csv,.tsv,.xlsx` });
byId("add-folder").onclick = () => choose(addFiles, { webkitdirectory: true });

onChange(refreshObjects);
onShow("objects", refreshObjects);
// A command may have changed the catalog while another window was in front.
addEventListener("focus", () => byId("unlock").hidden && refreshObjects());
