// The label keys and buttons. They apply only to a candidate that the user has had time to see.

// The card that was labelled last, and why the page did not advance from it, if it did not.
let lastLabelled = null;

const isCurrentCandidateSeen = () => !state.isLoading && $(state.isSingleView ? "#stage .seen" : ".card.current .seen") !== null;

function unblockLabelling() {
  lastLabelled = null;
  showNotice("");
}

function blockLabelling(reason) {
  if (!lastLabelled) return;
  lastLabelled.blockMessage = `Cannot move on: ${reason} To change the label of ${lastLabelled.card.name}, clear it first.`;
  showNotice(lastLabelled.blockMessage);
}

async function setLabel(label) {
  const card = getCurrentCard();
  if (!card) return;
  // The user expects the next candidate, so this label is not meant for the displayed one.
  if (label && lastLabelled?.card === card && lastLabelled.blockMessage) return showNotice(lastLabelled.blockMessage);
  if (!isCurrentCandidateSeen()) {
    scrollToCurrentCandidate();
    return showNotice("Not labelled: the candidate was not on screen yet.");
  }
  unblockLabelling();
  applyEdit(card, "label", getFieldValue(card, "label"), label);
  if (!label) return;
  lastLabelled = { card, position: state.position };
  if (state.position === state.order.length - 1) blockLabelling("this is the end of the list.");
  else await moveBy(1).catch(() => blockLabelling("the next page did not load."));
}

function createLabelButton(text, key, label) {
  // The second click of a double click would land on the next candidate.
  const onclick = (event) => event.detail <= 1 && setLabel(label);
  const button = createElement("button", { onclick }, `${text} `, createElement("kbd", {}, key));
  if (label) button.dataset.label = label;
  return button;
}

function drawLabelButtons() {
  if (!state.isSingleView) return;
  const { label } = getOwnAnswer(getCurrentCard().index);
  for (const button of $$("#label-buttons [data-label]")) button.ariaPressed = button.dataset.label === label;
}

SERVER.labels.forEach((label, i) => {
  const key = label[0].toUpperCase();
  $("#label-buttons").append(createLabelButton(label, key, label));
  bindKeys(`Label as ${label} and move on`, { [key]: () => setLabel(label), [i + 1]: () => setLabel(label) });
});
$("#label-buttons").append(createLabelButton("clear", "X", ""));
bindKeys("Clear the label", { X: () => setLabel("") });

onEvent("annotated", drawLabelButtons);
onEvent("navigated", () => {
  drawLabelButtons();
  if (lastLabelled?.blockMessage && lastLabelled.card !== getCurrentCard()) unblockLabelling();
});
