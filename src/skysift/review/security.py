"""Restricts the server to local or tunnelled browsers that hold the token.

The token is sent with each request and never in a cookie, because a browser sends a host's cookies to
all of its ports, and other users own some of those.
"""

import re
import secrets

from flask import Flask, Response, abort, request

# Any port is accepted, since an SSH tunnel may use another one. Other host names are refused,
# which prevents DNS rebinding.
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def install_request_checks(app: Flask, token: str) -> None:
    """Make every route of ``app``, known or not, check the request's host, origin and token."""

    @app.before_request
    def check_request() -> None:
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host):
            abort(403, "This server answers only to localhost and 127.0.0.1.")
        if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
            abort(403, "This server takes no requests from other pages.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that skysift review printed. Its token is new at each start.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response
