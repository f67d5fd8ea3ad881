// How the page's parts learn that the catalog has changed.

export const announceChange = () => document.dispatchEvent(new Event("catalogchange"));
export const onChange = (listener) => document.addEventListener("catalogchange", () => listener());
