// Starts the served page, and keeps it synchronised with the server.

const POLL_INTERVAL_MS = 2000;

function synchronise() {
  adoptEditsOfClosedTabs();
  sendEdits();
  return pollAnnotations();
}

async function loadFirstList() {
  await Promise.all([registerAuthor(), synchronise()]);
  try {
    await restoreUrl();
  } catch (error) {
    if (error.status !== HTTP.badRequest) throw error;
    await openList({});
    showNotice(`The list in the address cannot be shown: ${error.message}`);
  }
}

// A list depends on labels.csv, so it fails while that is unreadable. The next poll repeats the request.
let hasStartFailed = false;
function startPage() {
  hasStartFailed = false;
  return loadFirstList().catch((error) => {
    hasStartFailed = true;
    reportActionError(error);
  });
}

onEvent("polled", () => hasStartFailed && !hasList() && startPage());
$("#retry").onclick = () => {
  setAlert("action");
  return hasList() ? synchronise() : startPage();
};
addEventListener("focus", synchronise);
setInterval(synchronise, POLL_INTERVAL_MS);
startPage();
