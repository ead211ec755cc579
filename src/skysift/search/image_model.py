"""From an image's header and the user's settings to its `ImageModel`."""

from dataclasses import replace

import numpy as np

from skysift.coordinates.beam import Beam, PixelBeam
from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.measures.base import Pixels, Reader
from skysift.measures.estimation.covariance import make_covariance
from skysift.measures.estimation.local_beam import BeamField
from skysift.measures.estimation.model import ImageModel, estimate_image_model
from skysift.measures.parameters import PARAMETERS

MIN_BEAM_PIX = 0.5
#: In an image narrower than this, no projection changes the beam or leaves the sky.
_MIN_WIDE_FIELD_ARCSEC = 1800
#: The beam is carried through the WCS at this many positions along each axis.
_NODE_COUNT = 33
#: Near a projection's singularity, the beam's variance is limited to this multiple of the central one.
_MAX_VARIANCE_RATIO = 36
#: An interferometer images on the plane of these projections, so its beam is the same in every pixel.
_IMAGING_PROJECTIONS = ("SIN", "NCP")


def convert_user_beam(beam: Beam, image: Image) -> PixelBeam:
    """Convert the user's beam to pixels. One under `MIN_BEAM_PIX` was given in the wrong unit."""
    pixel_beam = beam.to_pixels(image.sky)
    if pixel_beam.major_pix < MIN_BEAM_PIX:
        raise SkysiftError(
            f"a beam of {beam.describe()} is only {pixel_beam.major_pix:.2g} pixels wide: "
            'bare widths are in arcseconds, so give any other unit, as in `beam="0.0015deg"`'
        )
    return pixel_beam


def build_image_model(
    image: Image, read: Reader, user_beam: Beam | None, likely_beam: PixelBeam | None
) -> ImageModel:
    """Estimate an image's beam and noise. The user's beam is trusted; the header's is validated.

    ``likely_beam`` was measured on similar images, and stands in for a missing one.
    """
    if user_beam:
        convert_user_beam(user_beam, image)
    stated, pixel_arcsec = user_beam or image.beam, image.sky.pixel_arcsec if image.sky else np.nan
    beam = (
        _make_beam_field(stated, image)
        if stated
        else likely_beam and BeamField.from_beam(likely_beam, image.shape)
    )
    model = estimate_image_model(read, image.shape, beam, user_beam is not None, pixel_arcsec, PARAMETERS)
    return model if stated else replace(model, is_beam_measured=True)


def _is_wide_field(image: Image) -> bool:
    return image.sky is not None and max(image.shape) * image.sky.pixel_arcsec > _MIN_WIDE_FIELD_ARCSEC


def _make_beam_field(beam: Beam, image: Image) -> BeamField:
    nominal = BeamField.from_beam(beam.to_pixels(image.sky), image.shape)
    if (
        not image.sky
        or not _is_wide_field(image)
        or beam.unit == "px"
        or image.sky.projection in _IMAGING_PROJECTIONS
    ):
        return nominal
    y, x = (np.linspace(0, side - 1, _NODE_COUNT) for side in image.shape)
    nodes = make_covariance(*beam.to_local_pixels(image.sky, x, y[:, None]))
    nodes = np.where(np.isfinite(nodes).all(axis=2, keepdims=True), nodes, nominal.central)
    ratios = (nodes[..., 0] + nodes[..., 2]) / (nominal.central[0] + nominal.central[2])
    return BeamField(nodes / np.maximum(ratios / _MAX_VARIANCE_RATIO, 1)[..., None], image.shape)


def read_sky_pixels(image: Image, rows: slice, columns: slice) -> Pixels:
    """Read a region, with NaN for the pixels outside the projection's domain."""
    pixels = image.read(rows, columns)
    if image.sky is None or not _is_wide_field(image) or pixels.dtype == np.uint8:
        return pixels
    x, y = np.arange(columns.start, columns.stop), np.arange(rows.start, rows.stop)
    probe_x, probe_y = (np.linspace(axis[0], axis[-1], 5) for axis in (x, y))
    if not image.sky.is_on_sky(probe_x, probe_y[:, None]).all():
        for row, values in zip(y, pixels, strict=True):
            values[~image.sky.is_on_sky(x, row)] = np.nan
    return pixels
