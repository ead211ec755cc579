"""The HTTP routes of the served page."""

from http import HTTPStatus

import numpy as np
from astropy.table import Row
from flask import Blueprint, Flask, Response, abort, current_app, g, request
from werkzeug.exceptions import HTTPException

from skysift.errors import SkysiftError
from skysift.review.decisions import serialise_decisions
from skysift.review.figures import OverlayChoice, Viewport, serialise_thumbnails
from skysift.review.matches import serialise_matches
from skysift.review.page import render_page
from skysift.review.population_map import MAX_COLUMN_COUNT, MIN_COLUMN_COUNT, ROW_COUNT, compute_map_cells
from skysift.review.queries import FLAGS, make_list
from skysift.review.security import install_request_checks
from skysift.review.serialisation import (
    JsonObject,
    serialise_annotation,
    serialise_candidate,
    serialise_estimate,
    serialise_explanation,
)
from skysift.review.service import GUEST_PREFIX, ReviewService
from skysift.review.session import BadRequestError, ReviewSession
from skysift.runs.label_consensus import EMPTY_ANNOTATION
from skysift.runs.label_entry import LABELS, MAX_TEXT_LENGTH, InvalidEntryError, format_field
from skysift.runs.label_matching import MATCH_KEY_FORMATS, format_match_keys
from skysift.runs.labels import StaleEditError
from skysift.search.records.metadata import SearchMode
from skysift.visualization.thumbnails import STRETCHES

#: An edit holds two texts of the maximum length, at up to six bytes of JSON for each character.
MAX_REQUEST_BYTES = 2**19
_ZOOMS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
#: In widths of the unzoomed view.
_MAX_PAN = 50
_MAX_CARDS = 500
_NEIGHBOUR_COUNT = 10
_EDITABLE_FIELDS = ("label", "tags", "note", "joined", "detached")

routes = Blueprint("review", __name__)


def make_app(service: ReviewService, token: str) -> Flask:
    """Return the application that serves one run's directory to holders of ``token``. It serves no files."""
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, SERVICE=service)
    install_request_checks(app, token)
    app.register_blueprint(routes)
    return app


def _get_service() -> ReviewService:
    return current_app.config["SERVICE"]


def _get_session() -> ReviewSession:
    return g.session


def _get_row(index: str) -> Row:
    return _get_session().table[_get_session().parse_index(index)]


def _serialise_card(row: Row) -> JsonObject:
    return serialise_candidate(_get_session().run, row) | {
        "match_keys": format_match_keys(row),
        "matches": serialise_matches(_get_session().match_cache.get_matches(), row.index),
    }


@routes.before_request
def bind_session() -> None:
    """Use one session for the whole request, and refuse row indices that belong to a replaced run."""
    g.session = _get_service().get_session()
    # A POST identifies its candidate by match keys, which stay valid.
    if request.method == "GET" and request.args.get("run_id", g.session.run_id) != g.session.run_id:
        abort(HTTPStatus.GONE, "A new search has replaced this run.")


@routes.app_errorhandler(HTTPException)
@routes.app_errorhandler(SkysiftError)
@routes.app_errorhandler(OSError)
def handle_error(error: Exception) -> Response:
    """Return the error as one line of text. The page retries after status 503."""
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    is_invalid = isinstance(error, BadRequestError | InvalidEntryError)
    status = HTTPStatus.BAD_REQUEST if is_invalid else HTTPStatus.SERVICE_UNAVAILABLE
    return Response(str(error), status, mimetype="text/plain")


@routes.get("/")
def get_page() -> str:
    session = _get_session()
    server = {
        "directory_id": session.directory_id,
        "run_id": session.run_id,
        "port": request.environ["SERVER_PORT"],
        "author": _get_service().author,
        "guest_prefix": GUEST_PREFIX,
        "has_mosaics": session.run.metadata.mode is not SearchMode.CUTOUTS,
        "has_overlays": _get_service().overlays is not None,
        "labels": LABELS,
        "flags": list(FLAGS),
        "catalogues": list(session.match_cache.get_matches().catalogues),
        "stretches": STRETCHES,
        "zooms": _ZOOMS,
        "max_pan": _MAX_PAN,
        "max_text_length": MAX_TEXT_LENGTH,
    }
    return render_page(session.run, {"server": server}, is_served=True)


@routes.get("/api/list")
def get_candidate_list() -> JsonObject:
    """Return a list, and the position in it of the candidate named ``candidate``, or else where to start."""
    session = _get_session()
    order, description = make_list(session, request.args)
    positions = np.flatnonzero(order == session.indices.get(request.args.get("candidate", ""), -1))
    position = int(positions[0]) if positions.size else 0
    if not positions.size and request.args.get("list") == "sample":
        position = min(
            session.estimate_purity(request.args.get("author", "")).used_count, max(len(order) - 1, 0)
        )
    return {"order": order.tolist(), "position": position, "description": description}


@routes.get("/api/cards")
def get_candidate_cards() -> list[JsonObject]:
    indices = request.args.get("indices", "").split(",")[:_MAX_CARDS]
    return [_serialise_card(_get_row(index)) for index in indices if index]


