"""Association: joining the islands and points that are parts of one source, most likely pairs first."""

import math
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from skysift.measures.jit import compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Floats, Indices, Records
from skysift.measures.structure.islands import find_root, merge_part
from skysift.measures.structure.likelihood import Field, compute_pair_ratio
from skysift.measures.structure.multiscale import Mapper

#: Each part is compared with this many of its nearest neighbours, and again among each heavier quarter.
_NEIGHBOUR_COUNT = 8
#: With no more parts than this, every pair is compared.
_MAX_EXHAUSTIVE_COUNT = 40
#: Threads share the parts in batches of about this many.
_BATCH_SIZE = 2048
#: A group that has grown is compared with its neighbours again, up to this many times in all.
_PASS_COUNT = 3
#: A pair of lobes earns bits from this likelihood ratio, below which the link itself is in doubt.
_CERTAIN_RATIO = 1.2


def _query_nearest(tree: KDTree, positions: Floats, ranks: Any, mapper: Mapper) -> tuple[Floats, Indices]:
    """Return the result of `KDTree.query`, computed in batches."""
    batches = np.array_split(positions, len(positions) // _BATCH_SIZE + 1)
    distances, indices = zip(*mapper(partial(tree.query, k=ranks), batches), strict=True)
    return np.concatenate(distances), np.concatenate(indices)


def estimate_crowding(parts: Records, point_count: int, field: Field, mapper: Mapper) -> Floats:
    """Return how much denser the points, which come first, are around each part than in the field."""
    if point_count <= 2 * _NEIGHBOUR_COUNT:
        return np.ones(len(parts))
    positions = np.c_[parts["x"], parts["y"]]
    tree = KDTree(positions[:point_count], balanced_tree=False)
    radius = _query_nearest(tree, positions, [2 * _NEIGHBOUR_COUNT], mapper)[0][:, 0] / field.beam_pix
    # Half of the neighbours are discounted, for chance and for the parts of one source.
    return np.maximum(_NEIGHBOUR_COUNT / (np.pi * radius**2) / field.point_density, 1)


def associate_parts(
    parts: Records,
    roots: Indices,
    crowding: Floats,
    field: Field,
    parameters: StructureParameters,
    mapper: Mapper,
) -> None:
    """Join groups of parts in place.

    The record of each part's element of ``roots`` describes its whole group.
    """
    if (count := len(parts)) < 2:
        return
    is_few = count <= _MAX_EXHAUSTIVE_COUNT
    starts, neighbours, pairs = _list_all_neighbours(count) if is_few else _find_neighbours(parts, mapper)
    context = starts, neighbours, crowding, field, parameters.record
    batches = [pairs[start : start + 4 * _BATCH_SIZE] for start in range(0, len(pairs), 4 * _BATCH_SIZE)]
    ratios = np.concatenate(list(mapper(lambda batch: _rate_pairs(parts, batch, *context), batches)))
    order = (-ratios).argsort(kind="stable")
    _join_pairs(parts, parts.copy(), pairs[order], ratios[order], roots, *context)


@lru_cache(maxsize=_MAX_EXHAUSTIVE_COUNT + 1)
def _list_all_neighbours(count: int) -> tuple[Indices, Indices, Indices]:
    pairs = np.column_stack(np.triu_indices(count, 1))
    return count * np.arange(count + 1), np.tile(np.arange(count), count), pairs


def _find_neighbours(parts: Records, mapper: Mapper) -> tuple[Indices, Indices, Indices]:
    """Return symmetric adjacency lists, as offsets and indices, and each pair of neighbours once."""
    positions, count = np.c_[parts["x"], parts["y"]], len(parts)
    radii = 3 * np.sqrt(parts["xx"] + parts["yy"])
    large = np.flatnonzero(radii > 3 * radii.min())
    members = np.argsort(-parts["mass"], kind="stable")
    tree = KDTree(positions[members], balanced_tree=False)
    inside = tree.query_ball_point(positions[large], radii[large], return_sorted=False)
    first = [large.repeat([len(found) for found in inside])]
    second = [members[np.fromiter(chain.from_iterable(inside), np.int64)]]
    while len(members) > 1:
        tree = tree if tree.n == len(members) else KDTree(positions[members], balanced_tree=False)
        nearest = _query_nearest(tree, tree.data, min(_NEIGHBOUR_COUNT + 1, len(members)), mapper)[1]
        first.append(members.repeat(nearest.shape[1]))
        second.append(members[nearest].ravel())
        members = members[: len(members) // 4 if len(members) > _NEIGHBOUR_COUNT else 0]
    keys = np.concatenate(
        [
            one * count + other
            for ends in ((first, second), (second, first))
            for one, other in zip(*ends, strict=True)
        ]
    )
    del first, second
    keys.sort()
    keys = keys[np.append(True, keys[1:] > keys[:-1])]
    starts, neighbours = keys.searchsorted(count * np.arange(count + 1)), keys % count
    return starts, neighbours, np.column_stack(np.divmod(keys[keys // count < neighbours], count))


@compile_kernel
def _rate_pairs(
    parts: Records,
    pairs: Indices,
    starts: Indices,
    neighbours: Indices,
    crowding: Floats,
    field: Field,
    parameters: Any,
) -> Floats:
    ratios = np.empty(len(pairs))
    for index in range(len(pairs)):
        first, second = pairs[index, 0], pairs[index, 1]
        heavier = first if parts[first].mass > parts[second].mass else second
        cores = neighbours[starts[heavier] : starts[heavier + 1]]
        local = (crowding[first] + crowding[second]) / 2
        ratios[index] = compute_pair_ratio(
            parts[first], parts[second], parts, cores, local, field, parameters
        )[0]
    return ratios


@compile_kernel
def _join_pairs(
    parts: Records,
    originals: Records,
    pairs: Indices,
    ratios: Floats,
    roots: Indices,
    starts: Indices,
    neighbours: Indices,
    crowding: Floats,
    field: Field,
    parameters: Any,
) -> None:
    """Take the pairs best first, and judge each by the groups that its ends belong to by then."""
    last_change = np.zeros(len(parts))
    for sweep in range(_PASS_COUNT):
        for index in range(len(pairs)):
            first, second = find_root(roots, pairs[index, 0]), find_root(roots, pairs[index, 1])
            # A pair is judged again only if one of its groups has changed.
            is_rejected = ratios[index] <= 1 and first == pairs[index, 0] and second == pairs[index, 1]
            if first == second or max(last_change[first], last_change[second]) < max(sweep, int(is_rejected)):
                continue
            if parts[first].mass < parts[second].mass:
                first, second = second, first
            group, other = parts[first], parts[second]
            cores = neighbours[starts[first] : starts[first + 1]]
            local = (crowding[first] + crowding[second]) / 2
            ratio, lobe_ratio, core = compute_pair_ratio(
                group, other, originals, cores, local, field, parameters
            )
            if ratio > 1:
                # The surprise of a second lobe is information, unless that lobe may itself be noise.
                link_bits = min(
                    0.5 * math.log2(1 + (lobe_ratio / _CERTAIN_RATIO) ** 2),
                    2 * (other.mass - min(other.bits, 2 * parameters.floor_bits)),
                )
                merge_part(group, other)
                group.bits, group.mass = group.bits + link_bits, group.mass + link_bits
                roots[second], last_change[first] = first, sweep + 1
                root = find_root(roots, core if core >= 0 else first)
                if root != first and parts[root].xx + parts[root].yy < 0.2 * (group.xx + group.yy):
                    merge_part(group, parts[root])
                    roots[root] = first
    for index in range(len(parts)):
        roots[index] = find_root(roots, index)
