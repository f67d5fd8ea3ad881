// Edits of the catalog. Each tells the user and the page what it did, and offers to undo it where that can be.

import { toast } from "../common/toast.js";
import * as api from "../service/api.js";
import { announceChange } from "../service/changes.js";

export function report(message, { gone, restored, ...options } = {}) {
  toast(message, options);
  announceChange({ gone, restored });
}

/** Remove an object, or with a `view` one of its pictures. */
export async function remove(label, view) {
  const { undo: removal } = await api.remove(label, view);
  const [what, gone] = view === undefined ? [`“${label}”`, label] : [`a picture of “${label}”`];
  const undo = async () => {
    await api.undo(removal);
    report(`Restored ${what}.`, { restored: gone });
  };
  report(`Removed ${what}.`, { gone, undo: removal && undo });
}

/** Take back the picture that was added last. */
export async function removeLastView(label) {
  await api.remove(label, (await api.object(label)).views - 1);
  report(`The picture was not kept for “${label}”.`);
}

/** Resolves to whether it was done. A label that another object has means a merge. */
export async function rename(label, to) {
  try {
    const renamed = await api.rename(label, to);
    report(`Renamed “${label}” to “${renamed.label}”.`, { gone: label });
    return true;
  } catch (error) {
    if (error.status !== 409) throw error;
    return merge(label, to);
  }
}

/** Resolves to whether the user agreed. */
export async function merge(label, into) {
  const question = `Merge “${label}” into “${into}”? Its pictures become further views. This cannot be undone.`;
  if (!confirm(question)) return false;
  await api.merge(label, into);
  report(`Merged “${label}” into “${into}”.`, { gone: label });
  return true;
}