@routes.get("/api/thumbnails/<index>")
def get_thumbnails(index: str) -> JsonObject:
    row, stretch = _get_row(index), request.args.get("stretch", STRETCHES[0])
    viewport = Viewport(
        *(request.args.get(name, default, float) for name, default in Viewport()._asdict().items())
    )
    if stretch not in STRETCHES or viewport.zoom not in _ZOOMS:
        raise BadRequestError(f"stretch must be one of {STRETCHES}, and zoom one of {_ZOOMS}")
    if not (abs(viewport.pan_x) <= _MAX_PAN and abs(viewport.pan_y) <= _MAX_PAN):
        raise BadRequestError(f"pan_x and pan_y must be between {-_MAX_PAN} and {_MAX_PAN}")
    overlays, overlay_number = _get_service().overlays, request.args.get("overlay", 0, int)
    overlay = OverlayChoice(overlays, overlay_number) if overlays and overlay_number > 0 else None
    try:
        return serialise_thumbnails(_get_session().stamp_reader, row, stretch, viewport, overlay)
    except (SkysiftError, OSError) as error:  # The card shows this in place of the thumbnail.
        return {"error": str(error)}


@routes.get("/api/location/<index>")
def get_mosaic_location(index: str) -> JsonObject:
    row = _get_row(index)
    overview = _get_session().get_overview(str(row["file"]))
    left, top = overview.locate_pixel(float(row["x"]), float(row["y"]))
    return {"url": overview.url, "left": left, "top": top}


@routes.get("/api/neighbours/<index>")
def get_nearest_neighbours(index: str) -> JsonObject:
    session = _get_session()
    neighbours = session.population.find_neighbours(session.parse_index(index), _NEIGHBOUR_COUNT)
    return {"cards": [_serialise_card(session.table[other]) for other in neighbours]}


@routes.get("/api/explanation/<index>")
def get_explanation(index: str) -> JsonObject:
    session = _get_session()
    return {
        "explanation": serialise_explanation(
            session.run, session.population, session.stamp_reader, session.parse_index(index)
        )
    }


@routes.get("/api/decisions/<index>")
def get_decisions(index: str) -> JsonObject:
    session, author = _get_session(), request.args.get("author", "")
    return {"decisions": serialise_decisions(session, session.parse_index(index), author)}


@routes.get("/api/population")
def get_population_map() -> JsonObject:
    session = _get_session()
    column_count = request.args.get("column_count", MAX_COLUMN_COUNT, int)
    column_count = min(max(column_count, MIN_COLUMN_COUNT), MAX_COLUMN_COUNT)
    cells = {
        cell.number: {
            "count": cell.object_count,
            "quantile": cell.quantile,
            "card": _serialise_card(session.table[cell.row]),
        }
        for cell in compute_map_cells(session, request.args, column_count)
    }
    return {"row_count": ROW_COUNT, "column_count": column_count, "cells": cells}


@routes.get("/api/estimate")
def get_estimate() -> JsonObject:
    return serialise_estimate(_get_session().estimate_purity(request.args.get("author", "")))


@routes.get("/api/labels")
def get_labels() -> JsonObject:
    """Return the annotations, unless the page has them already at ``revision``."""
    session = _get_session()
    # Read first, so that a concurrent save makes the revision older than the annotations, never newer.
    revision = session.book.get_revision()
    response: JsonObject = {"revision": revision}
    if revision != request.args.get("revision"):
        response["annotations"] = {
            i: serialise_annotation(item) for i, item in session.get_annotations().items()
        }
        response["unmatched_count"] = len(session.book.unmatched())
    return response


@routes.post("/api/author")
def assign_author() -> JsonObject:
    match request.get_json():
        case {"author": str() | None as author}:
            return {"author": _get_service().assign_author(author)}
    raise BadRequestError("author must be a string or null")


@routes.post("/api/labels")
def save_edit() -> tuple[JsonObject, HTTPStatus]:
    """Change one field of one author's entry from ``before`` to ``after``, and respond once it is on disk."""
    match request.get_json():
        case {
            "author": str(author),
            "candidate": dict(candidate),
            "field": str(field),
            "before": str(before),
            "after": str(after),
        } if field in _EDITABLE_FIELDS and all(
            isinstance(candidate.get(key), str) for key in MATCH_KEY_FORMATS
        ):
            match_keys = {key: candidate[key] for key in MATCH_KEY_FORMATS}
        case _:
            raise BadRequestError(
                f"an edit needs the strings author, before and after, a field in {_EDITABLE_FIELDS}, "
                "and a candidate's match keys"
            )
    session = _get_session()
    response: JsonObject = {"run_id": session.run_id, "index": None}
    status = HTTPStatus.OK
    try:
        session.book.compare_and_update(match_keys, author, expected={field: before}, changes={field: after})
    except StaleEditError as error:
        response["current"], status = format_field(error.current, field), HTTPStatus.CONFLICT
    if (name := session.book.match_object(match_keys)) is not None:
        annotation = session.book.get_annotations().get(name, EMPTY_ANNOTATION)
        response |= {"index": session.indices[name], "annotation": serialise_annotation(annotation)}
    return response, status
