// Naming groups of photos, and moving single photos to another class.

import { badge, button, byId, element, reconcile, tell } from "../common/dom.js";
import { longestSide, paint, whenVisible } from "../common/pictures.js";
import { counted, naturally } from "../common/text.js";
import { complain, toast } from "../common/toast.js";
import * as api from "./api.js";

const THUMBNAIL_SIDE = 224;
const [selected, tiles] = [new Set(), new Map()];
let state;

export function startClasses(first) {
  byId("grouper").hidden = false;
  show(first);
  focusFirstUnnamed();
}

const focusFirstUnnamed = () => byId("groups").querySelector(".unnamed input")?.focus();

/** What is left of the groups comes first, and then the classes. */
function show(value) {
  state = value;
  const named = new Map(state.named);
  const classes = Map.groupBy(named.keys(), (name) => named.get(name));
  const labels = [...classes.keys()].sort(naturally);
  const unnamed = state.groups
    .map((names, key) => ({ key, label: "", names: names.filter((name) => !named.has(name)) }))
    .filter(({ names }) => names.length);
  const total = named.size + unnamed.reduce((sum, { names }) => sum + names.length, 0);
  tell(byId("progress"), `${named.size} of ${counted(total, "photo")} named`);
  byId("train").classList.toggle("primary", !unnamed.length);
  byId("labels").replaceChildren(...labels.map((label) => new Option(label)));
  const groups = [...unnamed, ...labels.map((label) => ({ key: label, label, names: classes.get(label) }))];
  reconcile(byId("groups"), groups, { keyOf: ({ key }) => key, create, update });
  showSelection();
}

function create({ label }) {
  const options = { ariaLabel: "Class of this group", placeholder: "Name this group", maxLength: 200, value: label };
  const input = Object.assign(element("input"), options);
  input.setAttribute("list", "labels");
  const form = element("form", "actions", input, element("button", "", label ? "Rename" : "Name"), badge(""));
  return element("section", `group ${label ? "" : "unnamed"}`, form, element("div", "members"));
}

function update(section, { label, names }) {
  const [form, members] = section.children;
  form.lastChild.textContent = counted(names.length, "photo");
  form.onsubmit = (event) => {
    event.preventDefault();
    const text = form.firstChild.value;
    if (text.trim() !== label) assign(names, text).then(() => label || focusFirstUnnamed(), complain);
  };
  members.replaceChildren(...names.map(tileOf));
}

function tileOf(name) {
  if (!tiles.has(name)) {
    const canvas = element("canvas");
    const toggle = () => {
      if (!selected.delete(name)) selected.add(name);
      showSelection();
    };
    tiles.set(name, Object.assign(button("", toggle, canvas), { title: name, ariaLabel: name }));
    whenVisible(canvas, async (signal) => {
      const picture = await api.picture(name, THUMBNAIL_SIDE, signal);
      paint(canvas, picture, longestSide(picture));
    });
  }
  return tiles.get(name);
}

function showSelection() {
  for (const [name, tile] of tiles) tile.ariaPressed = selected.has(name);
  const advice = "Name each group. Click the photos that do not belong, and move them to their class.";
  tell(byId("chosen"), selected.size ? `${counted(selected.size, "photo")} selected` : advice);
}

async function assign(names, label) {
  const named = new Map(state.named);
  const before = Map.groupBy(names, (name) => named.get(name) ?? "");
  show(await api.setClass(names, label));
  const undo = async () => {
    for (const [earlier, own] of before) show(await api.setClass(own, earlier));
    toast("Undone.");
  };
  toast(`${counted(names.length, "photo")}: ${label.trim() || "no class"}`, { undo });
}

byId("moving").onsubmit = (event) => {
  event.preventDefault();
  const names = [...selected];
  selected.clear();
  if (names.length) assign(names, byId("destination").value).catch(complain);
};
