// Edits of the catalog. Each tells the user and the page what it did, and offers to undo it where that can be.

import { toast } from "../common/toast.js";
import * as api from "../service/api.js";
import { announceChange } from "../service/changes.js";

export function report(message, options) {
  toast(message, options);
  announceChange();
}

/** Remove an object, or with a `view` one of its pictures. */
export async function remove(label, { view, onRestore } = {}) {
  const { undo: removal } = await api.remove(label, view);
  const what = view === undefined ? `“${label}”` : `a picture of “${label}”`;
  const undo = async () => {
    await api.undo(removal);
    onRestore?.();
    report(`Restored ${what}.`);
  };
  report(`Removed ${what}.`, { undo: removal && undo });
}

/** Take back the picture that was added last. */
export async function removeLastView(label) {
  await api.remove(label, (await api.object(label)).views - 1);
  report(`The picture was not kept for “${label}”.`);
}

/** Resolves to the merged object, or to nothing if the user thinks better of it. */
export async function merge(label, into) {
  if (!confirm(`Merge “${label}” into “${into}”? Its pictures become further views. This cannot be undone.`)) return;
  const merged = await api.merge(label, into);
  report(`Merged “${label}” into “${into}”.`);
  return merged;
}
