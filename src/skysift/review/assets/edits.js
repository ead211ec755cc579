// The queue of unsaved edits. Cards show only what the server has confirmed.
//
// An edit is { author, candidate, field, before, after }. `candidate` holds the card's match keys, which
// identify the object even after a new search. The server rejects the edit unless the field equals `before`.

const SLOW_SAVE_MS = 5000;
const EDITS_KEY_PREFIX = `edits ${SERVER.directory_id} `;
const EDITS_KEY = EDITS_KEY_PREFIX + crypto.randomUUID();

const edits = {
  pending: [], // Oldest first.
  rejected: [], // Each with a `reason`, until the user saves or discards it.
  isSending: false,
};

const isSameCandidate = (first, second) => Object.keys(first).every((key) => first[key] === second[key]);
const isSameField = (first, second) =>
  first.author === second.author && first.field === second.field && isSameCandidate(first.candidate, second.candidate);

backend.hasUnsavedEdits = (card) =>
  [...(alerts.save ? edits.pending : []), ...edits.rejected].some((edit) => isSameCandidate(edit.candidate, card.match_keys));

// Returns the value that `field` will have once the pending edits are saved.
function getFieldValue(card, field) {
  const target = { author: state.author, candidate: card.match_keys, field };
  const saved = getOwnAnswer(card.index)[field];
  return edits.pending.findLast((edit) => isSameField(edit, target))?.after ?? (field === "tags" ? saved.join(", ") : saved);
}

function enqueueEdit({ author, candidate, field, before, after }) {
  const edit = { author, candidate, field, before, after };
  const last = edits.pending.at(-1);
  // The first edit may have reached the server already, so it must be retried unchanged.
  if (edits.pending.length > 1 && isSameField(last, edit)) last.after = after;
  else edits.pending.push(edit);
  storeEdits();
  sendEdits();
}

function rejectEdit(edit, reason, details) {
  // Continued typing replaces the rejected text that it extends. Any other rejected text is kept.
  const isSuperseded = (other) => isSameField(other, edit) && (other.isTooLong || other.after === edit.before);
  edits.rejected = [...edits.rejected.filter((other) => !isSuperseded(other)), { ...edit, reason, ...details }];
  storeEdits();
}

function discardRejectedEdits(predicate) {
  edits.rejected = edits.rejected.filter((edit) => !predicate(edit));
  storeEdits();
}

async function sendEdits() {
  if (edits.isSending || isReloading) return;
  edits.isSending = true;
  try {
    while (edits.pending.length) {
      await sendEdit(edits.pending[0]);
      edits.pending.shift();
      if (!edits.pending.length) setAlert("save");
      storeEdits();
    }
  } catch (error) {
    reportUnsavedEdits(error.message);
  } finally {
    edits.isSending = false;
  }
}

async function sendEdit(edit) {
  const slowTimer = setTimeout(reportUnsavedEdits, SLOW_SAVE_MS, "The server is slow to answer.");
  try {
    applySavedAnnotation(await requestJson("labels", {}, edit));
  } catch (error) {
    if (error.status === HTTP.conflict) {
      const response = JSON.parse(error.message);
      applySavedAnnotation(response);
      const current = response.current ? `is now “${response.current}”` : "has been cleared";
      rejectEdit(edit, `was changed in another tab or program, and ${current}.`, { current: response.current });
    } else if (error.status === HTTP.badRequest) rejectEdit(edit, `was refused: ${error.message}`);
    else throw error;
  } finally {
    clearTimeout(slowTimer);
  }
}

function reportUnsavedEdits(reason) {
  setAlert("save", `NOT SAVED: ${formatCount(edits.pending.length, "change")}, from ${edits.pending[0].candidate.name} on.`, reason);
  emitEvent("annotated");
}

const hasStoredEdits = () => edits.pending.length + edits.rejected.length > 0;

function storeEdits() {
  emitEvent("annotated");
  try {
    if (hasStoredEdits()) localStorage.setItem(EDITS_KEY, JSON.stringify({ pending: edits.pending, rejected: edits.rejected }));
    else localStorage.removeItem(EDITS_KEY);
  } catch (error) {
    reportActionError(error); // The storage quota is exceeded. The edits are still sent from memory.
  }
}

// Each tab holds the lock on its key until it closes. Another tab then takes over its unsaved edits.
function adoptEditsOfClosedTabs() {
  for (const key of Object.keys(localStorage).filter((other) => other.startsWith(EDITS_KEY_PREFIX))) {
    navigator.locks.request(key, { ifAvailable: true }, (lock) => {
      const stored = lock && JSON.parse(localStorage.getItem(key));
      if (!stored) return;
      edits.pending.push(...stored.pending);
      edits.rejected.push(...stored.rejected);
      storeEdits();
      localStorage.removeItem(key);
      sendEdits();
    });
  }
}

navigator.locks.request(EDITS_KEY, () => new Promise(() => {}));
addEventListener("beforeunload", (event) => hasStoredEdits() && !isReloading && event.preventDefault());
