"""A thumbnail of a whole mosaic, to show a candidate's location."""

import math
from typing import NamedTuple

import numpy as np

from skysift.io.images.reader import Image
from skysift.measures.background import estimate_background_and_noise
from skysift.visualization import thumbnails

_MAX_SIDE = 300
_STRIP_PIXELS = 4_000_000


class Overview(NamedTuple):
    """A thumbnail as a data URL, and the rows and columns of the image that it spans."""

    url: str
    shape: tuple[int, int]
    origin: str

    def locate_pixel(self, x: float, y: float) -> tuple[float, float]:
        """Return a pixel's position as fractions of the thumbnail, from its left and top edges."""
        row_fraction = (y + 0.5) / self.shape[0]
        return (x + 0.5) / self.shape[1], 1 - row_fraction if self.origin == "lower" else row_fraction


def make_overview(image: Image) -> Overview:
    """Downsample ``image`` in strips. Each block keeps its brightest pixel, so sources stay visible."""
    height, width = image.shape
    step = math.ceil(max(height, width) / _MAX_SIDE)
    strip_height = step * max(1, _STRIP_PIXELS // (step * width))
    strips = []
    for start in range(0, height, strip_height):
        strip = image.read(slice(start, min(start + strip_height, height)), slice(0, width))
        for axis in (1, 0):
            strip = np.fmax.reduceat(strip, np.arange(0, strip.shape[axis], step), axis=axis)
        strips.append(strip)
    binned = np.vstack(strips).astype(np.float32)
    background, noise = estimate_background_and_noise(binned)
    stretch = thumbnails.choose_stretch(np.minimum(binned, background + 60 * noise) if noise else binned)
    thumbnail = thumbnails.apply_colormap(binned, stretch, thumbnails.SKY_COLOURS, image.origin)
    return Overview(
        thumbnails.to_data_url(thumbnail), (thumbnail.height * step, thumbnail.width * step), image.origin
    )
