// Requests to `skysift review`, and the banner that reports their failures.

const SERVER = DATA.server;
const REQUEST_TIMEOUT_MS = 60_000;
const HTTP = { badRequest: 400, forbidden: 403, conflict: 409, gone: 410 };
let token = new URLSearchParams(location.search).get("token");

// A request with a `body` is a POST. An error has the HTTP `status`, unless the server was not reached.
async function requestJson(path, query = {}, body = undefined) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // Row indices are valid for one run only, so the server checks `run_id`.
  const url = `/api/${path}?${new URLSearchParams({ ...query, run_id: SERVER.run_id, token })}`;
  let response, text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    text = await response.text();
  } catch {
    throw new Error(`The server does not answer. Run “skysift review RUN --port ${SERVER.port}” and open its new address in this browser.`);
  }
  if (response.status === HTTP.gone) reloadReplacedRun();
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text);
}

// Browsers open six connections to a server. Images use at most three, so that a save never waits for one.
const requestQueue = [];
let freeConnectionCount = 3;

// Resolves to null if `isNeeded()` is false when a connection becomes free. Requests for visible elements go first.
function enqueueRequest(path, query, { isNeeded, isUrgent, isVisible = () => true }) {
  const { promise, resolve } = Promise.withResolvers();
  requestQueue[isUrgent ? "unshift" : "push"]({ path, query, isNeeded, isVisible, resolve });
  queueMicrotask(startQueuedRequests);
  return promise;
}

function startQueuedRequests() {
  while (freeConnectionCount && requestQueue.length) {
    const index = Math.max(0, requestQueue.findIndex((request) => request.isVisible()));
    const [{ path, query, isNeeded, resolve }] = requestQueue.splice(index, 1);
    if (!isNeeded()) {
      resolve(null);
      continue;
    }
    freeConnectionCount--;
    resolve(requestJson(path, query).finally(() => {
      freeConnectionCount++;
      startQueuedRequests();
    }));
  }
}

// The banner shows the first of these that is set, as [title, text].
const alerts = { save: null, poll: null, action: null };

function setAlert(kind, title = "", text = "") {
  alerts[kind] = title ? [title, text] : null;
  const alert = Object.values(alerts).find(Boolean);
  $("#alert").hidden = !alert;
  if (!alert || $("#alert p").textContent === alert.join(" ")) return;
  [$("#alert-title").textContent, $("#alert-text").textContent] = alert;
}

const reportActionError = (error) => setAlert("action", "The action failed.", error.message);
addEventListener("unhandledrejection", (event) => reportActionError(event.reason));
addEventListener("error", reportActionError);
onEvent("navigated", () => setAlert("action"));

// After a new search, the page reloads behind a modal dialog, which blocks keys meant for the old run.
let isReloading = false;
function reloadReplacedRun() {
  if (isReloading) return;
  isReloading = true;
  showReplacedRunDialog();
  location.reload();
}

function showReplacedRunDialog() {
  $("#replaced").showModal();
  $("#replaced").focus(); // Not its button, which a typed space would press.
}

if ((sessionStorage.getItem(SERVER.directory_id) ?? SERVER.run_id) !== SERVER.run_id) showReplacedRunDialog();
sessionStorage.setItem(SERVER.directory_id, SERVER.run_id);

// A tab opened after a restart passes the new token to the older tabs on the same directory.
const tabChannel = new BroadcastChannel(SERVER.directory_id);
const saveToken = () => history.replaceState(history.state, "", `?token=${token}${location.hash}`);
tabChannel.onmessage = ({ data }) => {
  token = data.token;
  saveToken();
  synchronise();
};
tabChannel.postMessage({ token });
addEventListener("popstate", saveToken);
