"""Telling a background source seen through diffuse emission from the object's own core or hot spot."""

from dataclasses import replace

import numpy as np

from skysift.measures.structure.objects.records import HULL_COS, HULL_SIN, ObjectImage
from skysift.measures.structure.objects.surroundings import subtract_point_models

#: A point's surroundings are sampled on circles of these radii, in beams.
_RADII_BEAMS = np.array([[1.5], [2.5]])
#: Diffuse emission covers this many square beams, and this fraction of those circles.
_MIN_AREA_BEAMS, _MIN_COVERED_FRACTION = 30.0, 0.8
#: Around a core or a hot spot, the emission exceeds this multiple of the object's mean brightness.
_MAX_SURROUNDING_RATIO = 1.5
#: A knot of the emission itself has less than this multiple of the brightness around it.
_MIN_CONTRAST = 2.0
#: A core lies within this fraction of the root of the outline's area from its centroid.
_CORE_RADIUS_FRACTION = 0.1


def separate_unrelated_points(image: ObjectImage, beam_fwhm: float) -> ObjectImage:
    """Return ``image`` with the unrelated ``own_points`` subtracted and moved to ``other_points``.

    Such a point is off the centre, and lies on emission that is no brighter there than elsewhere.
    ``beam_fwhm`` is in samples.
    """
    mask, points, grid = image.mask, image.own_points, (image.x0, image.y0, image.step)
    if not len(points) or (area := np.count_nonzero(mask)) < _MIN_AREA_BEAMS * beam_fwhm**2:
        return image
    x, y = (points["x"] - image.x0) / image.step, (points["y"] - image.y0) / image.step
    rows, columns = (
        np.rint(np.add.outer(centre, (beam_fwhm * _RADII_BEAMS * direction).ravel()))
        .clip(0, side - 1)
        .astype(int)
        for centre, direction, side in ((y, HULL_SIN, mask.shape[0]), (x, HULL_COS, mask.shape[1]))
    )
    is_covered = mask[rows, columns]
    is_unrelated = is_covered.mean(axis=1) >= _MIN_COVERED_FRACTION
    if not is_unrelated.any():
        return image

    diffuse = image.values.copy()
    subtract_point_models(diffuse, points, *grid)
    surroundings = diffuse[rows, columns].sum(axis=1, where=is_covered) / is_covered.sum(axis=1).clip(1)
    centre_y, centre_x = (indices.mean() for indices in mask.nonzero())
    is_unrelated &= surroundings < _MAX_SURROUNDING_RATIO * diffuse[mask].mean()
    is_unrelated &= points["amplitude"] > _MIN_CONTRAST * surroundings
    is_unrelated &= np.hypot(x - centre_x, y - centre_y) > _CORE_RADIUS_FRACTION * np.sqrt(area)
    values = image.values.copy()
    subtract_point_models(values, points[is_unrelated], *grid)
    other_points = np.concatenate([image.other_points, points[is_unrelated]])
    return replace(image, values=values, own_points=points[~is_unrelated], other_points=other_points)
