// The token, which is asked for once the service wants it, and kept until the tab closes.

import { ask, byId, tell } from "./dom.js";

let asking = null;

export const token = () => sessionStorage.getItem("token");

/** Resolves to whether one was given. Requests that fail together share one dialog. */
export function askForToken() {
  return (asking ??= prompt().finally(() => (asking = null)));
}

async function prompt() {
  tell(byId("token-status"), token() ? "That token was refused." : "", "error");
  byId("token").value = "";
  const isGiven = Boolean(await ask(byId("token-dialog")));
  if (isGiven) sessionStorage.setItem("token", byId("token").value);
  return isGiven;
}
