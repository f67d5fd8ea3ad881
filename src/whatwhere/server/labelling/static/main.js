// Starts the page for boxes or for classes, and trains the model.

import { byId, tell } from "../common/dom.js";
import { pause } from "../common/tasks.js";
import { percent } from "../common/text.js";
import { complain } from "../common/toast.js";
import { onChange } from "../service/changes.js";
import * as api from "./api.js";
import { startBoxes } from "./boxes.js";
import { startClasses } from "./classes.js";

const POLL_MILLISECONDS = 400;

async function start() {
  const state = await api.state();
  byId("file").textContent = `Every edit is saved to ${state.file}`;
  (state.kind === "boxes" ? startBoxes : startClasses)(state);
}

async function train() {
  byId("report").textContent = "";
  tell(byId("training"), "Training…", "busy");
  byId("report-dialog").showModal();
  let status = await api.train();
  while (status.state === "running") {
    tell(byId("training"), `Training… ${percent(status.progress)}`, "busy");
    await pause(POLL_MILLISECONDS);
    status = await api.training();
  }
  if (status.error) throw new Error(status.error);
  tell(byId("training"), "It is trained and saved. Label more and train again, or stop the command with Ctrl+C.");
  byId("report").textContent = status.result;
}

byId("train").onclick = () => train().catch((error) => tell(byId("training"), error.message, "error"));
onChange(() => start().catch(complain)); // It failed at first, for want of the token.
start().catch(complain);
