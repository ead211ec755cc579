"""The state of a server that outlives one run: the current session, and the browsers' authors."""

import secrets
import threading

from skysift.review.session import ReviewSession
from skysift.runs.folder import METADATA_FILE, Run, open_run
from skysift.runs.label_entry import get_author_key, normalise_author
from skysift.visualization.overlays import OverlaySet

GUEST_PREFIX = "guest-"


class ReviewService:
    """Follows a run's directory through new searches. Thread-safe."""

    def __init__(self, run: Run, *, author: str | None = None, overlays: OverlaySet | None = None) -> None:
        self.overlays = overlays
        self._directory = run.path
        self._file_signature = self._get_file_signature()
        self._session = ReviewSession(run, author=author)
        self.author = self._session.book.author
        self._is_author_assigned = False
        self._lock = threading.Lock()

    def get_session(self) -> ReviewSession:
        """Return the session of the run that is in the directory now."""
        with self._lock:
            signature = self._get_file_signature()
            # A search removes run.json while it replaces the files. Until it is back, the old run is served.
            if signature not in (None, self._file_signature):
                self._session = ReviewSession(open_run(self._directory), author=self.author)
                self._file_signature = signature
            return self._session

    def assign_author(self, requested_author: str | None) -> str:
        """Return the author for a browser that has stored ``requested_author``, or None if it is new.

        Only the first new browser gets the server's `author`. Any other may be a colleague who was given
        the address, and gets a guest name, so that neither can replace the other's entries.
        """
        with self._lock:
            if requested_author is not None:
                author = normalise_author(requested_author)
            else:
                author = GUEST_PREFIX + secrets.token_hex(3) if self._is_author_assigned else self.author
            self._is_author_assigned |= get_author_key(author) == get_author_key(self.author)
            return author

    def _get_file_signature(self) -> tuple[int, int, int] | None:
        try:
            status = (self._directory / METADATA_FILE).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
