"""Selecting one detection of each object or catalogue row that appears in several mosaics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from skysift.array_types import Floats, Indices
from skysift.coordinates.spherical import compute_separation_deg, to_unit_vectors
from skysift.measures.resampling import Mask, Records
from skysift.search.flags import TRUNCATED, Flag
from skysift.search.mosaics.overlaps import OVERLAP, POSITION_TOLERANCE_PIX, SurveyRows
from skysift.search.records.footprint import are_same_band, describe_band_difference
from skysift.search.records.rows import Rows

#: Local noise is uncertain by about a tenth, so values within this factor count as equal.
MAX_EQUAL_NOISE_RATIO = 1.3
#: Above this signal-to-noise ratio a source is certainly detected.
MIN_SIGNIFICANT_SNR = 5.0
#: Two detections of one object differ in extent by less than this factor, unless one is only a part.
MAX_SIZE_RATIO = 2.5
#: Two detections show the same emission if this fraction of one's outline, or of its cut, is in the other.
MIN_SHARED_FRACTION = 0.4
#: Two parts meet if this fraction of each one's cut is in the other. At a corner, a cut is shared by three.
MIN_CONTINUED_FRACTION = 0.15
#: An image truncates an object if this fraction of the object's outline in another image is outside it.
MIN_OUTSIDE_FRACTION = 0.1
#: Noise moves an object's centre by up to this fraction of its radius.
POSITION_TOLERANCE_FRACTION = 0.3
#: Two images with this many overlapping objects show the same sky only if this fraction of them match.
MIN_OVERLAP_COUNT, MIN_MATCHED_FRACTION = 6, 1 / 3
_DIFFERENT_SKY = "their headers claim the same sky, but their objects differ"


class UnmergedImages(NamedTuple):
    """Why an image was not merged with another that overlaps it."""

    other_index: int
    reason: str


class DeduplicationResult(NamedTuple):
    """The rows to keep, which of those another mosaic shows to be partial, and remarks by image index.

    ``parts`` has the rows of each object that no mosaic shows whole, with the kept one first.
    """

    kept_indices: Indices
    is_partial: Mask
    unmerged: dict[int, UnmergedImages]
    parts: Sequence[Indices] = ()


def select_catalogue_detections(survey: SurveyRows, noise: Floats) -> DeduplicationResult:
    """Select one detection of each catalogue row, from the band with the smallest beam that scores it."""
    rows, image_indices, footprints = survey.rows, survey.image_indices, survey.footprints
    if np.bincount(rows["catalogue_index"]).max(initial=0) <= 1:
        return DeduplicationResult(np.arange(len(rows)), np.zeros(len(rows), bool), {})
    _, groups = np.unique(rows["catalogue_index"], return_inverse=True)
    beams = np.array([footprint.beam_arcsec for footprint in footprints])[image_indices]
    sharpest = image_indices[_argmin_by_group(groups, beams, np.isnan(rows["complexity"]))][groups]
    is_same_band = are_same_band(footprints, image_indices, sharpest)
    unmerged = _describe_other_bands(survey, image_indices[~is_same_band], sharpest[~is_same_band])

    # The rows of one object are judged together, so that they come from one mosaic and share an object_id.
    owners = np.where(
        rows["object_id"] > 0, rows["object_id"], survey.objects.count + 1 + np.arange(len(rows))
    )
    _, owners = np.unique(owners, return_inverse=True)
    nearest = _argmin_by_group(owners, rows["edge_distance"])[owners]
    is_truncated = (np.bincount(owners, rows["flags"] & TRUNCATED) > 0)[owners]
    indices = np.flatnonzero(is_same_band)
    criteria: tuple[NDArray, ...] = is_truncated, noise[nearest], rows["edge_distance"][nearest]
    best = indices[_select_best(rows[indices], groups[indices], *(values[indices] for values in criteria))]
    return DeduplicationResult(best, np.zeros(len(best), bool), unmerged)


def deduplicate_objects(survey: SurveyRows, noise: Floats) -> DeduplicationResult:
    """Select rows of a blind scan, so that each object comes from one mosaic only.

    ``noise`` is each row's local noise, in one unit.
    """
    rows, image_indices = survey.rows, survey.image_indices
    large, small = survey.find_neighbours()
    if not len(large):
        return DeduplicationResult(np.arange(len(rows)), np.zeros(len(rows), bool), {})
    large, small, large_overlap, small_overlap, unmerged = _select_comparable_pairs(survey, large, small)

    shared = np.maximum(large_overlap["covered"], small_overlap["covered"]) >= MIN_SHARED_FRACTION
    is_continued = (
        np.minimum(large_overlap["continued"], small_overlap["continued"]) >= MIN_CONTINUED_FRACTION
    )
    is_same = is_continued | (shared & _have_similar_size(survey, large, small))
    graph = coo_array((np.ones(is_same.sum()), (large[is_same], small[is_same])), shape=(len(rows),) * 2)
    _, groups = connected_components(graph, directed=False)

    # One lobe of a double can be whole in its mosaic, while the other is beyond an edge or in a blank.
    is_partial, is_truncated = np.zeros(len(rows), bool), rows["flags"] & TRUNCATED > 0
    for own, other, overlap in ((large, small, small_overlap), (small, large, large_overlap)):
        is_partial[own[is_same & (overlap["outside"] >= MIN_OUTSIDE_FRACTION)]] = True
        is_near_blank = (rows["edge_distance"] * survey.pixel_arcsec)[own] < 2 * survey.radius_arcsec[other]
        is_truncated[own[is_same & is_near_blank & (overlap["covered"] < 1 - MIN_SHARED_FRACTION)]] = True
    is_truncated |= is_partial

    # A mosaic with a complete detection keeps all its rows of the group: it may resolve what another blends.
    # If there is none, the part with the highest score represents the object.
    best = _select_best(rows, groups, is_truncated, noise, rows["edge_distance"])[groups]
    best_part = _argmin_by_group(groups, -rows["complexity"], rows["flags"] & Flag.ARTEFACT.value)[groups]
    is_whole = ~is_truncated[best]
    is_kept = np.where(is_whole, image_indices == image_indices[best], np.arange(len(rows)) == best_part)

    # A small object in the outline of a large one from another mosaic is a part of it, unless that mosaic
    # lists the small one too, it is complete and of similar complexity, or the large one is an artefact.
    is_inside = np.maximum(small_overlap["covered"], small_overlap["continued"]) >= MIN_SHARED_FRACTION
    large, small = large[is_inside & ~is_same], small[is_inside & ~is_same]
    group_keys = groups.astype(np.int64) * len(survey.footprints)
    is_in_both = np.isin(group_keys[small] + image_indices[large], group_keys + image_indices)
    is_part = is_truncated[small] | (rows["complexity"][small] <= rows["complexity"][large] / 2)
    is_real = rows["flags"][large] & Flag.ARTEFACT.value == 0
    is_listed = is_kept[large] | (~is_whole[large] & is_truncated[small])
    is_kept[small[is_listed & is_real & is_part & ~is_in_both]] = False

    indices = np.flatnonzero(~is_whole & is_kept[best_part] & (np.bincount(groups)[groups] > 1))
    indices = indices[np.lexsort((-rows["complexity"][indices], ~is_kept[indices], groups[indices]))]
    parts = np.split(indices, np.flatnonzero(is_kept[indices]))[1:]
    return DeduplicationResult(np.flatnonzero(is_kept), is_partial[is_kept], unmerged, parts)


def _select_best(
    rows: Rows, groups: Indices, is_truncated: Mask, noise: Floats, edge_distance: Floats
) -> Indices:
    """Return the index of the best row in each of ``groups``, which are numbered from 0 with no gap.

    The criteria are, in order: a finite score; no truncation by an edge or blank; a source not much
    fainter than in another row, as it is in a residual image; low ``noise``; and the edge distance.
    """
    tier = 2 * np.isnan(rows["complexity"]) + is_truncated
    max_snr = rows["snr"][_argmin_by_group(groups, -rows["snr"], tier)][groups]
    tier = 2 * tier + ((max_snr > MIN_SIGNIFICANT_SNR) & ~(rows["snr"] >= max_snr / 2))
    min_noise = noise[_argmin_by_group(groups, noise, tier)][groups]
    return _argmin_by_group(groups, -edge_distance, noise > MAX_EQUAL_NOISE_RATIO * min_noise, tier)


def _argmin_by_group(groups: Indices, *keys: NDArray) -> Indices:
    """Return the first row of each group when sorted by ``keys``, of which the last is the primary one."""
    order = np.lexsort((*keys, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]


def _have_similar_size(survey: SurveyRows, large: Indices, small: Indices) -> Mask:
    return survey.radius_arcsec[large] <= MAX_SIZE_RATIO * survey.radius_arcsec[small]


def _select_comparable_pairs(
    survey: SurveyRows, large: Indices, small: Indices
) -> tuple[Indices, Indices, Records, Records, dict[int, UnmergedImages]]:
    """Return the pairs from images of one band and one sky, each row's `OVERLAP`, and remarks on the others.

    Parts cut from a mosaic often keep its header unchanged. Two images of one sky have matches: objects
    that agree in centre and size. A copied header also puts one position on the same pixel of both, and
    cutouts have a source at their centres, so between such images one match counts only if it is exact.
    """
    rows = survey.rows
    earlier, later = np.sort([survey.image_indices[large], survey.image_indices[small]], axis=0)
    _, pair_indices = np.unique(earlier * len(survey.footprints) + later, return_inverse=True)

    def count_objects(mask: Mask) -> Indices:
        """Return, for each pair of rows, the number of rows that ``mask`` selects in their two images."""
        keys = np.concatenate([pair_indices[mask] * len(rows) + side[mask] for side in (large, small)])
        return np.bincount(np.unique(keys) // len(rows), minlength=pair_indices.max() + 1)[pair_indices]

    ra, dec, complexity = rows["ra"], rows["dec"], rows["complexity"]
    pixel_arcsec = survey.pixel_arcsec[large]
    offset_pix = 3600 * compute_separation_deg(ra[large], dec[large], ra[small], dec[small]) / pixel_arcsec
    tolerance_pix = POSITION_TOLERANCE_FRACTION * survey.radius_arcsec[large] / pixel_arcsec
    is_centred = offset_pix <= np.maximum(tolerance_pix, POSITION_TOLERANCE_PIX)
    matched_count = count_objects(is_centred & _have_similar_size(survey, large, small))
    exact_count = count_objects((offset_pix < 0.01) & np.isclose(complexity[large], complexity[small], 1e-4))
    origins = to_unit_vectors(
        *np.transpose(
            [image.sky.to_icrs(0, 0) if image.sky else (np.nan,) * 2 for image in survey.footprints]
        )
    )
    origin_offset_pix = (
        3600 * np.degrees(np.linalg.norm(origins[earlier] - origins[later], axis=1)) / pixel_arcsec
    )
    is_different_sky = (origin_offset_pix < 0.1) & (matched_count < MIN_OVERLAP_COUNT) & (exact_count == 0)

    is_same_band = are_same_band(survey.footprints, earlier, later)
    is_measured = is_same_band & ~is_different_sky
    large_overlap, small_overlap = np.zeros((2, len(large)), OVERLAP)
    large_overlap[is_measured] = survey.measure_overlaps(large[is_measured], small[is_measured])
    small_overlap[is_measured] = survey.measure_overlaps(small[is_measured], large[is_measured])
    is_complete = (rows["flags"][large] | rows["flags"][small]) & TRUNCATED == 0
    is_complete &= (large_overlap["outside"] == 0) & (small_overlap["outside"] == 0)
    overlap_count = count_objects(is_complete & (large_overlap["covered"] + small_overlap["covered"] > 0))
    is_different_sky |= (overlap_count >= MIN_OVERLAP_COUNT) & (
        matched_count < MIN_MATCHED_FRACTION * overlap_count
    )

    unmerged = {
        index: UnmergedImages(other_index, _DIFFERENT_SKY)
        for index, other_index in _find_first_partners(later[is_different_sky], earlier[is_different_sky])
    } | _describe_other_bands(survey, later[~is_same_band], earlier[~is_same_band])
    is_kept = is_same_band & ~is_different_sky
    return large[is_kept], small[is_kept], large_overlap[is_kept], small_overlap[is_kept], unmerged


def _find_first_partners(image_indices: Indices, other_indices: Indices) -> list[list[int]]:
    """Return each distinct value of ``image_indices`` with the lowest of its ``other_indices``."""
    first = _argmin_by_group(image_indices, other_indices)
    return np.column_stack([image_indices[first], other_indices[first]]).tolist()


def _describe_other_bands(
    survey: SurveyRows, image_indices: Indices, other_indices: Indices
) -> dict[int, UnmergedImages]:
    footprints = survey.footprints
    return {
        index: UnmergedImages(other, describe_band_difference(footprints[index], footprints[other]))
        for index, other in _find_first_partners(image_indices, other_indices)
    }
