// Progress, purity, completeness and strata of the random sample, updated at each label.

function drawInterval(element, interval) {
  const [value, low, high] = interval ?? [0, 0, 0];
  $("b", element).textContent = interval ? formatPercent(value) : "–";
  $("small", element).textContent = interval ? `90% interval: ${Math.round(100 * low)}–${formatPercent(high)}` : "";
  Object.assign($("i", element).style, { left: formatPercent(low), width: formatPercent(high - low) });
}

function createStratumRow(stratum) {
  const range = `${formatNumber(stratum.min_score)}–${formatNumber(stratum.max_score)}`;
  const counts = [stratum.size, stratum.labelled_count, stratum.complex_count].map(formatInteger);
  const cells = [range, ...counts].map((text) => createElement("td", {}, text));
  return createElement("tr", { className: stratum.is_selected ? "selected" : "" }, ...cells);
}

let latestEstimateRequest = null;
async function drawEstimate() {
  $("#estimate").hidden = !state.isBlind;
  if (!state.isBlind || edits.pending.length) return;
  const request = (latestEstimateRequest = Symbol());
  // The poll reports a failure of the server.
  const estimate = await requestJson("estimate", { author: state.author }).catch(() => null);
  if (!estimate || request !== latestEstimateRequest) return;
  const { used_count: usedCount, required_count: requiredCount } = estimate;
  drawInterval($("#purity"), estimate.purity);
  drawInterval($("#completeness"), estimate.completeness);
  Object.assign($("#estimate progress"), { max: requiredCount || 1, value: usedCount });
  $("#estimate-progress").textContent =
    usedCount < requiredCount ? `${usedCount} of ${requiredCount} labels needed` : `From ${formatCount(usedCount, "label")}`;
  $("#strata tbody").replaceChildren(...estimate.strata.map(createStratumRow));
  $("#next-in-sample").hidden = usedCount >= state.order.length;
  $("#next-in-sample").onclick = () => goToPosition(usedCount, true);
}

$("#strata-unit").textContent = RUN.unit;
const wideScreen = matchMedia("(min-width: 1100px)");
wideScreen.onchange = () => ($("#strata").open = wideScreen.matches);
wideScreen.onchange();
onEvent("navigated", drawEstimate);
onEvent("annotated", drawEstimate);
