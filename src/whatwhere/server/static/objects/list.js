// The grid of the objects that match the query. It grows as it is scrolled, and an edit leaves it in place.

import { badge, byId, element, keepingFocus, reconcile, tell } from "../common/dom.js";
import { whenVisible } from "../common/pictures.js";
import { inTurns, superseding } from "../common/tasks.js";
import { counted, valueText } from "../common/text.js";
import * as api from "../service/api.js";
import { card } from "./cards.js";

const PAGE = 60;
const LARGEST_PAGE = 1000;
const LEVELS = ["poor", "fair", "good"];

const [grid, input, more] = ["object-grid", "query", "more"].map(byId);
const nextLoad = superseding();
const inTurn = inTurns(); // Grades take one place in the service's queue, however many cards show.
let shown = { query: "", objects: [], next: null };

/** Load again as many objects as show, or for a new query its first page. */
export function refreshObjects() {
  return load([], "", input.value === shown.query ? Math.max(shown.objects.length, PAGE) : PAGE);
}

function showMore() {
  if (grid.ariaBusy || shown.next === null) return;
  if (input.value === shown.query) load(shown.objects, shown.next, shown.objects.length + PAGE);
  else refreshObjects(); // The request for this query failed.
}

async function load(objects, next, wanted) {
  const [signal, query] = [nextLoad(), input.value];
  grid.ariaBusy = "true";
  try {
    let page;
    do {
      page = await api.list(query, next, Math.min(wanted - objects.length, LARGEST_PAGE), signal);
      [objects, next] = [[...objects, ...page.objects], page.next];
    } while (next !== null && objects.length < wanted);
    signal.throwIfAborted();
    shown = { query, objects, next };
    show(page.total);
  } catch (error) {
    if (signal.aborted) return;
    tell(byId("objects-status"), error.message, "error");
  }
  grid.ariaBusy = null;
}

function show(total) {
  const hasQuery = shown.query.trim() !== "";
  keepingFocus(grid, input, () => reconcile(grid, shown.objects, { keyOf: (object) => object, create: gradedCard }));
  tell(byId("objects-status"), hasQuery ? counted(total, "match", "matches") : counted(total, "object"));
  byId("empty").hidden = hasQuery || total > 0;
  more.hidden = shown.next === null;
}

function gradedCard({ label, views, metadata }) {
  const facts = [views > 1 && counted(views, "picture"), ...Object.values(metadata).map(valueText)].filter(Boolean);
  const made = card({ label }, element("span", "clipped", facts.join(" · ")));
  whenVisible(made, async (signal) => {
    const { grades } = await inTurn(() => signal.throwIfAborted() ?? api.object(label));
    const worst = LEVELS.find((level) => grades.some((grade) => grade.level === level));
    if (!made.querySelector(".badge")) made.querySelector(".facts").prepend(badge(worst));
  });
  return made;
}

input.oninput = refreshObjects;
more.onclick = showMore;
const showMoreIfNear = (entries) => entries.at(-1).isIntersecting && showMore();
new IntersectionObserver(showMoreIfNear, { rootMargin: "400px" }).observe(more);
