"""What the page shows of a candidate's joins and detachments: the choices, and the resulting object."""

import numpy as np

from skysift.review.figures import serialise_outlined_stamp
from skysift.review.serialisation import JsonObject, serialise_candidate
from skysift.review.session import ReviewSession
from skysift.runs.decisions.positions import ComponentIndex
from skysift.runs.decisions.resolution import describe_decision, resolve_decisions
from skysift.runs.label_consensus import EMPTY_ANNOTATION
from skysift.runs.label_entry import split_positions
lazy from skysift.runs.decisions.measurement import apply_decisions

_NEIGHBOUR_COUNT, _MAX_COMPONENT_COUNT = 4, 40
#: The picture extends this many times as far from its centre as the farthest component that it must show.
_PICTURE_MARGIN = 1.3
#: A wider picture than this multiple of the default would not separate the components' markers.
_MAX_WIDTH_RATIO = 3


def serialise_decisions(session: ReviewSession, row: int, author: str) -> JsonObject | None:
    """Return the neighbours and components of ``row``, and its object as exported. None if it has none."""
    if session.run.objects is None or not (members := session.component_index.get_members(row)):
        return None
    index, annotations = session.component_index, session.get_annotations()
    first_row = int(session.run.row_groups.first_rows[row])
    resolution = resolve_decisions(index, annotations)
    decisions = [decision for decision in resolution.decisions if first_row in decision.rows]
    run = apply_decisions(index, decisions)

    neighbours = _find_neighbours(index, row)
    components = list(members[:_MAX_COMPONENT_COUNT]) if len(members) > 1 else []
    reader = run.make_stamp_reader() if decisions else session.stamp_reader
    stamp = reader.read_stamp(run.table[row], with_map=False)
    distances = index.compute_distances(np.array([*members, *neighbours[:2]]), *run.table["x", "y"][row])
    default_width_pix = len(stamp.pixels) * stamp.step
    widths_pix = 2 * _PICTURE_MARGIN * distances
    width_pix = widths_pix[widths_pix <= _MAX_WIDTH_RATIO * default_width_pix].max(initial=0)
    if width_pix > default_width_pix:
        stamp = reader.read_stamp(run.table[row], width_pix=width_pix, with_map=False)

    def serialise_choice(component: int | None, position: str) -> JsonObject:
        if component is None:
            return {"position": position, "name": position, "point": None, "flux": None}
        record, side_pix = index.records[component], len(stamp.pixels) * stamp.step
        x, y = (
            100 * float(record[axis] - start + stamp.step / 2) / side_pix
            for axis, start in (("x", stamp.x0), ("y", stamp.y0))
        )
        return {
            "position": position,
            "name": str(session.names[index.get_row(component)]),
            "point": [x, 100 - y if stamp.image.origin == "lower" else y],
            "flux": float(record["flux"]) if np.isfinite(record["flux"]) else None,
        }

    entry, choices = annotations.get(row, EMPTY_ANNOTATION).get_entry(author), {}
    for field, offered in (("joined", neighbours), ("detached", components)):
        # A position that was saved before a new search replaces the one that is offered now.
        saved = {text: index.find_component(row, text) for text in split_positions(getattr(entry, field))}
        texts = {component: text for text, component in saved.items()}
        items = {texts.get(item) or index.format_position(item): item for item in offered} | saved
        choices[field] = [serialise_choice(component, text) for text, component in items.items()]
    return {
        "choices": choices,
        "picture": serialise_outlined_stamp(stamp),
        "result": serialise_candidate(run, run.table[row]) if decisions else None,
        "description": describe_decision(index, decisions[0]) if decisions else "",
        "problems": resolution.problems[first_row],
    }


def _find_neighbours(index: ComponentIndex, row: int) -> list[int]:
    """Return the brightest component of each of the nearest other objects in the image."""
    components, table = index.get_image_components(row), index.run.table
    components = components[index.compute_distances(components, table["x"][row], table["y"][row]).argsort()]
    ids = index.records["object_id"][components]
    nearest = components[np.sort(np.unique(ids, return_index=True)[1])]
    nearest = nearest[index.records["object_id"][nearest] != table["object_id"][row]][:_NEIGHBOUR_COUNT]
    return [index.get_members(index.get_row(component))[0] for component in nearest.tolist()]
