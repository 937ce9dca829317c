// Moves between views without loading the page again.

export function go(path) {
  if (path !== location.pathname) history.pushState(null, "", path);
  dispatchEvent(new Event("popstate"));
}

export const runsChanged = () => dispatchEvent(new Event("runschanged"));

export function setTitle(text) {
  document.title = text ? `${text.slice(0, 60)} · dbsleuth` : "dbsleuth";
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.pathname);
});
