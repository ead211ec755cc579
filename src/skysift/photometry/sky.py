"""From measurements in pixels to the sky: positions, janskys, angular sizes and position angles."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skysift.coordinates.wcs import STENCIL_X, STENCIL_Y, CelestialWcs, compute_stencil_jacobian
from skysift.measures.resampling import Floats, Indices, Records
from skysift.photometry.components import PIXEL_COMPONENT
from skysift.photometry.measurement import MEASUREMENT, ObjectMeasurement
from skysift.photometry.size import DIRECTION_COUNT, compute_sky_sizes
from skysift.photometry.units import FluxScale, compute_flux_factors

#: A component of an object. ``x`` and ``y`` are in the pixels of the object's image, ``ra`` and ``dec`` in
#: ICRS degrees, ``peak`` in the image's unit and ``flux`` in janskys. ``membership`` is a `Membership`.
COMPONENT = np.dtype(
    [
        ("object_id", "i8"),
        *((name, "f8") for name in ("x", "y", "ra", "dec", "peak", "flux")),
        ("membership", "u1"),
    ]
)


class ImageObjects(NamedTuple):
    """The measurements of one image's objects, and what converts them."""

    measurements: Sequence[ObjectMeasurement]
    sky: CelestialWcs | None
    flux_scale: FluxScale


class SkyMeasurements(NamedTuple):
    """Each object's value in each column, its `COMPONENT` records, and the ICRS positions of the rows."""

    columns: dict[str, Floats]
    components: Records
    row_ra: Floats
    row_dec: Floats


def convert_to_sky(
    images: Sequence[ImageObjects], row_x: Floats, row_y: Floats, row_images: Indices
) -> SkyMeasurements:
    """Convert the objects of several images, which are numbered from 1 in order.

    The positions of rows, in the images of index ``row_images``, are converted too, because a call of the WCS
    costs the same for one position as for fifty.
    """
    measurements = [measurement for image in images for measurement in image.measurements]
    counts = [len(image.measurements) for image in images]
    values = np.array([measurement.values for measurement in measurements], MEASUREMENT)
    widths = np.reshape([measurement.widths_pix for measurement in measurements], (-1, DIRECTION_COUNT))
    parts = np.frombuffer(b"".join(item.components.tobytes() for item in measurements), PIXEL_COMPONENT)
    object_images = np.arange(len(images)).repeat(counts)
    part_objects = np.arange(len(values)).repeat([len(item.components) for item in measurements])

    centre_x, centre_y = (values["x_min"] + values["x_max"]) / 2, (values["y_min"] + values["y_max"]) / 2
    positions = _to_icrs(
        [image.sky for image in images],
        np.concatenate([row_x, parts["x"], np.add.outer(centre_x, STENCIL_X).ravel()]),
        np.concatenate([row_y, parts["y"], np.add.outer(centre_y, STENCIL_Y).ravel()]),
        np.concatenate([row_images, object_images[part_objects], object_images.repeat(len(STENCIL_X))]),
    )
    rows, part_positions, stencils = np.split(positions, [len(row_x), len(row_x) + len(parts)], axis=1)
    jacobians = compute_stencil_jacobian(*stencils.reshape(2, -1, len(STENCIL_X)))
    factors = compute_flux_factors([image.flux_scale for image in images], counts, jacobians)

    components = np.empty(len(parts), COMPONENT)
    for name in ("x", "y", "peak", "membership"):
        components[name] = parts[name]
    components["object_id"], components["flux"] = part_objects + 1, parts["pixel_sum"] * factors[part_objects]
    components["ra"], components["dec"] = part_positions
    components = components[np.lexsort((-parts["peak"], ~parts["membership"], part_objects))]

    columns = {name: values[name] for name in MEASUREMENT.names or ()}
    columns["flux"] = columns.pop("pixel_sum") * factors
    columns["flux_error"] = columns.pop("pixel_sum_error") * factors
    columns["size"] = widths.max(axis=1)
    columns["size_arcsec"], columns["position_angle"] = compute_sky_sizes(widths, jacobians)
    return SkyMeasurements(columns, components, *rows)


def _to_icrs(skies: Sequence[CelestialWcs | None], x: Floats, y: Floats, image_indices: Indices) -> Floats:
    """Return RA and Dec as two rows, with one call of each image's WCS. They are NaN without a WCS."""
    order = image_indices.argsort(kind="stable")
    bounds = image_indices[order].searchsorted(np.arange(len(skies) + 1)).tolist()
    x, y, positions = x[order], y[order], np.full((2, len(order)), np.nan)
    for sky, (start, stop) in zip(skies, pairwise(bounds), strict=True):
        if sky is not None and stop > start:
            positions[0, start:stop], positions[1, start:stop] = sky.to_icrs(x[start:stop], y[start:stop])
    return positions[:, order.argsort()]
