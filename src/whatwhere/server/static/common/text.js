// Numbers and values as people read them.

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const percent = (score) => `${Math.floor(100 * score + 1e-6)}%`;
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const withoutSuffix = (name) => name.replace(/\.[^.]*$/, "");

/** A value of an object's metadata. */
export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
