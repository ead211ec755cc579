"""The images of a search, each paired with its noise map, before any is opened."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skysift.errors import SkysiftError
from skysift.io.files import to_absolute_path
from skysift.io.images.reader import Image, list_images, open_image
from skysift.search.noise_maps import (
    DIRECTORY_PLACEHOLDER,
    STEM_PLACEHOLDER,
    expand_pattern,
    is_pattern,
    open_noise_map,
)
from skysift.search.records.metadata import ImageMetadata
from skysift.search.settings import Settings
from skysift.search.tasks import ImageTask


class ImageInput(NamedTuple):
    """An image that is not yet open.

    Attributes
    ----------
    file
        Its value in the table's ``file`` column.
    source, noise
        What `open_image` reads for the image, and for its noise map if it has one.
    expected
        Its record from an earlier search, which it must still match.
    """

    file: str
    source: Any
    noise: Any = None
    expected: ImageMetadata | None = None

    def open(self, settings: Settings) -> ImageTask:
        """Open the image and its noise map. Raises SkysiftError if they do not match ``expected``."""
        image = open_image(self.source, hdu=settings.hdu, plane=settings.plane, name=self.file)
        if self.expected is not None:
            _check_identity(image, self.expected.shape, self.expected.fingerprint)
        noise = None
        if self.noise is not None:
            noise = open_noise_map(self.noise, image, settings.plane)
            if self.expected is not None:
                _check_identity(noise.image, self.expected.shape, self.expected.noise_map_fingerprint)
        return ImageTask(image, settings, noise)

    def get_cache_key(self) -> tuple[object, ...]:
        """Return a value that changes with either file, without opening them."""
        return tuple(
            _get_file_signature(source) for source in (self.source, self.noise) if source is not None
        )


def _check_identity(image: Image, shape: tuple[int, int], fingerprint: str | None) -> None:
    """Runs of skysift 0.1.0 and images in memory have no ``fingerprint``."""
    if image.shape != shape:
        difference = "its shape has changed"
    elif fingerprint and image.compute_fingerprint() != fingerprint:
        difference = "its header or pixels have changed"
    else:
        return
    raise SkysiftError(
        f"{image.file}: is no longer the image that was searched: {difference}; restore it, or search again"
    )


def list_inputs(sources: Any, noise_map: Any = None) -> list[ImageInput]:
    """Expand directories and stacks, and pair each image with its noise map."""
    inputs = [_make_input(source, index) for index, source in enumerate(list_images(sources))]
    if noise_map is not None:
        inputs = _attach_noise_maps(inputs, noise_map)
    if not inputs:
        raise SkysiftError("no images were given" + ", other than noise maps" * (noise_map is not None))
    return inputs


def _make_input(source: Any, index: int) -> ImageInput:
    if isinstance(source, os.PathLike):
        file = str(to_absolute_path(source))
        return ImageInput(file, file)
    is_named = isinstance(source, Image) and source.file != "array"
    return ImageInput(source.file if is_named else f"array {index}", source)


def _attach_noise_maps(inputs: list[ImageInput], noise_map: Any) -> list[ImageInput]:
    if is_pattern(noise_map):
        inputs = [item._replace(noise=expand_pattern(noise_map, Path(item.file))) for item in inputs]
        return _exclude_noise_maps(inputs, [item.noise for item in inputs])
    noise_sources = [_make_input(source, 0).source for source in list_images(noise_map)]
    inputs = _exclude_noise_maps(inputs, noise_sources)
    if inputs and len(noise_sources) != len(inputs):
        raise SkysiftError(
            f"the numbers of images ({len(inputs)}) and noise maps ({len(noise_sources)}) differ: give "
            f"`noise_map` a map for each image, in the same order, "
            f"or one name with {STEM_PLACEHOLDER} or {DIRECTORY_PLACEHOLDER} in it"
        )
    return [item._replace(noise=noise) for item, noise in zip(inputs, noise_sources, strict=False)]


def _exclude_noise_maps(inputs: list[ImageInput], noise_sources: list[Any]) -> list[ImageInput]:
    """A directory often holds both mosaics and their noise maps, and only the mosaics are searched."""
    noise_files = {noise for noise in noise_sources if isinstance(noise, str)}
    return [item for item in inputs if item.file not in noise_files]


def _get_file_signature(source: Any) -> object:
    """Return a file's path, size and times. For anything but a regular file, return a random value."""
    with suppress(OSError, TypeError, ValueError):
        status = os.stat(os.fspath(source))  # noqa: PTH116 (a Path for each of 100,000 cutouts is slow)
        if stat.S_ISREG(status.st_mode):
            # Copying tools can restore the modification time, but not the change time.
            return os.fspath(source), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return os.urandom(8)
