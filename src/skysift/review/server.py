"""Serves the page on the loopback address, and does background work between requests."""

import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import waitress
from threadpoolctl import threadpool_limits

from skysift.errors import SkysiftError
from skysift.review.gallery import update_gallery_labels
from skysift.review.routes import MAX_REQUEST_BYTES, make_app
from skysift.review.service import ReviewService
from skysift.runs.folder import Run
from skysift.visualization.overlays import OverlaySet

HOST = "127.0.0.1"
#: Tried first, so that a tunnel and open tabs keep working after a restart.
DEFAULT_PORT = 8642
#: The interval at which a background thread checks for new labels.
_POLL_SECONDS = 3.0


def _create_listener(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _create_listener(0)
        reason = os.strerror(error.errno or 0).lower()
        raise SkysiftError(f"cannot listen on port {port}: {reason}; choose another with `port`") from None


def _warm_up(service: ReviewService) -> None:
    """Load the kernels that a stamp needs, and the features, while the browser is still starting."""
    with suppress(SkysiftError, OSError):  # Requests report an unreadable run.
        session = service.get_session()
        for row in session.table[:1]:
            session.stamp_reader.read_stamp(row)
        _ = session.population.features


def _synchronise_gallery(service: ReviewService, stop: threading.Event) -> None:
    """Copy new labels into review.html periodically, and once more when ``stop`` is set."""
    copied_version, is_stopping = None, False
    while not is_stopping:
        is_stopping = stop.wait(_POLL_SECONDS)
        with suppress(SkysiftError, OSError):  # Requests report an unreadable run or label file.
            session = service.get_session()
            if (version := (session.run_id, session.book.get_revision())) != copied_version:
                update_gallery_labels(session.run, session.book)
                copied_version = version


def serve_run(
    run: Run,
    *,
    author: str | None = None,
    overlays: OverlaySet | None = None,
    port: int | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve a run for review until Ctrl-C.

    Parameters
    ----------
    run
        The run to review.
    author
        The author of the first browser's labels. The default is that of `LabelBook`.
    overlays
        The images on which the page can draw radio contours.
    port
        The port on 127.0.0.1. By default ``DEFAULT_PORT``, or any free one if that is in use.
    on_ready
        Called with the page's URL, which holds the token, once the port is open.
    """
    service, token = ReviewService(run, author=author, overlays=overlays), secrets.token_urlsafe(24)
    app, stop = make_app(service, token), threading.Event()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page of thumbnails always queues briefly.
    # The matrices are small, and on a busy machine BLAS threads mostly wait for each other.
    with _create_listener(port) as listener, threadpool_limits(1):
        # Waitress buffers a body before the token is checked, so it must enforce the limit too.
        server = waitress.create_server(
            app, sockets=[listener], threads=8, max_request_body_size=MAX_REQUEST_BYTES
        )
        # The warm-up is not joined, since it may be measuring every object of a version 1 run.
        threading.Thread(target=_warm_up, args=(service,), daemon=True).start()
        gallery_thread = threading.Thread(target=_synchronise_gallery, args=(service, stop), daemon=True)
        gallery_thread.start()
        try:
            on_ready(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
            server.run()
        finally:
            stop.set()
            gallery_thread.join()
