// The single view: one candidate with its measurements, links and every author's answer.

function createSkyLinks({ ra, dec, size_arcsec: sizeArcsec }) {
  if (ra === null) return [];
  const position = `${ra.toFixed(6)} ${dec < 0 ? "" : "+"}${dec.toFixed(6)}`;
  const radiusArcmin = Math.min(Math.max((sizeArcsec ?? 0) / 120, 0.5), 30);
  const radius = radiusArcmin.toFixed(2);
  const services = {
    SIMBAD: ["https://simbad.cds.unistra.fr/simbad/sim-coo", { Coord: position, Radius: radius, "Radius.unit": "arcmin" }],
    NED: ["https://ned.ipac.caltech.edu/conesearch", {
      search_type: "Near Position Search", in_csys: "Equatorial", in_equinox: "J2000",
      coordinates: `${position.replace(" ", "d ")}d`, radius,
    }],
    Aladin: ["https://aladin.cds.unistra.fr/AladinLite/", { target: position, fov: (radiusArcmin / 10).toFixed(3) }],
  };
  return Object.entries(services).map(([name, [url, query]]) => {
    const href = `${url}?${String(new URLSearchParams(query)).replaceAll("+", "%20")}`;
    return createElement("a", { href, target: "_blank", rel: "noreferrer" }, name);
  });
}

function createPropertyRows(card) {
  const hasSkyPosition = card.ra !== null;
  const properties = {
    Rank: `${formatInteger(card.rank)} of ${formatInteger(RUN.total)}`,
    Score: formatScore(card),
    SNR: card.snr !== null && formatNumber(card.snr),
    Flux: card.flux !== null && formatFlux(card),
    Size: formatSize(card),
    Angle: card.position_angle !== null && `${Math.round(card.position_angle)}° east of north`,
    Components: card.component_count > 0 && formatInteger(card.component_count),
    ICRS: hasSkyPosition && formatPosition(card),
    Degrees: hasSkyPosition && `${card.ra.toFixed(5)}, ${card.dec.toFixed(5)}`,
    Pixel: formatPixel(card),
    Image: card.file,
    ...Object.fromEntries(card.matches.map((matches) => [`⊕ ${matches.catalogue}`, formatMatches(matches)])),
    Rows: card.row_count > 1 && formatRowNames(card),
  };
  return Object.entries(properties).filter(([, text]) => text).flatMap(([name, text]) => [
    createElement("dt", {}, name),
    createElement("dd", { className: ["Rank", "Score"].includes(name) ? "biasing" : "" }, text),
  ]);
}

function drawAnswers() {
  if (!state.isSingleView) return;
  const card = getCurrentCard();
  drawAnnotation($("#single"), card);
  const { answers, conflicts, label } = getAnnotation(card.index);
  const rows = answers.filter((answer) => !isOwnAnswer(answer)).map((answer) => {
    const summary = [answer.label, ...answer.tags, answer.joined && "joined", answer.detached && "detached"].filter(Boolean).join(" · ");
    return [formatAuthor(answer), [summary, answer.note].filter(Boolean).join("\n")];
  });
  if (answers.filter((answer) => answer.label).length > 1) rows.push(["Consensus", label || "none: the vote is tied"]);
  rows.push(...conflicts.map((conflict) => ["Conflict", conflict]));
  // Redrawing unchanged text would clear a selection that the user is copying.
  if ($("#answers").textContent === rows.flat().join("")) return;
  $("#answers").replaceChildren(...rows.flatMap(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]));
}

let singleViewCard = null;
function drawSingleView() {
  const card = state.isSingleView ? getCurrentCard() : null;
  if (card && card !== singleViewCard) {
    $("#properties").replaceChildren(...createPropertyRows(card));
    $("#name").textContent = card.name;
    $("#links").replaceChildren(...createSkyLinks(card));
    $("#stage").replaceChildren(createPanels(card, { isUrgent: true }));
    $("#position").textContent = `${formatInteger(state.position + 1)} / ${formatInteger(state.order.length)}`;
    $("#previous").disabled = state.position === 0;
    $("#next").disabled = state.position === state.order.length - 1;
  }
  singleViewCard = card;
  drawAnswers();
}

$("#close").onclick = () => setSingleView(false);
$("#previous").onclick = () => moveBy(-1);
$("#next").onclick = () => moveBy(1);
onEvent("navigated", drawSingleView);
onEvent("annotated", drawAnswers);
