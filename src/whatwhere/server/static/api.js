// The service's routes. A call that fails throws an Error whose message is fit to show.

import { askForToken, token } from "./token.js";

export const health = () => json("GET", "health");
export const find = (image) => json("POST", "find", { matches: true }, { image });
export const list = (after, limit) => json("GET", "objects", { after, limit });
export const add = (image, label) => json("POST", "objects", {}, { image, label });
export const get = (label) => json("GET", "object", { label });
export const remove = (label) => json("DELETE", "object", { label });
export const thumbnail = async (label, view) => (await request("GET", "thumbnail", { label, view })).blob();

const json = async (...parts) => (await request(...parts)).json();

async function request(method, path, query = {}, fields = null) {
  const sent = token();
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    headers: sent ? { Authorization: `Bearer ${sent}` } : {},
    body: fields && form(fields),
  }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401 && (token() !== sent || (await askForToken()))) {
    return request(method, path, query, fields);
  }
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `The service answered with status ${response.status}.`);
}

function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  return data;
}
