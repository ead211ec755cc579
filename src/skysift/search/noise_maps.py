"""Users' own noise maps: their pairing with images, and their conversion to the image's unit."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skysift.errors import SkysiftError
from skysift.io.files import to_absolute_path
from skysift.io.images.reader import Image, open_image
from skysift.io.images.units import compute_unit_scale
from skysift.measures.base import Pixels
from skysift.search.names import get_file_stem

#: Placeholders in a noise map's path, for the image's name without its suffix and for its directory.
STEM_PLACEHOLDER, DIRECTORY_PLACEHOLDER = "{stem}", "{folder}"


@dataclass(frozen=True)
class NoiseMap:
    """The standard deviation at each pixel of an image. ``scale`` converts it to the image's unit."""

    image: Image
    scale: float = 1.0

    def read(self, rows: slice, columns: slice) -> Pixels:
        """Return a part of the map, with NaN wherever it is not positive."""
        noise = self.image.read(rows, columns)
        return np.where(noise > 0, noise * self.scale, np.nan).astype(np.float32, copy=False)


def open_noise_map(source: Any, image: Image, plane: Any = None) -> NoiseMap:
    """Open a noise map and check its shape and unit against ``image``."""
    try:
        noise = open_image(source)
    except SkysiftError as error:
        try:  # A cube's noise map may be one plane or a cube of its own.
            noise = open_image(source, plane=plane)
        except SkysiftError:
            raise SkysiftError(f"{image.file}: its noise map cannot be used: {error}") from None
    if noise.shape != image.shape:
        actual, expected = (f"{shape[1]} × {shape[0]}" for shape in (noise.shape, image.shape))
        raise SkysiftError(f"{image.file}: its noise map {noise.file} has {actual} pixels, not {expected}")
    try:
        scale = compute_unit_scale(noise.unit, image.unit)
    except SkysiftError as error:
        raise SkysiftError(f"{image.file}: its noise map {noise.file} cannot be used: {error}") from None
    noise = noise.disable_fill_detection()  # A constant area of a noise map is data.
    if not any((block > 0).any() for block in noise.iter_row_blocks()):
        raise SkysiftError(f"{image.file}: its noise map {noise.file} has no positive value")
    return NoiseMap(noise, scale)


def is_pattern(noise_map: Any) -> bool:
    """Return whether ``noise_map`` is a path with placeholders."""
    return isinstance(noise_map, str | os.PathLike) and any(
        placeholder in str(noise_map) for placeholder in (STEM_PLACEHOLDER, DIRECTORY_PLACEHOLDER)
    )


def expand_pattern(pattern: Any, image: Path) -> str:
    """Return the path of the noise map of ``image``. A bare file name is in the image's directory."""
    name = (
        str(pattern)
        .replace(DIRECTORY_PLACEHOLDER, str(image.parent))
        .replace(STEM_PLACEHOLDER, get_file_stem(image.name))
    )
    return str(to_absolute_path(name if os.path.dirname(name) else image.parent / name))  # noqa: PTH120
