// The tabs, filters and sort order that choose the list.

const controls = $("#controls").elements;
const FILTER_NAMES = ["target", "colour", "sort", "cut", "label", "flag", "match", "text"];
const STATUS_OPTIONS = [
  ["", "any"], ["unlabelled", "unlabelled"], ["labelled", "labelled"],
  ["mine", "labelled by me"], ["not-mine", "not labelled by me"], ["disputed", "disputed"],
];

// The ranked list as it was last displayed, to return to.
let lastRankedList = { query: {}, candidateName: "" };

const getListName = () => state.query.list || "ranked";
const getAllAnswers = () => Object.values(state.annotations).flatMap(({ answers }) => answers);
// With no positive label at all, "interesting" starts from novelty.
const hasLabel = (expected) => getAllAnswers().some(({ label }) => label === expected);
const getDefaultTarget = () => (hasLabel("complex") && !hasLabel("interesting") ? "complex" : "interesting");

backend.fetchCards = (indices) => requestJson("cards", { indices });
backend.fetchList = async (query, candidateName) => {
  // A re-rank or a filter must include the label given a moment ago.
  while (edits.pending.length && !alerts.save) await new Promise((resolve) => setTimeout(resolve, 10));
  if (query.list === "learned") query.target ||= getDefaultTarget();
  return requestJson("list", { ...query, candidate: candidateName, author: state.author });
};

function drawControls() {
  // The options always include the list's own filter, even a tag that has since been removed.
  const tags = getAllAnswers().flatMap((answer) => answer.tags.map((tag) => `tag:${tag}`));
  const activeTags = [state.query.label, state.query.target].filter((value) => value?.startsWith("tag:"));
  const tagOptions = [...new Set([...tags, ...activeTags])].sort().map((value) => [value, value.replace(":", ": ")]);
  setOptions(controls.target, [...toOptions(SERVER.labels), ...tagOptions]);
  setOptions(controls.label, [...STATUS_OPTIONS, ...toOptions(SERVER.labels), ...tagOptions]);
  for (const name of FILTER_NAMES) {
    const value = state.query[name] ?? "";
    if (controls[name].value !== value) controls[name].value = value;
  }
  for (const tab of $$("[data-list]")) tab.ariaPressed = tab.dataset.list === getListName();
  for (const control of $$("[data-for]")) control.hidden = !control.dataset.for.includes(getListName());
}

// Filters belong to one list, and are not carried over to another.
function selectList(list) {
  if (list === getListName()) return openList(state.query);
  return list === "ranked" ? openList(lastRankedList.query, lastRankedList) : openList({ list });
}

function applyFilters() {
  // The other lists have no text filter, so a search there opens the ranked list.
  if (controls.text.value && !["ranked", "unusual", "learned"].includes(getListName())) return openList({ text: controls.text.value });
  const visibleNames = FILTER_NAMES.filter((name) => !controls[name].closest("[data-for]")?.hidden);
  return openList({ ...state.query, ...Object.fromEntries(visibleNames.map((name) => [name, controls[name].value])) });
}

function focusSearch() {
  setSingleView(false);
  controls.text.focus();
}

setOptions(controls.flag, [["", "any"], ...toOptions(["none", ...SERVER.flags])]);
setOptions(controls.match, [
  ["", "any"], ["matched", "matched"], ["unmatched", "unmatched"],
  ...(SERVER.catalogues.length > 1 ? SERVER.catalogues : []).flatMap((name) => [
    [`matched:${name}`, `in ${name}`], [`unmatched:${name}`, `not in ${name}`],
  ]),
]);
if (!SERVER.catalogues.length) controls.match.closest("label").dataset.for = "";
for (const tab of $$("[data-list]")) tab.onclick = () => selectList(tab.dataset.list);
$("#controls").onsubmit = (event) => event.preventDefault();
$("#controls").oninput = applyFilters;

onEvent("annotated", () => state.isLoading || $("#controls select:focus") || drawControls());
onEvent("navigated", () => {
  drawControls();
  if (getListName() === "ranked") lastRankedList = { query: state.query, candidateName: getCurrentCard()?.name };
});

bindKeys("More like these: re-rank from the labels so far", { R: () => selectList("learned") });
bindKeys("The most unusual", { W: () => selectList("unusual") });
bindKeys("The original order", { O: () => selectList("ranked") });
bindKeys("Search names, tags and notes", { "/": focusSearch });
