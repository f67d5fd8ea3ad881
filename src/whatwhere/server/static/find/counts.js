// The counts as CSV: a row for each photo and object, and a column for each metadata key.

import { valueText } from "../common/text.js";
import { groupsOf } from "./groups.js";

/** A photo without objects has a row with the count 0, and one that was not searched has one with no count. */
export function countsCsv(photos) {
  const rows = photos.flatMap(({ file: { name }, detections }) => {
    const groups = groupsOf(detections).filter(({ exact }) => exact);
    if (!groups.length) return [{ cells: [name, "", detections ? 0 : ""], metadata: new Map() }];
    return groups.map(({ label, detections: members }) => ({
      cells: [name, label, members.length],
      metadata: new Map(Object.entries(members[0].metadata ?? {})),
    }));
  });
  const keys = [...new Set(rows.flatMap(({ metadata }) => [...metadata.keys()]))];
  const table = rows.map(({ cells, metadata }) => [...cells, ...keys.map((key) => metadata.get(key) ?? "")]);
  const lines = [["image", "label", "count", ...keys], ...table].map((row) => `${row.map(cell).join()}\r\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" }); // Excel needs the mark to read UTF-8.
}

/** An apostrophe keeps a spreadsheet from running text as a formula. */
function cell(value) {
  if (typeof value === "number") return value;
  const text = valueText(value).replace(/^(?=\s*[=+\-@]|[\t\r])/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}
