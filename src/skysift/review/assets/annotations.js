// Keeps `state.annotations` equal to labels.csv, by polling and from the responses to saves.

const polling = {
  isActive: false,
  revision: "", // Of `state.annotations`. The server omits the annotations while it is unchanged.
  savedSinceRequest: {}, // Annotations that may be newer than the pending poll's.
  unmatchedCount: 0,
};

function applySavedAnnotation({ run_id: runId, index, annotation }) {
  polling.revision = "";
  if (runId === SERVER.run_id && index !== null) state.annotations[index] = polling.savedSinceRequest[index] = annotation;
}

async function pollAnnotations() {
  if (polling.isActive) return;
  Object.assign(polling, { isActive: true, savedSinceRequest: {} });
  try {
    const response = await requestJson("labels", { revision: polling.revision });
    if (response.annotations) {
      state.annotations = { ...response.annotations, ...polling.savedSinceRequest };
      polling.revision = Object.keys(polling.savedSinceRequest).length ? "" : response.revision;
      polling.unmatchedCount = response.unmatched_count;
      emitEvent("annotated");
    }
    setAlert("poll");
    emitEvent("polled");
  } catch (error) {
    setAlert("poll", "Labels cannot be loaded.", error.message);
    // The server is up, and only labels.csv is unreadable.
    if (error.status > HTTP.gone) emitEvent("polled");
  } finally {
    polling.isActive = false;
  }
}

function drawSaveStatus() {
  const labelled = Object.values(state.annotations).flatMap(({ answers }) => answers.filter((answer) => answer.label));
  const ownCount = labelled.filter(isOwnAnswer).length;
  const parts = [`${formatCount(ownCount, "label")} saved`];
  if (labelled.length > ownCount) parts.push(`${formatInteger(labelled.length - ownCount)} by others`);
  if (polling.unmatchedCount) parts.push(`${formatInteger(polling.unmatchedCount)} kept with no candidate`);
  const pendingText = alerts.save ? "Not saved" : "Saving…";
  $("#save-status").textContent = edits.pending.length ? pendingText : parts.join(" · ");
}

onEvent("annotated", drawSaveStatus);
