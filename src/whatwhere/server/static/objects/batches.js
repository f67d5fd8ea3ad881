// Sending many pictures, in requests that fit the service's limits.

import { withoutSuffix } from "../common/text.js";
import * as api from "../service/api.js";

const BATCH_FILES = 16; // Small batches keep the progress moving, and stopping quick.
const BATCH_FILES_WITH_LIST = 100; // The service reads the list again for each batch.
const ROOM_FOR_HEADERS = 64_000;

/** Yields for each batch the `count` of its pictures, their `outcomes` and any `warnings`. */
export async function* addInBatches(pictures, fields) {
  const { list } = fields;
  const { max_bytes: bytes, max_files: files } = await api.health();
  const most = Math.min(files - 1, list ? BATCH_FILES_WITH_LIST : BATCH_FILES);
  const batches = batchesOf(belowTopFolder(pictures, fields), bytes - ROOM_FOR_HEADERS - (list?.size ?? 0), most);
  const answered = new Set();
  for (const images of batches) {
    // The last request is not partial, so it names the rows without a picture, along with those answered before.
    const { outcomes, warnings = [] } = await send({ ...fields, images, partial: list && images !== batches.at(-1) });
    const fresh = outcomes.filter((outcome) => !(list && outcome.error && answered.has(rowOf(outcome))));
    for (const outcome of outcomes) answered.add(rowOf(outcome));
    yield { count: images.length, outcomes: fresh, warnings };
  }
}

/** A list may leave out a picture's folders and suffix, and write it in any case. */
const rowOf = ({ label, image }) => `${label}/${withoutSuffix(image.split("/").at(-1)).normalize().toLowerCase()}`;

/** As with the command, the folder that was brought is no part of the labels, unless it is the object. */
function belowTopFolder(files, { label_by: labelBy }) {
  const paths = files.map(({ name }) => name.split("/"));
  const isBelow = (path) => path[0] === paths[0][0] && path.length > (labelBy === "folder" ? 2 : 1);
  return paths.every(isBelow) ? files.map((file, at) => new File([file], paths[at].slice(1).join("/"))) : files;
}

function batchesOf(files, bytes, most) {
  const batches = [];
  let room = 0;
  for (const file of files) {
    if (!batches.length || file.size > room || batches.at(-1).length >= most) {
      batches.push([]);
      room = bytes;
    }
    batches.at(-1).push(file);
    room -= file.size;
  }
  return batches;
}

/** A picture over the limit is a batch of its own, and its refusal does not stop the rest. */
const send = (fields) =>
  api.addBatch(fields).catch((error) => {
    if (error.status !== 413) throw error;
    return { outcomes: fields.images.map(({ name }) => ({ image: name, status: "refused", error: error.message })) };
  });
