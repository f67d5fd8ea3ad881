// The page's views. The address names the one that shows, so Back and Forward move among them.

const views = [...document.querySelectorAll("main > section")];

export const currentView = () => views.find((view) => !view.hidden).dataset.view;

export function onShow(name, listener) {
  document.addEventListener("viewchange", () => currentView() === name && listener());
}

export function showAddressedView() {
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${shown.dataset.view}` ? "page" : null;
  }
  document.dispatchEvent(new Event("viewchange"));
}
