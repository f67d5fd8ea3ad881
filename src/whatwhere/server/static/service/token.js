// The token, which is asked for once the service wants it, and kept until the tab closes.

import { ask, byId, tell } from "../common/dom.js";
import { announceChange } from "./changes.js";

// Both pages get the dialog from here. It comes last, as it can open over any other.
document.body.insertAdjacentHTML(
  "beforeend",
  String.raw`<dialog id="token-dialog" aria-labelledby="token-title">
    <form method="dialog">
      <h2 id="token-title">This service needs its token</h2>
      <label>Token <input id="token" type="password" required pattern="\s*[!-~]+\s*" autocomplete="off"></label>
      <p id="token-status" role="status"></p>
      <div class="actions"><button class="primary" value="given">Continue</button></div>
    </form>
  </dialog>`,
);

let asking = null;

export const token = () => sessionStorage.getItem("token");

/** Resolves to whether one was given. Requests that fail together share one dialog. */
export function askForToken() {
  return (asking ??= prompt().finally(() => (asking = null)));
}

async function prompt() {
  const wasDeclined = !byId("unlock").hidden;
  tell(byId("token-status"), token() ? "That token was refused." : "", "error");
  byId("token").value = "";
  const isGiven = Boolean(await ask(byId("token-dialog")));
  byId("unlock").hidden = isGiven;
  if (isGiven) sessionStorage.setItem("token", byId("token").value.trim());
  if (isGiven && wasDeclined) announceChange(); // What failed without it is loaded again.
  return isGiven;
}

byId("unlock").onclick = askForToken;
