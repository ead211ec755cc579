// The single view's account of a candidate's novelty: its shape beside that of its nearest ordinary neighbours.

const EXPLANATION_CAPTIONS = ["Its shape", "Ordinary neighbours", "Unexplained"];

let explainedCard = null;

// The offline gallery has no thumbnails of the neighbours, so it names them.
function createOrdinaryNeighbour(neighbour) {
  if (!backend.openCandidate) return createElement("span", { className: "chip" }, neighbour.name);
  const onclick = () => backend.openCandidate(neighbour);
  return createElement("button", { className: "thumbnail", title: neighbour.name, onclick }, createPanels(neighbour, { isUrgent: true }));
}

async function drawExplanation() {
  const card = state.isSingleView ? getCurrentCard() : null;
  if (card === explainedCard) return;
  explainedCard = card;
  $("#explanation").hidden = true;
  const isNeeded = () => explainedCard === card;
  // The main thumbnail reports a failure of the server.
  const explanation = card && (await backend.fetchExplanation(card, isNeeded).catch(() => null));
  if (!explanation || !isNeeded()) return;
  $("#explanation p").textContent = `Novelty ${formatSignificant(explanation.novelty)}, where the typical object has 1. `
    + `Its nearest ordinary neighbours leave ${formatPercent(explanation.unexplained_fraction)} of its shape unexplained.`;
  $("#explanation-figures").replaceChildren(...explanation.urls.map((src, i) => (
    createElement("figure", {}, createElement("img", { src, alt: "" }), createElement("figcaption", {}, EXPLANATION_CAPTIONS[i]))
  )));
  $("#ordinary-neighbours").replaceChildren(...explanation.neighbours.map(createOrdinaryNeighbour));
  $("#explanation").hidden = false;
}

onEvent("navigated", drawExplanation);
