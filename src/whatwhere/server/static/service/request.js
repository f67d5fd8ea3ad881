// One request: its token, its retries and its errors. An error's message is fit to show.

import { pause } from "../common/tasks.js";
import { askForToken, token } from "./token.js";

const MOST_RETRIES = 20;

/** The error carries the response's `status`, if there was one. */
export async function request(method, path, { query = {}, fields, signal } = {}) {
  const url = `${path}?${new URLSearchParams(entriesOf(query))}`;
  for (let retries = 0; ; retries++) {
    const sent = token();
    const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
    const response = await fetch(url, { method, headers, body: fields && form(fields), signal }).catch(() => {
      signal?.throwIfAborted();
      throw new Error("The service does not answer. Is it still running?");
    });
    if (response.ok) return response;
    const { status } = response;
    const { error = `The service answered with status ${status}.` } = await response.json().catch(() => ({}));
    const wait = response.headers.get("Retry-After");
    if (status === 503 && wait && retries < MOST_RETRIES) {
      await pause(1000 * wait);
    } else if (status !== 401 || (token() === sent && !(await askForToken()))) {
      throw Object.assign(new Error(status === 401 ? "This service needs its token." : error), { status });
    }
  }
}

export const json = async (...parts) => JSON.parse(await (await request(...parts)).text(), keepDigits);

/** A number would round a long integer, such as a barcode, so that stays as it was written. */
function keepDigits(_, value, context) {
  const isLong = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isLong && context ? JSON.rawJSON(context.source) : value;
}

/** A list becomes a repeated parameter, and what is undefined is left out. */
const entriesOf = (values) =>
  Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));

function form(fields) {
  const data = new FormData();
  for (const entry of entriesOf(fields)) data.append(...entry);
  return data;
}
