"""Photometry within an outline that a user has changed, where the search's segmentation is not available."""

from typing import NamedTuple

import numpy as np
lazy from scipy import ndimage

from skysift.measures.estimation.model import ImageModel
from skysift.measures.resampling import Mask, Records, Values
from skysift.measures.structure.objects.outlines import label_islands, measure_outline
from skysift.measures.structure.objects.records import OUTLINE, ObjectImage, Territory
from skysift.measures.structure.objects.surroundings import subtract_plane, subtract_point_models
from skysift.measures.structure.point_sources import POINT
from skysift.photometry.components import label_peaks
from skysift.photometry.measurement import ObjectMeasurement, measure_object

#: An island above this multiple of the noise that does not touch the outline is another source.
_SOURCE_SNR = 4.0
#: A source's territory extends this many beams beyond its outline.
_TERRITORY_BEAMS = 1.5


class EditedBox(NamedTuple):
    """The normalised pixels from ``(left, top)``, the joined outlines, and those of other objects."""

    values: Values
    mask: Mask
    other_mask: Mask
    left: int
    top: int


def measure_edited_outline(
    box: EditedBox,
    model: ImageModel,
    noise: float,
    components: Records,
    is_detached: Mask,
    unrelated: Records,
) -> tuple[ObjectMeasurement, float, float] | None:
    """Return the measurement and the position of the outline without the detached components, if any is left.

    ``components`` and ``unrelated`` are the search's records of the members, and of the points that it
    subtracted. ``noise`` is in the unit of ``box.values``.
    """
    values, left, top = box.values.copy(), float(box.left), float(box.top)
    beam_pix = model.beam.central_beam.mean_fwhm_pix
    points = np.zeros(len(unrelated), POINT)
    points["x"], points["y"] = unrelated["x"], unrelated["y"]
    points["amplitude"] = unrelated["peak"] / model.levels.noise
    points["xx"], points["xy"], points["yy"] = model.beam.get_covariances(points["x"], points["y"]).T
    subtract_point_models(values, points, left, top, 1)

    mask = box.mask & np.isfinite(values)
    removed = np.zeros_like(mask)
    if is_detached.any():
        peaks, basins = np.unique(label_peaks(values, mask, noise)[mask.ravel()], return_inverse=True)
        peak_y, peak_x = np.divmod(peaks[:, None], mask.shape[1])
        nearest = np.hypot(peak_x + left - components["x"], peak_y + top - components["y"]).argmin(axis=1)
        removed[mask] = is_detached[nearest][basins]
    mask &= ~removed
    if not mask.any():
        return None

    territory = _map_territory(values > _SOURCE_SNR * noise, mask, box.other_mask | removed, beam_pix)
    level_variance = subtract_plane(values, territory, noise, beam_pix) if model.levels.has_sky else 0.0
    outline = np.zeros(1, OUTLINE)[0]
    measure_outline(values, mask, territory, noise, beam_pix, left, top, 1, outline)
    x, y = float(outline["x"]), float(outline["y"])
    beam = model.beam.get_covariances(np.array([x]), np.array([y]))[0]
    image = ObjectImage(
        values,
        mask,
        territory,
        left,
        top,
        1,
        noise,
        model,
        points[:0],
        points,
        beam,
        outline["fit"],
        level_variance,
        label_islands(mask)[1],
    )
    return measure_object(image), x, y


def _map_territory(is_bright: Mask, mask: Mask, other_mask: Mask, beam_pix: float) -> np.ndarray:
    """Assign each sample near an outline, or near a source that has none, to the nearest one."""
    islands, _ = ndimage.label(is_bright)
    other_mask = (other_mask | (is_bright & ~np.isin(islands, islands[mask]))) & ~mask
    distances, nearest = ndimage.distance_transform_edt(~(mask | other_mask), return_indices=True)
    owners = np.where(mask[tuple(nearest)], Territory.OWN, Territory.OTHER)
    return np.where(distances <= _TERRITORY_BEAMS * beam_pix, owners, Territory.FREE).astype(np.uint8)
