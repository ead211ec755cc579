"""The JSON that describes a run and its candidates, for both the served page and the offline gallery."""

import math
from contextlib import suppress
from pathlib import PurePath

import numpy as np
from astropy.table import Row

from skysift.errors import SkysiftError
from skysift.runs.folder import Run
from skysift.runs.population.orders import Population
from skysift.search.flags import flag_names
from skysift.visualization import thumbnails
from skysift.visualization.stamp_reader import StampReader
lazy from skysift.ranking.stratified_sample import Estimate
lazy from skysift.runs.labels import Annotation

type JsonObject = dict[str, object]

_NUMERIC_COLUMNS = ("x", "y", "ra", "dec", "size", "size_arcsec", "complexity", "snr")
#: Runs of format version 1 lack these.
_OBJECT_COLUMNS = ("flux", "flux_error", "position_angle", "component_count", "novelty")
#: A card names at most this many of its object's catalogue rows.
_MAX_ROW_NAMES = 50
_EXPLANATION_SIDE_PIX = 48


def serialise_run(run: Run) -> JsonObject:
    """Return the data for the page's header and colour bars."""
    measure = run.parse_settings().measure
    palettes = {"sky": thumbnails.SKY_COLOURS, "map": thumbnails.SCORE_COLOURS}
    levels = np.linspace(0, thumbnails.MAX_LEVEL, 17).astype(int)
    return {
        "name": run.path.resolve().name,
        "measure": measure.name,
        "unit": f"{measure.unit}s",
        "total": len(run.table),
        "card_count": int(np.count_nonzero(run.row_groups.is_first)),
        "selected": len(run.row_groups.deduplicate(np.flatnonzero(run.table["is_complex"]))),
        "palettes": {
            name: [f"#{rgb.tobytes().hex()}" for rgb in colours[levels]] for name, colours in palettes.items()
        },
    }


def serialise_candidate(run: Run, row: Row) -> JsonObject:
    """Return a candidate's card, with None for NaN, which JSON lacks."""
    numbers = {name: float(row[name]) for name in _NUMERIC_COLUMNS}
    numbers |= {name: float(row[name]) if name in row.colnames else math.nan for name in _OBJECT_COLUMNS}
    members = run.row_groups.get_members(row.index)
    return {
        "index": int(row.index),
        "rank": int(row["rank"]),
        "name": str(row["name"]),
        "file": PurePath(str(row["file"])).name,
        "selected": bool(row["is_complex"]),
        "row_count": len(members),
        "row_names": run.table["name"].value[members[:_MAX_ROW_NAMES]].tolist(),
        "flags": list(flag_names(int(row["flags"]))),
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
    }


def serialise_explanation(
    run: Run, population: Population, stamp_reader: StampReader, index: int
) -> JsonObject | None:
    """Return the pictures and neighbours that say why row ``index`` is unusual, if it has a novelty."""
    if (explanation := population.explain_novelty(index)) is None:
        return None
    peak = max(explanation.observed.max(), explanation.predicted.max())
    stretch, origin = thumbnails.Stretch(0, peak, peak), "lower"
    with suppress(SkysiftError, OSError):  # The shape is stored, so it is shown even if the image is gone.
        origin = stamp_reader.open_image(str(run.table["file"][index])).origin
    palettes = thumbnails.SKY_COLOURS, thumbnails.SKY_COLOURS, thumbnails.SCORE_COLOURS
    return {
        "novelty": float(population.novelty[index]),
        "unexplained_fraction": float(explanation.unexplained.sum()),
        "urls": [
            thumbnails.to_data_url(thumbnails.apply_colormap(values, stretch, colours, origin))
            for values, colours in zip(
                explanation.render_templates(_EXPLANATION_SIDE_PIX), palettes, strict=True
            )
        ],
        "neighbours": [serialise_candidate(run, run.table[row]) for row in explanation.neighbours],
    }


def serialise_annotation(annotation: Annotation, *, with_notes: bool = True) -> JsonObject:
    """Return the consensus label and each author's answer."""
    return {
        "label": annotation.consensus.label,
        "is_disputed": annotation.is_disputed,
        "conflicts": annotation.conflicts,
        "answers": [
            {
                "author": author,
                "label": entry.label,
                "tags": entry.tags,
                "note": entry.note if with_notes else "",
                "source": entry.source if entry.is_imported else "",
                "joined": entry.joined,
                "detached": entry.detached,
            }
            for author, entry in annotation.entries.items()
        ],
    }


def serialise_estimate(estimate: Estimate) -> JsonObject:
    """Return ``estimate`` with each interval as a list and each stratum as an object."""
    return vars(estimate) | {"strata": [stratum._asdict() for stratum in estimate.strata]}
