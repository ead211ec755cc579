// The URL's fragment holds the list, the candidate and the view, for reloads, links and the Back button.

const serialiseQuery = (query) => String(new URLSearchParams(Object.entries(query).filter(([, value]) => value).sort()));

function saveUrl() {
  const view = state.isSingleView ? "single" : "";
  const fragment = serialiseQuery({ ...state.query, ...state.display, candidate: getCurrentCard()?.name, view });
  // A new list or view adds a history entry. A new candidate, search text or stretch replaces the entry.
  const key = serialiseQuery({ ...state.query, text: "", view });
  const method = history.state && history.state.key !== key ? "pushState" : "replaceState";
  try {
    history[method]({ key, index: getCurrentCard()?.index }, "", `#${fragment}`);
  } catch {
    // Safari limits the rate of these calls. The next navigation updates the URL.
  }
}

function restoreUrl() {
  const { candidate, view, stretch, zoom, ...query } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const isSingleView = view === "single";
  const position = state.order.indexOf(history.state?.index);
  // Requesting the same list again could reorder it.
  if (position >= 0 && serialiseQuery(query) === serialiseQuery(state.query)) return goToPosition(position, isSingleView);
  if (!state.cards.length) state.display = { stretch, zoom };
  return openList(query, { candidateName: candidate, isSingleView });
}

onEvent("navigated", () => hasList() && saveUrl());
addEventListener("popstate", restoreUrl);
