// The backend of review.html, which embeds every card, thumbnail and label.

const cardsByIndex = new Map(DATA.cards.map((card) => [card.index, card]));
backend.fetchCards = async (indices) => indices.map((index) => cardsByIndex.get(index));
backend.fetchThumbnails = async (card) => card.thumbnails;
backend.fetchExplanation = async (card) => DATA.explanations[card.index];
backend.fetchList = async (query, candidateName) => {
  const isUnusual = query.list === "unusual";
  const order = isUnusual ? DATA.lists.unusual : DATA.lists.ranked;
  const contents = isUnusual ? `The ${formatInteger(order.length)} least like the others; open one to see why` : `The top ${formatInteger(order.length)}`;
  return {
    order,
    position: Math.max(0, order.findIndex((index) => cardsByIndex.get(index).name === candidateName)),
    description: `${contents}. To label, re-rank and see every candidate, run “skysift review” on the run's directory.`,
  };
};

$(".tabs.offline-only").hidden = !DATA.lists.unusual.length;
for (const tab of $$("[data-offline-list]")) {
  tab.onclick = () => openList({ list: tab.dataset.offlineList });
  onEvent("navigated", () => (tab.ariaPressed = tab.dataset.offlineList === (state.query.list || "ranked")));
}

const embeddedMatches = JSON.parse($("#matches").textContent);
for (const card of DATA.cards) card.matches = embeddedMatches[card.index] ?? [];
state.annotations = JSON.parse($("#annotations").textContent);
state.pageSize = Math.max(DATA.cards.length, 1);
$("#legend").open = true;
restoreUrl();
