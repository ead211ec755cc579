// The single view's context: the candidate's location in its mosaic, and its look-alikes.

// A user who is moving quickly through the list needs neither, so requests wait this long.
const CONTEXT_DELAY_MS = 200;

const context = { card: null, timer: null, isIncomplete: false };

async function drawLocation(card, isNeeded) {
  const location = await enqueueRequest(`location/${card.index}`, {}, { isNeeded });
  if (!isNeeded()) return;
  $("#location img").src = location.url;
  $("#location figcaption").textContent = `Location in ${card.file}`;
  Object.assign($("#location i").style, { left: `${100 * location.left}%`, top: `${100 * location.top}%` });
  $("#location").hidden = $("#location i").hidden = false;
}

const openNeighbourList = (card, candidateName, isSingleView) => openList({ list: "alike", like: card.name }, { candidateName, isSingleView });

async function drawNeighbours(card, isNeeded) {
  const response = await enqueueRequest(`neighbours/${card.index}`, {}, { isNeeded, isUrgent: true });
  if (!isNeeded()) return;
  const buttons = response.cards.map((neighbour) => {
    const onclick = () => openNeighbourList(card, neighbour.name, true);
    const button = createElement("button", { title: neighbour.name, onclick }, createPanels(neighbour, { isUrgent: true }));
    button.dataset.label = getDisplayedLabel(neighbour.index);
    return button;
  });
  $("#neighbours > div").replaceChildren(...buttons);
}

function loadContext() {
  const { card } = context;
  const isNeeded = () => context.card === card;
  // The main thumbnail reports an unreadable image. A request that missed the server is repeated.
  const handleError = (error) => (context.isIncomplete ||= !error.status || error.status === HTTP.forbidden);
  context.isIncomplete = false;
  drawNeighbours(card, isNeeded).catch(handleError);
  if (!SERVER.has_mosaics || card.x === null) $("#location").hidden = true;
  else if ($("#location i").hidden) {
    drawLocation(card, isNeeded).catch((error) => {
      $("#location").hidden = true;
      handleError(error);
    });
  }
}

function drawContext() {
  const card = state.isSingleView ? getCurrentCard() : null;
  if (card === context.card) return;
  clearTimeout(context.timer);
  Object.assign(context, { card, isIncomplete: false, timer: card && setTimeout(loadContext, CONTEXT_DELAY_MS) });
  $("#neighbours > div").replaceChildren();
  $("#location i").hidden = true;
}

const listNeighbours = () => getCurrentCard() && openNeighbourList(getCurrentCard(), "", false);

backend.openCandidate = (card) => openNeighbourList(card, card.name, true);
backend.fetchExplanation = async (card, isNeeded) => {
  await new Promise((resolve) => setTimeout(resolve, CONTEXT_DELAY_MS));
  return (await enqueueRequest(`explanation/${card.index}`, {}, { isNeeded }))?.explanation;
};

$("#list-neighbours").onclick = listNeighbours;
onEvent("navigated", drawContext);
onEvent("polled", () => context.card && context.isIncomplete && loadContext());
bindKeys("List this candidate's look-alikes", { L: listNeighbours });
