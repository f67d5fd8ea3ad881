// Going through the photos, and drawing, accepting and removing their boxes.

import { contains, sidesOf, within } from "../common/boxes.js";
import { byId, reconcile, tell } from "../common/dom.js";
import { superseding } from "../common/tasks.js";
import { counted } from "../common/text.js";
import { complain } from "../common/toast.js";
import { LEAST_SIDE, onDrag } from "../find/dragging.js";
import { toPicture } from "../find/viewer.js";
import * as api from "./api.js";
import { isProposal, showBoxes, showPicture } from "./stage.js";

const PICTURE_SIDE = 2560;
const SAME_OBJECT = 0.5; // IoU
const KEYS = {
  enter: "accept",
  a: "accept-all",
  delete: "reject",
  backspace: "reject",
  u: "take-back",
  b: "back",
  s: "skip",
  " ": "done",
};
const [nextLoad, nextProposals] = [superseding(), superseding()];
const [visited, skipped] = [[], new Set()];
let state;
let name; // of the photo that is shown, or on its way
let photo = null; // Its `items` are boxes and proposals. It is null while it loads, so that no edit can go astray.

const kept = (items) => items.filter((item) => !isProposal(item));
const area = (box) => sidesOf(box).reduce((width, height) => width * height);
const isSame = (a, b) => area(within(a, b)) > SAME_OBJECT * (area(a) + area(b) - area(within(a, b)));
const labelOf = (text) => text.trim() || "object";

export function startBoxes(first) {
  byId("finder").hidden = false;
  showState(first);
  open(state.queue[0] ?? state.done[0]);
  byId("class").focus();
  if (state.classes.length) {
    byId("class").value = state.classes[0];
    byId("viewport").focus();
  }
}

function showState(value) {
  state = value;
  const [names, done] = [[...state.done, ...state.queue], new Set(state.done)];
  tell(byId("progress"), `${done.size} of ${counted(names.length, "photo")} done`);
  byId("train").classList.toggle("primary", !state.queue.length);
  byId("labels").replaceChildren(...state.classes.map((label) => new Option(label)));
  reconcile(byId("chooser"), names, {
    keyOf: (each) => each,
    create: (each) => new Option("", each),
    update: (option, each) => (option.text = `${done.has(each) ? "✓ " : ""}${each}`),
  });
  byId("chooser").value = name;
  const { learning, has_detector } = state;
  const source = has_detector
    ? "A detector proposes boxes, and the least certain photos come first."
    : "Objects that look like your boxes are proposed. A detector joins in after a few photos.";
  const note = { running: " It is learning.", failed: ` It could not learn: ${learning.error}` }[learning.state];
  byId("source").textContent = source + (note ?? "");
}

function show() {
  showBoxes(photo ?? { items: [], size: [1, 1] }, { select, rename });
  if (!photo) return;
  const count = photo.items.filter(isProposal).length;
  if (photo.isProposing) tell(byId("status"), "Looking for objects…", "busy");
  else if (count) tell(byId("status"), `${counted(count, "proposal")} to accept or remove. Press A if nothing is wrong or missing.`);
  else if (!state.queue.length) tell(byId("status"), "All photos are done. Train the model.");
  else tell(byId("status"), photo.done ? "This photo is done." : "Drag a box round each object, then press Space.");
}

async function open(wanted) {
  const signal = nextLoad();
  nextProposals();
  [name, photo, byId("chooser").value] = [wanted, null, wanted];
  if (visited.at(-1) !== name) visited.push(name);
  show();
  tell(byId("status"), "Loading…", "busy");
  try {
    const [picture, { boxes, done }] = await Promise.all([api.picture(name, PICTURE_SIDE, signal), api.boxes(name)]);
    if (signal.aborted) return;
    photo = { name, size: picture.size, items: boxes, done, saved: { items: boxes, done }, history: [], removed: [] };
    showPicture(picture);
    propose(photo);
  } catch (error) {
    if (signal.aborted) return;
    showPicture(null);
    tell(byId("status"), `${error.message} Press S to skip it.`, "error");
  }
}

