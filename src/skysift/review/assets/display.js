// Thumbnails from the server, with their stretch, overlay, zoom and pan.

const MAX_CACHED_THUMBNAILS = 300;
const thumbnailCache = new Map();
// Which of the overlays that cover each candidate is shown, from 1. Zero shows the radio image.
let overlayNumber = 0;

const getStretch = () => (SERVER.stretches.includes(state.display.stretch) ? state.display.stretch : SERVER.stretches[0]);
const getZoom = () => (SERVER.zooms.includes(Number(state.display.zoom)) ? Number(state.display.zoom) : 1);

// `pan` is the view's offset to the right and downwards, in widths of the unzoomed view.
backend.fetchThumbnails = async (card, { pan = { x: 0, y: 0 }, ...options }) => {
  const query = { stretch: getStretch(), zoom: getZoom(), overlay: overlayNumber, pan_x: pan.x, pan_y: pan.y };
  const cacheKey = JSON.stringify([card.index, query]);
  const thumbnails = thumbnailCache.get(cacheKey) ?? (await enqueueRequest(`thumbnails/${card.index}`, query, options));
  if (thumbnails && !thumbnails.error) thumbnailCache.set(cacheKey, thumbnails);
  if (thumbnailCache.size > MAX_CACHED_THUMBNAILS) thumbnailCache.delete(thumbnailCache.keys().next().value);
  return thumbnails;
};

function drawDisplayControls() {
  $("#cycle-overlay").setAttribute("aria-pressed", overlayNumber > 0);
  $("#stretch").value = getStretch();
  $("#zoom").textContent = getZoom() < 1 ? `1/${1 / getZoom()}×` : `${getZoom()}×`;
  $("#stage").classList.toggle("zoomed", getZoom() > 1);
}

function reloadStage() {
  const panels = $("#stage .panels");
  if (state.isSingleView) loadPanels(panels, getCurrentCard(), { isUrgent: true, pan: panels.pan });
}

function setDisplay(changes) {
  Object.assign(state.display, changes);
  drawDisplayControls();
  state.cards.forEach((card, i) => loadPanels($(".panels", $("#grid").children[i]), card));
  reloadStage();
  saveUrl();
}

const multiplyZoom = (factor) => SERVER.zooms.includes(getZoom() * factor) && setDisplay({ zoom: getZoom() * factor });
const cycleStretch = () => setDisplay({ stretch: SERVER.stretches[(SERVER.stretches.indexOf(getStretch()) + 1) % SERVER.stretches.length] });

// The cycle ends when no displayed candidate is known to have a further overlay.
function cycleOverlay() {
  const counts = $$(state.isSingleView ? "#stage .panels" : "#grid .panels").map((panels) => panels.overlayCount ?? 0);
  overlayNumber = overlayNumber < Math.max(1, ...counts) ? overlayNumber + 1 : 0;
  setDisplay({});
}

function resetZoomAndPan() {
  delete $("#stage .panels")?.pan;
  setDisplay({ zoom: undefined });
}

// During a drag the images follow the pointer. At its end the server renders the new view.
$("#stage").onpointerdown = (start) => {
  const figure = start.target.closest("figure");
  if (!figure || start.button !== 0) return;
  const panels = figure.parentElement;
  const translateImages = (x, y) => {
    for (const image of $$("img", panels)) image.style.translate = `${x}px ${y}px`;
    // A path's unit is a hundredth of the figure's width.
    for (const path of $$("path", panels)) path.style.translate = `${(100 * x) / figure.clientWidth}px ${(100 * y) / figure.clientWidth}px`;
  };
  figure.setPointerCapture(start.pointerId);
  figure.onpointermove = (event) => translateImages(event.clientX - start.clientX, event.clientY - start.clientY);
  figure.onpointercancel = () => translateImages(0, 0);
  figure.onlostpointercapture = () => (figure.onpointermove = figure.onpointerup = null);
  figure.onpointerup = (end) => {
    const { x, y } = panels.pan ?? { x: 0, y: 0 };
    const toPan = (origin, pixels) => Math.max(-SERVER.max_pan, Math.min(origin - pixels / figure.clientWidth / getZoom(), SERVER.max_pan));
    panels.pan = { x: toPan(x, end.clientX - start.clientX), y: toPan(y, end.clientY - start.clientY) };
    reloadStage();
  };
};

setOptions($("#stretch"), toOptions(SERVER.stretches));
$("#stretch").onchange = (event) => setDisplay({ stretch: event.target.value });
$("#zoom-in").onclick = () => multiplyZoom(2);
$("#zoom-out").onclick = () => multiplyZoom(0.5);
$("#zoom").onclick = resetZoomAndPan;
onEvent("navigated", drawDisplayControls);

bindKeys("Next stretch", { T: cycleStretch });
bindKeys("Zoom in, zoom out, reset zoom and pan", { "+": () => multiplyZoom(2), "-": () => multiplyZoom(0.5), 0: resetZoomAndPan });
keyActions.set("=", keyActions.get("+"));

if (SERVER.has_overlays) {
  Object.assign($("#cycle-overlay"), { hidden: false, onclick: cycleOverlay });
  bindKeys("Radio contours on the next overlay, then the radio image again", { V: cycleOverlay });
}
