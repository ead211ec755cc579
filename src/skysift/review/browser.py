"""Opens the page in the user's browser without showing its token to other users."""

import html
import os
import sys
import threading
import webbrowser
from pathlib import Path


def has_desktop() -> bool:
    """Return whether a browser could open a window. A text browser would block the terminal."""
    return sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )


def open_url_via_redirect(url: str, private_directory: Path) -> None:
    """Open ``url`` through a private redirect page, since other users can list a browser's arguments."""
    path = private_directory / "review.html"
    path.touch(mode=0o600)
    path.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">', encoding="utf-8")
    # Some browsers' commands return only when their window closes.
    threading.Thread(target=webbrowser.open, args=(path.as_uri(),), daemon=True).start()
