// The tags and note fields. Every keystroke is saved.

// A pause of this length starts a new undo step.
const TYPING_PAUSE_MS = 1500;

// `baseValue` is the text that the next keystroke changes. It reveals a change made elsewhere meanwhile.
const editors = ["tags", "note"].map((field) => ({ field, input: $(`#${field}`), card: null, baseValue: "", groupId: null, inputTime: 0 }));

function drawEditors() {
  if (!state.isSingleView) return;
  const card = getCurrentCard();
  for (const editor of editors) {
    if (editor.card === card && editor.input === document.activeElement) continue;
    editor.card = card;
    editor.groupId = null;
    editor.input.value = editor.baseValue = getFieldValue(card, editor.field);
  }
}

function saveEditor(editor) {
  const { card, field, input: { value } } = editor;
  const edit = { author: state.author, candidate: card.match_keys, field, after: value };
  const length = [...value].length;
  if (length > SERVER.max_text_length) {
    const reason = `has ${formatInteger(length)} characters, and the limit is ${formatInteger(SERVER.max_text_length)}.`;
    return rejectEdit(edit, reason, { isTooLong: true });
  }
  if (!editor.groupId || performance.now() - editor.inputTime > TYPING_PAUSE_MS) editor.groupId = Symbol();
  const before = editor.baseValue;
  Object.assign(editor, { baseValue: value, inputTime: performance.now() });
  applyEdit(card, field, before, value, editor.groupId);
  discardRejectedEdits((other) => other.isTooLong && isSameField(other, edit));
}

// The focus moves before this returns, so the letters that follow are never taken for shortcuts.
function focusEditor(input) {
  // Straight after a label, the next candidate may not be on screen yet: the text is about the labelled one.
  const isAfterLabel = lastLabelled && lastLabelled.card === state.cards[state.position - state.pageStart - 1];
  goToPosition(isAfterLabel && !isCurrentCandidateSeen() ? lastLabelled.position : state.position, true);
  input.focus();
}

for (const editor of editors) {
  editor.input.oninput = () => saveEditor(editor);
  // A pending navigation would replace the candidate in mid-sentence.
  editor.input.onfocus = () => state.isLoading && applyNavigation({});
  editor.input.onblur = drawEditors;
}
onEvent("navigated", drawEditors);
onEvent("annotated", drawEditors);
bindKeys("Write tags, or a note (Enter ends it)", { G: () => focusEditor($("#tags")), N: () => focusEditor($("#note")) });
