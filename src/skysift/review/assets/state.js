// The state that all scripts share, and the interface to the data.

const state = {
  query: {}, // The parameters of the displayed list.
  details: {}, // Its `description`.
  order: [], // Its candidates' row indices. The order stays fixed while they are labelled.
  position: 0, // The index in `order` of the current candidate.
  pageSize: 60,
  pageStart: 0, // The index in `order` of `cards[0]`.
  cards: [], // The candidates on the displayed page.
  isSingleView: false,
  isLoading: false, // Whether a request is about to replace the current candidate.
  isBlind: false, // Whether scores and colleagues' answers are hidden on candidates that `author` has not labelled.
  author: null, // Null in the offline gallery.
  annotations: {}, // By row index: the consensus `label`, `is_disputed`, `conflicts`, and each author's `answers`.
  display: {}, // The stretch and zoom, where they differ from the defaults.
};

// offline.js implements this from the embedded data, and the served page's scripts from the server.
const backend = {
  fetchList: null, // async (query, candidateName) => { order, description, position }
  fetchCards: null, // async (indices) => cards
  fetchThumbnails: null, // async (card, { isNeeded, isVisible, isUrgent, pan }) => thumbnails, or null if no longer needed
  fetchExplanation: null, // async (card, isNeeded) => the explanation of its novelty, or null
  openCandidate: null, // (card) => shows any candidate of the run. The offline gallery cannot.
  hasUnsavedEdits: () => false, // (card) => boolean
};

const EMPTY_ANNOTATION = { label: "", is_disputed: false, conflicts: [], answers: [] };

const hasList = () => state.details.description !== undefined;
const getCurrentCard = () => state.cards[state.position - state.pageStart];
const getAnnotation = (index) => state.annotations[index] ?? EMPTY_ANNOTATION;
const toAuthorKey = (author) => author.normalize("NFC").toLowerCase().trim().replace(/\s+/g, " ");
const isOwnAnswer = ({ author }) => state.author !== null && toAuthorKey(author) === toAuthorKey(state.author);
const getOwnAnswer = (index) => getAnnotation(index).answers.find(isOwnAnswer) ?? { label: "", tags: [], note: "", joined: "", detached: "" };
const getDisplayedLabel = (index) => getOwnAnswer(index).label || (state.isBlind ? "" : getAnnotation(index).label);
