// Joining a neighbour and detaching a component. Each is an edit of a list of positions, so undo applies.

const DECISION_VERBS = { joined: ["Join", "Joined"], detached: ["Detach", "Detached"] };

const decisionPanel = { card: null, requestKey: "", data: null };

const getPositions = (card, field) => getFieldValue(card, field).split(";").map((text) => text.trim()).filter(Boolean);

function togglePosition(card, field, position) {
  const positions = getPositions(card, field);
  const after = positions.includes(position) ? positions.filter((other) => other !== position) : [...positions, position];
  applyEdit(card, field, getFieldValue(card, field), after.join("; "));
}

// Neighbours are marked A, B, …, and components 1, 2, ….
const formatMarker = (field, index) => (field === "joined" ? String.fromCharCode(65 + index) : String(index + 1));

function createChoiceButton(card, field, choice, index) {
  const isChosen = getPositions(card, field).includes(choice.position);
  const subject = field === "detached" && choice.flux !== null ? `${formatSignificant(1000 * choice.flux)} mJy` : "";
  const text = `${DECISION_VERBS[field][Number(isChosen)]} ${formatMarker(field, index)}`;
  // The second click of a double click would undo the first.
  const onclick = (event) => event.detail < 2 && togglePosition(card, field, choice.position);
  const properties = { className: field, ariaPressed: String(isChosen), onclick };
  return createElement("button", properties, text, " ", createElement("small", {}, field === "joined" || !choice.point ? choice.name : subject));
}

function createMarker(field, { point }, index) {
  if (!point?.every((percentage) => percentage >= 0 && percentage <= 100)) return "";
  const marker = createElement("i", { className: field }, formatMarker(field, index));
  Object.assign(marker.style, { left: `${point[0]}%`, top: `${point[1]}%` });
  return marker;
}

function drawDecisionPanel() {
  const { card, data } = decisionPanel;
  $("#decision-content").hidden = !data;
  if (!data) return;
  const mapChoices = (create) => Object.keys(DECISION_VERBS).flatMap((field) => data.choices[field].map((choice, i) => create(field, choice, i)));
  $("#decisions img").src = data.picture.url;
  $("#decisions path").setAttribute("d", data.picture.outline);
  $("#decision-markers").replaceChildren(...mapChoices(createMarker));
  $("#decision-choices").replaceChildren(...mapChoices((...choice) => createChoiceButton(card, ...choice)));
  const { result } = data;
  const measurements = result && [result.flux !== null && formatFlux(result), formatSize(result), formatCount(result.component_count, "component")];
  $("#decision-status").textContent = [
    result && `Exported as ${measurements.filter(Boolean).join(", ")} (${data.description}).`,
    ...data.problems.map((problem) => `Not applied: ${problem}.`),
  ].filter(Boolean).join("\n");
}

// A decision on a neighbour, or by a colleague, also changes this candidate's object.
async function loadDecisionPanel() {
  const card = state.isSingleView && $("#decisions").open ? getCurrentCard() : null;
  const saved = card && Object.entries(state.annotations).flatMap(([index, { answers }]) => (
    answers.filter((answer) => answer.joined || answer.detached).map((answer) => [index, answer.author, answer.joined, answer.detached])
  ));
  const requestKey = JSON.stringify([card?.index, state.author, saved]);
  if (requestKey === decisionPanel.requestKey) return;
  if (card !== decisionPanel.card) {
    Object.assign(decisionPanel, { card, data: null });
    $("#decision-status").textContent = "";
    drawDecisionPanel();
  }
  decisionPanel.requestKey = requestKey;
  if (!card) return;
  const isNeeded = () => decisionPanel.requestKey === requestKey;
  try {
    const response = await enqueueRequest(`decisions/${card.index}`, { author: state.author }, { isNeeded, isUrgent: true });
    if (!isNeeded()) return;
    decisionPanel.data = response.decisions;
    if (!response.decisions) $("#decision-status").textContent = "This candidate has no stored object.";
    drawDecisionPanel();
  } catch (error) {
    if (isNeeded()) $("#decision-status").textContent = `${error.message} Close and open this section to retry.`;
  }
}

$("#decisions").ontoggle = loadDecisionPanel;
onEvent("navigated", loadDecisionPanel);
onEvent("annotated", loadDecisionPanel);
