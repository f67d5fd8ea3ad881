// Starts the page, and takes dropped or pasted files to the part that they are meant for.

import { byId } from "./common/dom.js";
import { onDropOrPaste } from "./common/files.js";
import { complain } from "./common/toast.js";
import { currentView, showAddressedView } from "./common/views.js";
import "./duplicates/view.js";
import { findIn } from "./find/view.js";
import { addViews } from "./objects/details.js";
import { refreshObjects } from "./objects/list.js";
import { addFiles } from "./objects/view.js";
import { searchFor } from "./search/view.js";
import * as api from "./service/api.js";
import { onChange } from "./service/changes.js";

const isReadOnly = () => document.body.classList.contains("read-only");

function receive(files) {
  byId("matches-dialog").close();
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  if (dialog === byId("object-dialog") && !isReadOnly()) return addViews(files);
  if (dialog) return complain(new Error("Finish or close this dialog first, then drop the files again."));
  if (currentView() === "search") return searchFor(files);
  if (currentView() === "objects" && !isReadOnly()) return addFiles(files);
  location.hash = "find";
  findIn(files);
}

async function showCatalogs() {
  const { all, current } = await api.catalogs();
  byId("catalog").hidden = all.length < 2;
  byId("catalog").replaceChildren(...all.map(({ name }) => new Option(name, name, false, name === current.name)));
  document.body.classList.toggle("read-only", current.read_only);
  byId("read-only").hidden = !current.read_only;
}

byId("catalog").onchange = ({ target }) => (location.search = new URLSearchParams({ catalog: target.value }));
addEventListener("hashchange", showAddressedView);
onDropOrPaste(receive);
onChange(() => showCatalogs().catch(() => {})); // It may have failed at first, for want of the token.
showAddressedView();
refreshObjects();
showCatalogs().catch((error) => error.status === 401 || complain(error));
