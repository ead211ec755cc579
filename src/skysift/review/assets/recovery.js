// The list of rejected edits, from which the user saves, copies or discards each one.

function createRecoveryItem(edit) {
  const discardEdit = () => discardRejectedEdits((other) => other === edit);
  const saveEdit = () => {
    enqueueEdit({ ...edit, before: edit.current });
    discardEdit();
  };
  const title = createElement("strong", {}, `NOT SAVED: the ${edit.field} field of ${edit.candidate.name}`);
  return createElement(
    "li",
    {},
    createElement("p", {}, title, ` ${edit.reason}`),
    createElement("textarea", { value: edit.after, readOnly: true, rows: 1, placeholder: "(empty)", ariaLabel: "Your unsaved value" }),
    edit.current === undefined ? "" : createElement("button", { onclick: saveEdit }, "Save this instead"),
    createElement("button", { onclick: discardEdit }, "Discard"),
  );
}

let drawnRejectedEdits = [];
onEvent("annotated", () => {
  if (edits.rejected.length === drawnRejectedEdits.length && edits.rejected.every((edit, i) => edit === drawnRejectedEdits[i])) return;
  drawnRejectedEdits = [...edits.rejected];
  $("#recovery").replaceChildren(...edits.rejected.map(createRecoveryItem));
});
