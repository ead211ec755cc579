// A candidate's card in the grid, and the chips that it shares with the single view.

const createChip = (className, text, title = "") => createElement("span", { className: `chip ${className}`, title }, text);

function createAnswerChips(answer, answerCount) {
  const isOwn = isOwnAnswer(answer);
  const isAttributed = !isOwn && (answer.author || answer.source || state.author !== null || answerCount > 1);
  const prefix = isAttributed ? `${formatAuthor(answer)}: ` : "";
  const className = isOwn ? "" : "colleague biasing";
  const chips = answer.tags.map((tag) => createChip(`tag ${className}`, tag, prefix + tag));
  if (answer.note) chips.push(createChip(`tag ${className}`, `${prefix}note`, answer.note));
  for (const field of ["joined", "detached"]) {
    if (answer[field]) chips.push(createChip(`tag ${className}`, prefix + field, answer[field]));
  }
  if (answer.label) {
    chips.push(createChip(`label ${className}`, prefix + answer.label));
    chips.at(-1).dataset.label = answer.label;
  }
  return chips;
}

function createChips(card) {
  const { answers, conflicts, is_disputed: isDisputed } = getAnnotation(card.index);
  const chips = card.flags.map((flag) => createChip("flag biasing", flag));
  if (card.row_count > 1) chips.push(createChip("", formatCount(card.row_count, "row"), formatRowNames(card)));
  if (card.novelty > 0) chips.push(createChip("biasing", `novelty ${card.novelty.toFixed(1)}`));
  if (!card.selected && card.complexity !== null) chips.push(createChip("biasing", "not selected"));
  for (const { catalogue, count, rows: [best] } of card.matches) {
    const others = count > 1 ? ` +${formatInteger(count - 1)}` : "";
    chips.push(createChip("match biasing", `${catalogue}: ${best.name}${others}`, formatMatch(best)));
  }
  chips.push(...answers.flatMap((answer) => createAnswerChips(answer, answers.length)));
  if (isDisputed) chips.push(createChip("disputed biasing", "disputed"));
  if (conflicts.length) chips.push(createChip("disputed biasing", "conflict", conflicts.join("\n")));
  if (backend.hasUnsavedEdits(card)) chips.push(createChip("unsaved", "NOT SAVED"));
  return chips;
}

function drawAnnotation(element, card) {
  // Each save calls this for every card on the page, of which one has changed.
  const cacheKey = JSON.stringify([card.index, state.isBlind, state.author, getAnnotation(card.index), backend.hasUnsavedEdits(card)]);
  if (cacheKey === element.cacheKey) return;
  element.cacheKey = cacheKey;
  element.dataset.label = getDisplayedLabel(card.index);
  element.classList.toggle("blind", state.isBlind && !element.dataset.label);
  $(".chips", element).replaceChildren(...createChips(card));
}

function createCardElement(card) {
  const element = cloneTemplate("#card");
  element.classList.toggle("selected", card.selected);
  element.prepend(createPanels(card));
  $(".rank", element).textContent = formatInteger(card.rank);
  $(".name", element).textContent = card.name;
  $(".score", element).textContent = formatScore(card);
  $(".coordinates", element).textContent = formatPosition(card);
  drawAnnotation(element, card);
  return element;
}

onEvent("annotated", () => state.cards.forEach((card, i) => drawAnnotation($("#grid").children[i], card)));
