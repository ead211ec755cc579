// Keyboard shortcuts. An action runs at once, on what is displayed: no key is queued for later.

const KEY_SYMBOLS = { ArrowRight: "→", ArrowLeft: "←", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const keyActions = new Map();

// Registers `actions` by key, and lists them in the help dialog.
function bindKeys(description, actions) {
  for (const [key, action] of Object.entries(actions)) keyActions.set(key.toLowerCase(), action);
  const keys = Object.keys(actions).map((key) => createElement("kbd", {}, KEY_SYMBOLS[key] ?? key));
  $("#help dl").append(createElement("dt", {}, ...keys), createElement("dd", {}, description));
}

onEvent("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("dialog[open]")) return;
  if (target.matches("input, textarea, select")) {
    const isNewline = target.matches("textarea") && event.shiftKey;
    if (key === "Escape" || (key === "Enter" && !isNewline && !target.matches("select"))) {
      event.preventDefault();
      target.blur();
      // Typing can scroll the candidate out of view, where it cannot be labelled.
      if (state.isSingleView) scrollToCurrentCandidate();
    }
    return;
  }
  const action = keyActions.get(key.toLowerCase());
  if (!action || !hasList() || (key === "Enter" && !event.repeat && target.matches("button, a, summary"))) return;
  event.preventDefault();
  // Auto-repeat may move through the list, but must not label it.
  if (!event.repeat || key.startsWith("Arrow")) action();
});

// A control that was used with a pointer releases the focus, so that it does not consume the next key.
let isPointerInput = false;
onEvent("pointerdown", () => (isPointerInput = true));
onEvent("keydown", () => (isPointerInput = false));
onEvent("click", ({ target }) => isPointerInput && target.closest("button, summary")?.blur());
onEvent("change", ({ target }) => isPointerInput && target.closest("select")?.blur());

const showHelp = () => $("#help").showModal();
$("#show-help").onclick = showHelp;

bindKeys("Next", { ArrowRight: () => moveBy(1), J: () => moveBy(1) });
bindKeys("Back", { ArrowLeft: () => moveBy(-1), K: () => moveBy(-1) });
bindKeys("Up or down a row", { ArrowUp: () => moveByRows(-1), ArrowDown: () => moveByRows(1) });
bindKeys("Previous or next page", { "[": () => moveByPages(-1), "]": () => moveByPages(1) });
bindKeys("Single view, and back to the grid", { Enter: () => setSingleView(!state.isSingleView), Escape: () => setSingleView(false) });
bindKeys(`Show or hide the map of ${RUN.unit}`, { M: toggleMap });
bindKeys("Show or hide the outline", { B: () => document.body.classList.toggle("no-outline") });
bindKeys("This list", { "?": showHelp });
