"""Combines the files in ``assets`` into one self-contained page."""

import base64
import hashlib
import html
import json
import re
from pathlib import Path
from string import Template

from skysift.review.serialisation import JsonObject, serialise_run
from skysift.runs.folder import Run

_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_STYLES = ("base.css", "cards.css", "single.css", "sample.css", "population.css")
# The scripts are concatenated in this order, and share one scope.
_SHARED_SCRIPTS = (
    "dom",
    "format",
    "state",
    "panels",
    "cards",
    "navigation",
    "single",
    "explanation",
    "url",
    "keyboard",
)
_OFFLINE_SCRIPTS = ("offline",)
_SERVED_SCRIPTS = (
    *("api", "author", "edits", "recovery", "annotations", "labelling", "undo", "editor"),
    *("display", "lists", "population", "sample", "context", "decisions", "main"),
)


def render_page(run: Run, data: JsonObject, *, is_served: bool) -> str:
    """Return the page for ``run``, with ``data`` for its scripts. Only the served page can label."""
    style = _read_assets(*_STYLES)
    script_names = (*_SHARED_SCRIPTS, *(_SERVED_SCRIPTS if is_served else _OFFLINE_SCRIPTS))
    script = _read_assets(*(f"{name}.js" for name in script_names))
    # The browser then refuses any other script, and any request to another origin.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_compute_csp_hash(style)}; "
        f"script-src {_compute_csp_hash(script)}; connect-src '{'self' if is_served else 'none'}'; "
        "base-uri 'none'; form-action 'none'"
    )
    return Template(_read_assets("page.html")).substitute(
        title=html.escape(run.path.resolve().name.encode(errors="replace").decode()),  # It may not be UTF-8.
        mode="served" if is_served else "offline",
        policy=policy,
        style=style,
        script=script,
        data=_to_embedded_json({"run": serialise_run(run), **data}),
        annotations="{}",
    )


def replace_embedded_data(page: str, element_id: str, data: object) -> str:
    """Return ``page`` with other JSON in the script element ``element_id``, if it has that element."""
    pattern = rf'(?<=<script id="{element_id}" type="application/json">)[^<]*'
    return re.sub(pattern, lambda _: _to_embedded_json(data), page, count=1)


def _to_embedded_json(value: object) -> str:
    # Inside a script element only "<" can end the text.
    return json.dumps(value, allow_nan=False).replace("<", "\\u003c")


def _read_assets(*names: str) -> str:
    return "\n".join((_ASSET_DIRECTORY / name).read_text(encoding="utf-8") for name in names)


def _compute_csp_hash(text: str) -> str:
    return "'sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() + "'"
