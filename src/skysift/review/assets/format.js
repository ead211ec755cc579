// Formatting of numbers, positions and names.

const formatInteger = (value) => value.toLocaleString("en-GB");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatNumber = (value) => (Math.abs(value) >= 100 ? formatInteger(Math.round(value)) : value.toFixed(1));
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const formatAuthor = ({ author, source }) => source || author || "unnamed";

function formatSignificant(value) {
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e5);
  return isExtreme ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

// Rounds before splitting, so that 59.99 seconds carries into the minutes.
function formatSexagesimal(value, decimals, modulus = Infinity) {
  const ticksPerSecond = 10 ** decimals;
  const ticks = Math.round(Math.abs(value) * 3600 * ticksPerSecond);
  const totalSeconds = Math.floor(ticks / ticksPerSecond);
  const padField = (field) => String(field).padStart(2, "0");
  const seconds = ((ticks % (60 * ticksPerSecond)) / ticksPerSecond).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${padField(Math.floor(totalSeconds / 3600) % modulus)}:${padField(Math.floor(totalSeconds / 60) % 60)}:${seconds}`;
}

const formatPixel = (card) => (card.x === null ? "none" : `x ${card.x.toFixed(1)}, y ${card.y.toFixed(1)}`);
const formatScore = (card) => (card.complexity === null ? "not scored" : `${formatNumber(card.complexity)} ${RUN.unit}`);

const formatMatch = ({ name, separation, chance }) => `${name}, ${formatNumber(separation)}″, chance ${chance < 0.001 ? "< 0.001" : chance.toFixed(3)}`;

const formatTruncatedList = (lines, count) => [...lines, ...(count > lines.length ? [`and ${formatInteger(count - lines.length)} more`] : [])].join("\n");
const formatMatches = ({ count, rows }) => formatTruncatedList(rows.map(formatMatch), count);
const formatRowNames = (card) => formatTruncatedList(card.row_names, card.row_count);

function formatPosition(card) {
  if (card.ra === null) return card.x === null ? "no position" : formatPixel(card);
  return `${formatSexagesimal(card.ra / 15, 1, 24)} ${card.dec < 0 ? "−" : "+"}${formatSexagesimal(card.dec, 0)}`;
}

// The error has two significant digits, and the flux is rounded to the same decimal place.
function formatFlux({ flux, flux_error: error }) {
  const [scale, unit] = Math.abs(flux) >= 1 ? [1, "Jy"] : Math.abs(flux) >= 1e-3 ? [1e3, "mJy"] : [1e6, "µJy"];
  if (!(error > 0)) return `${formatSignificant(flux * scale)} ${unit}`;
  const exponent = Number((error * scale).toExponential(1).split("e")[1]) - 1;
  const formatRounded = (value) => (Math.round((value * scale) / 10 ** exponent) * 10 ** exponent).toFixed(Math.min(Math.max(-exponent, 0), 100));
  return `${formatRounded(flux)} ± ${formatRounded(error)} ${unit}`;
}

function formatSize({ size, size_arcsec: arcsec }) {
  if (size === null) return "unknown";
  if (size === 0) return "unresolved";
  const pixels = `${formatNumber(size)} px`;
  if (arcsec === null) return pixels;
  const [divisor, symbol] = arcsec >= 7200 ? [3600, "°"] : arcsec >= 120 ? [60, "′"] : [1, "″"];
  return `${arcsec < 1 ? arcsec.toPrecision(2) : formatNumber(arcsec / divisor)}${symbol} (${pixels})`;
}
