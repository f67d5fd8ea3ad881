// How the page's parts learn that the catalog has changed.

/** The `detail` may name a label that is `gone`, or one that is `restored`. */
export const announceChange = (detail = {}) => document.dispatchEvent(new CustomEvent("catalogchange", { detail }));

export const onChange = (listener) => document.addEventListener("catalogchange", ({ detail }) => listener(detail));
