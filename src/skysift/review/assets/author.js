// The author that this browser saves as. All its tabs share the name.

// A server started with another --author has another key, so that the option takes effect.
const AUTHOR_KEY = `author ${SERVER.directory_id} ${SERVER.author}`;

function setAuthor(author) {
  state.author = $("#author").value = author;
  $("#guest-hint").hidden = !author.startsWith(SERVER.guest_prefix);
  emitEvent("annotated");
}

// With a null `author`, the server assigns a name. The lock stops two new tabs from getting two names.
function registerAuthor(author = null) {
  return navigator.locks.request(AUTHOR_KEY, async () => {
    const response = await requestJson("author", {}, { author: author ?? localStorage.getItem(AUTHOR_KEY) });
    localStorage.setItem(AUTHOR_KEY, response.author);
    setAuthor(response.author);
  });
}

$("#author").onchange = ({ target }) => registerAuthor(target.value).finally(() => (target.value = state.author));
addEventListener("storage", ({ key, newValue }) => key === AUTHOR_KEY && newValue !== null && setAuthor(newValue));
