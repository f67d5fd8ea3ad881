// Suggesting the catalog's labels while one is typed.

import { byId } from "../common/dom.js";
import { superseding } from "../common/tasks.js";
import * as api from "../service/api.js";

const MOST = 8;
const nextQuery = superseding();

export function suggestLabels(input) {
  input.setAttribute("list", "labels");
  input.addEventListener("input", async () => {
    const page = await api.list(input.value, "", MOST, nextQuery()).catch(() => null); // Typing works without.
    if (page) byId("labels").replaceChildren(...page.objects.map(({ label }) => new Option(label, label)));
  });
}
