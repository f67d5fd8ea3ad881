// The catalog's objects: the grid, one object's details, and removal.

import * as api from "./api.js";
import { byId, counted, element, toast } from "./dom.js";
import { thumbnail } from "./pictures.js";

const PAGE = 28;
const LEVELS = ["poor", "fair", "good"];
let total = 0;

export const isEmpty = () => total === 0;

/** Tell the page that the catalog has changed. */
export const announceChange = () => document.dispatchEvent(new Event("catalogchange"));

/** Show the first page, or add the one `after` a label. */
export async function showObjects(after = "") {
  byId("more").disabled = true;
  try {
    const page = await api.list(after, PAGE);
    total = page.total;
    byId("objects")[after ? "append" : "replaceChildren"](...page.objects.map(card));
    byId("total").textContent = total.toLocaleString("en");
    byId("empty").hidden = total > 0;
    byId("more").hidden = page.next === null;
    byId("more").onclick = () => showObjects(page.next);
  } catch (error) {
    toast(error.message, "error");
  }
  byId("more").disabled = false;
}

function card({ label }) {
  const caption = element("span", "bar", element("span", "name", label));
  const button = Object.assign(element("button", "", thumbnail(label), caption), { title: label });
  button.onclick = () => showDetails(label).catch((error) => toast(error.message, "error"));
  api.get(label).then(
    ({ grades }) => caption.append(badge(LEVELS.find((level) => grades.some((grade) => grade.level === level)))),
    () => caption.append(element("span", "badge", "no grade")),
  );
  return element("li", "", button);
}

const badge = (level) => element("span", `badge ${level}`, level);

async function showDetails(label) {
  const { grades, metadata } = await api.get(label);
  const views = grades.map(({ level, reasons }, view) => {
    const advice = reasons.join(" ") || "This picture has what it takes to be found.";
    return element("li", "", thumbnail(label, view), element("p", "quiet", badge(level), " ", advice));
  });
  byId("object-title").textContent = label;
  byId("views").replaceChildren(...views);
  byId("metadata").textContent = Object.keys(metadata).length ? JSON.stringify(metadata, null, 2) : "";
  byId("remove").onclick = () => remove(label, views.length);
  byId("object-dialog").showModal();
}

async function remove(label, views) {
  if (!confirm(`Remove “${label}” and its ${counted(views, "picture")}?`)) return;
  byId("object-dialog").close();
  await api.remove(label).then(
    () => toast(`Removed “${label}”.`),
    (error) => toast(error.message, "error"),
  );
  announceChange();
}
