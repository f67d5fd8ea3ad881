// The service's routes. A `region` is [x0, y0, x1, y1] in the upright picture's original pixels.

import { json, request } from "./request.js";

const PREVIEW_SIDE = 2560;
let served = null;

/** Resolves to `all` catalogs, and the `current` one, which the page's address names. It asks only once. */
export function catalogs() {
  served ??= json("GET", "catalogs").then(({ catalogs: all }) => {
    const named = new URLSearchParams(location.search).get("catalog");
    if (!all.length) throw new Error("This service has no catalog. The API page shows what it offers.");
    return { all, current: all.find(({ name }) => name === named) ?? all[0] };
  });
  served.catch(() => (served = null));
  return served;
}

const scoped = async (query) => ({ catalog: (await catalogs()).current.name, ...query });
const get = (path, query, signal) => send("GET", path, query, undefined, signal);
const send = async (method, path, query, fields, signal) =>
  json(method, path, { query: await scoped(query), fields, signal });

export const health = () => json("GET", "health");

export const list = (query, after, limit, signal) => get("objects", { query, after, limit }, signal);
export const count = async () => (await get("objects", { limit: 1 })).total;
export const object = (label) => get("object", { label });
export const duplicates = (signal) => get("duplicates", {}, signal);

export const add = (image, label, region, joins) =>
  send("POST", "objects", {}, { image, label, region: region?.join(), if_exists: joins ? "join" : "refuse" });
export const addBatch = (fields) => send("POST", "objects/batch", {}, fields);
export const rename = (label, to) => send("POST", "object/rename", { label }, { to });
export const merge = (label, into) => send("POST", "object/merge", { label }, { into });
export const updateMetadata = (label, metadata, unset) =>
  send("PATCH", "object/metadata", { label }, { metadata: JSON.stringify(metadata), unset });
export const remove = (label, view) => send("DELETE", "object", { label, view });
export const undo = (removal) => send("POST", "undo", { removal });

export const find = (image, signal) => send("POST", "find", { matches: true, similar: true }, { image }, signal);
export const search = (image, region, top, signal) =>
  send("POST", "search", { top, region: region?.join() }, { image }, signal);

/** Any upload, upright and in a format that browsers show. */
export const preview = (image, signal) =>
  picture("POST", "preview", { query: { size: PREVIEW_SIDE }, fields: { image }, signal });
export const thumbnail = async (label, view) => picture("GET", "thumbnail", { query: await scoped({ label, view }) });

/** A `jpeg`, and the `size` of its original, which the service's answers refer to. */
export async function picture(...parts) {
  const response = await request(...parts);
  const size = ["Width", "Height"].map((side) => Number(response.headers.get(`X-Original-${side}`)));
  return { jpeg: await response.blob(), size };
}
