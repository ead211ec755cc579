// Undo and redo. Each is an ordinary edit, so it cannot overwrite a change made elsewhere.

const undoStack = [];
const redoStack = [];

// Consecutive edits with the same `groupId` are undone together.
function applyEdit(card, field, before, after, groupId = Symbol()) {
  const edit = { author: state.author, candidate: card.match_keys, field, before, after };
  if (undoStack.at(-1)?.groupId === groupId) undoStack.at(-1).after = after;
  else if (before !== after) undoStack.push({ ...edit, index: card.index, groupId });
  redoStack.length = 0;
  enqueueEdit(edit);
}

async function revertEdit(sourceStack, destinationStack, verb) {
  const edit = sourceStack.pop();
  if (!edit) return showNotice(`There is nothing to ${verb}.`);
  const inverse = { ...edit, before: edit.after, after: edit.before, groupId: null };
  destinationStack.push(inverse);
  enqueueEdit(inverse);
  unblockLabelling();
  const position = state.order.indexOf(edit.index);
  await (position >= 0 ? goToPosition(position) : openList({}, { candidateName: edit.candidate.name }));
}

const undoEdit = () => revertEdit(undoStack, redoStack, "undo");
const redoEdit = () => revertEdit(redoStack, undoStack, "redo");

$("#undo").onclick = undoEdit;
$("#redo").onclick = redoEdit;
onEvent("annotated", () => {
  $("#undo").disabled = !undoStack.length;
  $("#redo").disabled = !redoStack.length;
});
bindKeys("Undo", { U: undoEdit, Z: undoEdit });
bindKeys("Redo", { Y: redoEdit });