/** Add the proposals that are new. What the user has removed does not come back. */
async function propose(own) {
  const signal = nextProposals();
  own.isProposing = true;
  show();
  const { proposals = [] } = await api.proposals(own.name, signal).catch((error) => {
    if (!signal.aborted) complain(error);
    return {};
  });
  if (signal.aborted) return;
  const known = [...own.items, ...own.removed];
  own.items = [...own.items, ...proposals.filter(({ box }) => !known.some((other) => isSame(box, other.box)))];
  own.selected ??= own.items.find(isProposal);
  own.isProposing = false;
  show();
}

/** Resolves to whether it is saved. If not, the page returns to what the file holds. */
async function save(own) {
  const sent = { items: kept(own.items), done: own.done };
  try {
    showState(await api.setBoxes(own.name, sent.items, sent.done));
    own.saved = sent;
    return true;
  } catch (error) {
    complain(error);
    Object.assign(own, own.saved, { selected: null });
    show();
    return false;
  }
}

function change(items, { isUndo = false } = {}) {
  if (!isUndo) photo.history.push(photo.items);
  const [before, after] = [photo.items, items].map((each) => JSON.stringify(kept(each)));
  Object.assign(photo, { items, selected: items.find(isProposal) });
  show();
  return before === after ? Promise.resolve(false) : save(photo);
}

const replace = (item, by) => change(photo.items.flatMap((each) => (each === item ? by : [each])));
const rename = (item, text) => photo && replace(item, [{ label: labelOf(text), box: item.box }]);

function select(item) {
  if (!photo) return;
  photo.selected = item;
  show();
}

/** A new box takes the place of a proposal for the same object. A tap selects the smallest box under it. */
async function draw(dragged) {
  byId("viewport").focus();
  if (!photo) return;
  const [own, box] = [photo, within(toPicture(dragged), [0, 0, ...photo.size])];
  if (Math.max(...sidesOf(dragged)) < LEAST_SIDE) {
    return select(own.items.filter((item) => contains(item.box, box)).sort((a, b) => area(a.box) - area(b.box))[0]);
  }
  if (Math.min(...sidesOf(box)) < 2) return;
  const others = own.items.filter((item) => !(isProposal(item) && isSame(item.box, box)));
  const isSaved = await change([...others, { label: labelOf(byId("class").value), box }]);
  if (isSaved && own === photo) propose(own);
}

function advance() {
  const others = state.queue.filter((each) => each !== name);
  if (others.every((each) => skipped.has(each))) skipped.clear();
  open(others.find((each) => !skipped.has(each)) ?? name);
}

const actions = {
  accept() {
    const item = photo?.selected && isProposal(photo.selected) ? photo.selected : photo?.items.find(isProposal);
    if (item) rename(item, item.label);
  },
  "accept-all"() {
    if (!photo || (photo.isProposing && !photo.items.some(isProposal))) return; // There is nothing to judge yet.
    photo.items = photo.items.map(({ label, box }) => ({ label, box }));
    actions.done();
  },
  reject() {
    if (!photo?.selected) return;
    photo.removed.push(photo.selected);
    replace(photo.selected, []);
  },
  "take-back": () => photo?.history.length && change(photo.history.pop(), { isUndo: true }),
  back() {
    if (visited.length > 1) open(visited.splice(-2)[0]);
  },
  skip() {
    skipped.add(name);
    advance();
  },
  async done() {
    const own = photo;
    if (!own) return;
    nextProposals();
    photo = null;
    const isSaved = await save(Object.assign(own, { done: true, isProposing: false }));
    if (name !== own.name) return;
    if (isSaved) return advance();
    photo = own;
    show();
  },
};

for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = () => {
    byId("viewport").focus();
    action();
  };
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!state || target.closest("dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input")) return key === "Enter" && !event.isComposing && byId("viewport").focus();
  if (target.matches("select, header button") || !(key.toLowerCase() in KEYS)) return;
  if (target.matches("button:focus-visible") && [" ", "Enter"].includes(key)) return;
  event.preventDefault();
  if (!event.repeat) actions[KEYS[key.toLowerCase()]](); // A held key would mark unseen photos as done.
});

byId("tools").onclick = ({ target, detail }) => detail && target.matches("button") && byId("viewport").focus();
byId("chooser").onchange = ({ target }) => {
  open(target.value);
  byId("viewport").focus();
};
onDrag(byId("marking"), byId("marking-frame"), draw);
