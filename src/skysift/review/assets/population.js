// The population map: a grid of thumbnails over the layout. The selected area is the list below it.
//
// The server bins the objects, so the page's work does not depend on their number. The query's `extent` and
// `area` are "left,top,right,bottom" in the layout's unit square.

const WHOLE_LAYOUT = "0,0,1,1";
const MIN_CELL_WIDTH_PX = 56;
const populationMap = { key: null, rowCount: 0, columnCount: 0, anchor: null, focus: null };

const parseBounds = (text) => (text || WHOLE_LAYOUT).split(",").map(Number);

// Returns the bounds of the smallest block of cells that holds cells `first` and `second`.
function getCellBounds(first, second) {
  const { rowCount, columnCount } = populationMap;
  const [left, top, right, bottom] = parseBounds(state.query.extent);
  const columns = [first % columnCount, second % columnCount];
  const rows = [Math.floor(first / columnCount), Math.floor(second / columnCount)];
  const toX = (column) => left + ((right - left) * column) / columnCount;
  const toY = (row) => top + ((bottom - top) * row) / rowCount;
  return [toX(Math.min(...columns)), toY(Math.min(...rows)), toX(Math.max(...columns) + 1), toY(Math.max(...rows) + 1)];
}

function drawSelection(bounds) {
  [...$("#population-grid").children].forEach((element, number) => {
    const [left, top, right, bottom] = getCellBounds(number, number);
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    element.ariaPressed = Boolean(bounds) && x > bounds[0] && y > bounds[1] && x < bounds[2] && y < bounds[3];
  });
  $("#population-grid").classList.toggle("has-selection", Boolean(bounds));
}

function createCellElement(cell, number) {
  const element = createElement("button", { type: "button", className: "thumbnail", title: "No objects" });
  element.dataset.number = number;
  if (!cell) return element;
  element.title = `${formatCount(cell.count, "object")}, such as ${cell.card.name}`;
  element.append(createPanels(cell.card), createElement("span", { className: "count" }, formatInteger(cell.count)));
  if (state.query.colour === "label") element.dataset.label = getDisplayedLabel(cell.card.index);
  else element.style.setProperty("--label-colour", RUN.palettes.map[Math.round(cell.quantile * (RUN.palettes.map.length - 1))]);
  return element;
}

async function drawPopulationMap() {
  $("#population").hidden = getListName() !== "population";
  if ($("#population").hidden || state.isSingleView) return void (populationMap.key = null);
  const { extent = "", area = "", colour = "" } = state.query;
  $("#zoom-to-area").disabled = !area;
  $("#whole-population").disabled = !area && !extent;
  $("#population-scale").hidden = colour === "label";
  const columnCount = Math.floor($("#population").clientWidth / MIN_CELL_WIDTH_PX);
  const key = JSON.stringify([extent, colour, columnCount, colour === "label" && state.annotations]);
  if (key !== populationMap.key) {
    populationMap.key = key;
    const response = await requestJson("population", { extent, colour, column_count: columnCount, author: state.author });
    if (key !== populationMap.key) return;
    Object.assign(populationMap, { rowCount: response.row_count, columnCount: response.column_count });
    const elements = Array.from({ length: response.row_count * response.column_count }, (_, number) => createCellElement(response.cells[number], number));
    $("#population-grid").style.setProperty("--column-count", response.column_count);
    $("#population-grid").replaceChildren(...elements);
  }
  drawSelection(state.query.area && parseBounds(state.query.area));
}

// A touch pointer is captured by its first cell, so the event's target would not follow a drag.
const getCellNumber = ({ clientX, clientY }) => Number(document.elementFromPoint(clientX, clientY)?.closest("#population-grid > button")?.dataset.number);
const selectCells = (first, second) => openList({ ...state.query, area: String(getCellBounds(first, second)) });

$("#population-grid").onpointerdown = (event) => {
  if (event.button === 0 && getCellNumber(event) >= 0) populationMap.anchor = populationMap.focus = getCellNumber(event);
};
$("#population-grid").onpointermove = (event) => {
  if (populationMap.anchor === null || !(getCellNumber(event) >= 0)) return;
  populationMap.focus = getCellNumber(event);
  drawSelection(getCellBounds(populationMap.anchor, populationMap.focus));
};
for (const name of ["pointerup", "pointercancel"]) {
  addEventListener(name, () => {
    if (populationMap.anchor !== null) selectCells(populationMap.anchor, populationMap.focus);
    populationMap.anchor = null;
  });
}
// A click with no `detail` comes from the keyboard.
$("#population-grid").onclick = ({ detail, target }) => detail || selectCells(Number(target.dataset.number), Number(target.dataset.number));
$("#zoom-to-area").onclick = () => openList({ ...state.query, extent: state.query.area, area: "" });
$("#whole-population").onclick = () => openList({ ...state.query, extent: "", area: "" });

onEvent("navigated", drawPopulationMap);
onEvent("annotated", drawPopulationMap);
addEventListener("resize", drawPopulationMap);
bindKeys("The map of the population", { P: () => selectList("population") });
