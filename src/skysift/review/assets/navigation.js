// Moving between lists, pages and candidates, and drawing the grid.
//
// `state` changes only when the new cards have arrived, and only the latest navigation completes.
// Within a page, navigation is synchronous, so the next key event already finds its result.

let latestNavigation = null;

// Cancels the pending navigation. The result is false if a later one has cancelled this one.
async function runNavigation(fetchChanges) {
  const navigation = (latestNavigation = Symbol());
  setLoading(true);
  try {
    const changes = await fetchChanges();
    if (navigation !== latestNavigation) return false;
    applyNavigation(changes);
    return true;
  } catch (error) {
    if (navigation !== latestNavigation) return false;
    applyNavigation({});
    throw error;
  }
}

function setLoading(isLoading) {
  state.isLoading = isLoading;
  document.body.classList.toggle("loading", isLoading);
}

function applyNavigation(changes) {
  latestNavigation = null;
  setLoading(false);
  Object.assign(state, changes);
  state.isSingleView &&= state.cards.length > 0;
  state.isBlind = state.query.list === "sample";
  if (changes.cards) drawGrid();
  drawCurrentCandidate();
  emitEvent("navigated");
}

async function fetchPage(order, position) {
  const pageStart = position - (position % state.pageSize);
  return { order, position, pageStart, cards: await backend.fetchCards(order.slice(pageStart, pageStart + state.pageSize)) };
}

function openList(query, { candidateName = "", isSingleView = state.isSingleView } = {}) {
  return runNavigation(async () => {
    const { order, position, ...details } = await backend.fetchList(query, candidateName);
    return { ...(await fetchPage(order, position)), query, details, isSingleView };
  });
}

async function goToPosition(requestedPosition, isSingleView = state.isSingleView) {
  const position = Math.max(0, Math.min(requestedPosition, state.order.length - 1));
  const isOnPage = position >= state.pageStart && position < state.pageStart + state.pageSize;
  if (isOnPage) applyNavigation({ position, isSingleView });
  else await runNavigation(async () => ({ ...(await fetchPage(state.order, position)), isSingleView }));
}

function drawGrid() {
  const elements = state.cards.map(createCardElement);
  elements.forEach((element, i) => (element.onclick = () => goToPosition(state.pageStart + i, true)));
  $("#grid").replaceChildren(...elements);
  $("#description").textContent = RUN.total ? state.details.description : "Nothing was found.";
  const pageCount = Math.ceil(state.order.length / state.pageSize);
  $("#pager").hidden = pageCount < 2;
  $("#page-count").textContent = formatInteger(pageCount);
  Object.assign($("#page"), { value: getPageNumber(), max: pageCount });
  $("#previous-page").disabled = getPageNumber() === 1;
  $("#next-page").disabled = getPageNumber() === pageCount;
}

function drawCurrentCandidate() {
  document.body.classList.toggle("sampling", state.isBlind);
  $("#browse").hidden = state.isSingleView;
  $("#single").hidden = !state.isSingleView;
  $(".card.current")?.classList.remove("current");
  $("#grid").children[state.position - state.pageStart]?.classList.add("current");
  scrollToCurrentCandidate();
}

function scrollToCurrentCandidate() {
  if (state.isSingleView || state.position === state.pageStart) scrollTo(0, 0);
  if (!state.isSingleView) $(".card.current")?.scrollIntoView({ block: "nearest" });
}

const getPageNumber = () => state.pageStart / state.pageSize + 1;
const setSingleView = (isSingleView) => goToPosition(state.position, isSingleView);
const moveBy = (offset) => goToPosition(state.position + offset);
const goToPage = (pageNumber) => goToPosition((pageNumber - 1) * state.pageSize);
const moveByPages = (offset) => goToPage(getPageNumber() + offset);

function moveByRows(offset) {
  const columnCount = getComputedStyle($("#grid")).gridTemplateColumns.split(" ").length;
  return moveBy(state.isSingleView ? offset : offset * columnCount);
}

function toggleMap() {
  $("#toggle-map").ariaPressed = !document.body.classList.toggle("no-map");
}

$("#summary").textContent = `${formatCount(RUN.card_count, "candidate")}${RUN.card_count < RUN.total ? ` in ${formatCount(RUN.total, "row")}` : ""} · ${formatInteger(RUN.selected)} selected · ${RUN.measure} measure`;
$("#page").onchange = (event) => goToPage(Math.round(event.target.valueAsNumber) || 1);
$("#previous-page").onclick = () => moveByPages(-1);
$("#next-page").onclick = () => moveByPages(1);
$("#toggle-map").onclick = toggleMap;
for (const element of $$("[data-unit]")) element.hidden = element.dataset.unit !== RUN.unit;
// A map of bytes has one value for a whole frame, which says little about one candidate.
if (RUN.unit !== "bits") toggleMap();
