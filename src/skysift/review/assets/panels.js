// A candidate's pair of thumbnails: the sky and the score map.

// Panels get the class "seen" once they have been loaded and in the viewport for this long,
// which is less than a human reaction time. Only such candidates can be labelled.
const MIN_VISIBLE_MS = 150;
const MIN_VISIBLE_FRACTION = 0.3;

const visibilityObserver = new IntersectionObserver((entries) => {
  for (const { target, intersectionRatio } of entries) {
    target.isInViewport = intersectionRatio >= MIN_VISIBLE_FRACTION;
    updateSeenClass(target);
  }
}, { threshold: MIN_VISIBLE_FRACTION });

function updateSeenClass(panels) {
  clearTimeout(panels.seenTimer);
  if (panels.isInViewport && panels.isLoaded) panels.seenTimer = setTimeout(() => panels.classList.add("seen"), MIN_VISIBLE_MS);
  else panels.classList.remove("seen");
}

function createPanels(card, options = {}) {
  const panels = cloneTemplate("#panels");
  visibilityObserver.observe(panels);
  loadPanels(panels, card, options);
  return panels;
}

// The previous thumbnails stay until the new ones arrive. `options` are those of `backend.fetchThumbnails`.
async function loadPanels(panels, card, options = {}) {
  const request = (panels.latestRequest = Symbol());
  const isNeeded = () => panels.isConnected && panels.latestRequest === request;
  const isVisible = () => options.isUrgent || panels.isInViewport;
  try {
    const thumbnails = await backend.fetchThumbnails(card, { ...options, isNeeded, isVisible });
    if (!thumbnails || !isNeeded()) return;
    drawPanels(panels, card, thumbnails);
    panels.isLoaded = true;
    updateSeenClass(panels);
  } catch {
    if (!isNeeded()) return;
    $(".sky figcaption", panels).textContent = "Waiting for the server…";
    document.addEventListener("polled", () => isNeeded() && loadPanels(panels, card, options), { once: true });
  }
}

function drawPanels(panels, card, { sky, map, overlay, outline, bar, beam, error }) {
  $(".map", panels).hidden = !map && !error;
  $(".sky figcaption", panels).textContent = error ? `No picture: ${error}` : (overlay?.caption ?? "");
  panels.overlayCount = overlay?.count;
  for (const image of $$("img, path", panels)) image.style.translate = "";
  if (error) return;
  drawFigure($(".sky", panels), overlay?.figure ?? sky, card.name);
  $(".sky", panels).classList.toggle("has-overlay", Boolean(overlay?.figure));
  $(".contours", panels).setAttribute("d", overlay?.contours ?? "");
  for (const path of $$(".outline", panels)) path.setAttribute("d", outline);
  if (map) drawFigure($(".map", panels), map, `Map of ${RUN.unit} of ${card.name}`);
  $(".map figcaption", panels).textContent = RUN.unit;
  $(".bar", panels).textContent = bar.text;
  $(".bar", panels).style.width = `${100 * bar.fraction}%`;
  if (beam) {
    const [major, minor, angle] = beam;
    const inset = 5 + 50 * major;
    const attributes = { rx: 50 * major, ry: 50 * minor, transform: `translate(${inset} ${100 - inset}) rotate(${angle})` };
    for (const [name, value] of Object.entries(attributes)) $(".beam", panels).setAttribute(name, value);
  }
}

// `ticks` are the values at the start, middle and end of the colour bar.
function drawFigure(figure, { url, ticks, unit }, description) {
  Object.assign($("img", figure), { src: url, alt: description });
  const texts = ticks.map((value, i) => `${formatSignificant(value)} ${i === ticks.length - 1 ? unit : ""}`.trim());
  $(".colourbar", figure).replaceChildren(...texts.map((text) => createElement("span", {}, text)));
}

for (const [name, colours] of Object.entries(RUN.palettes)) {
  document.documentElement.style.setProperty(`--${name}-gradient`, `linear-gradient(to right, ${colours})`);
}
