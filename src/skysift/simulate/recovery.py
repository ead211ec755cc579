"""Match injected sources to the candidates of a search."""

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree


def match_injected_sources(
    injected: Table, candidates: Table, beam_pix: float
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the highest complexity on each source, and its index in ``candidates``; 0 and -1 for none.

    A candidate is on a source if its centre is within the source's radius plus one beam. Both tables hold
    ``x`` and ``y`` in the same image, and ``injected`` holds ``size``.
    """
    scores = np.asarray(candidates["complexity"])
    scored = np.flatnonzero(np.isfinite(scores))
    tree = KDTree(np.column_stack([np.asarray(candidates[axis])[scored] for axis in "xy"]))
    positions = np.column_stack([np.asarray(injected[axis]) for axis in "xy"])
    matches = tree.query_ball_point(positions, np.asarray(injected["size"]) / 2 + beam_pix)
    indices = np.array([max(scored[match], key=scores.__getitem__, default=-1) for match in matches], np.intp)
    return np.append(scores, 0.0)[indices], indices
