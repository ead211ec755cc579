"""The entry point for images: files of any supported format, and images in memory."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from skysift.errors import SkysiftError
from skysift.io.errors import NotAnImageError, prefix_errors_with_path
from skysift.io.files import GzippedFile, open_file, reject_unsupported_formats, to_absolute_path
from skysift.io.hdus import FITS_MAGIC
from skysift.io.images.casa import is_casa_image, open_casa_image
from skysift.io.images.fits import HduChoice, open_fits
from skysift.io.images.image import Image
from skysift.io.images.in_memory import is_array_header_pair, open_in_memory
from skysift.io.images.planes import PlaneChoice
from skysift.io.images.raster import JPEG_MAGIC, PNG_MAGIC, RasterStore

__all__ = ["Image", "list_images", "open_image"]

_FITS_SUFFIXES = (".fits", ".fit", ".fts", ".imfits")
_SUFFIXES = (*_FITS_SUFFIXES, *(f"{suffix}.gz" for suffix in _FITS_SUFFIXES), ".fz", ".png", ".jpg", ".jpeg")


def open_image(
    source: Any, *, hdu: HduChoice = None, plane: PlaneChoice = None, name: str | None = None
) -> Image:
    """Open an image, reading only the header of a FITS or CASA image.

    Parameters
    ----------
    source
        The path of a FITS, PNG or JPEG file or of a CASA image, with any suffix; an HDU, HDUList, NDData
        or Cutout2D; an array, which may be masked or have a unit; an ``(array, header or WCS)`` pair; or
        an `Image`.
    hdu
        The number or name of the HDU. By default, the first that contains an image.
    plane
        The plane of a cube, from 0. Ignored for an image that has only one.
    name
        The label of an image that has no path.

    Raises
    ------
    SkysiftError
        If it cannot be read, with the file and the cause.
    """
    if isinstance(source, Image):
        return replace(source, file=name) if name and source.path is None else source
    if isinstance(source, str | os.PathLike):
        with prefix_errors_with_path(os.fspath(source)):
            image = _open_path(path := to_absolute_path(source), hdu, plane)
        image.file, image.path = str(path), path
        return image
    with prefix_errors_with_path(label := name or "array"):
        image = open_in_memory(source, hdu, plane)
    image.file = label
    return image


def _open_path(path: Path, hdu: HduChoice, plane: PlaneChoice) -> Image:
    if path.is_dir():
        if is_casa_image(path):
            return open_casa_image(path, plane)
        raise SkysiftError(_describe_directory_error(path))
    file, head = open_file(path)
    if head.startswith(FITS_MAGIC):
        return open_fits(file, head, hdu, plane)
    if head.startswith((PNG_MAGIC, JPEG_MAGIC)) and not isinstance(file, GzippedFile):
        store = RasterStore(file, head.startswith(PNG_MAGIC))
        return Image(store, origin="upper", beam_source="none in a picture")
    reject_unsupported_formats(head)
    raise NotAnImageError("not a FITS, PNG or JPEG image")


def _describe_directory_error(directory: Path) -> str:
    if (directory / "table.dat").exists():
        return "this is a CASA table but not an image; a Measurement Set must be imaged first"
    if (directory / "header").exists() and (directory / "image").exists():
        return "this is a Miriad image: convert it to FITS with fits op=xyout"
    if _list_directory_images(directory):
        return "this is a directory; expected one image"
    has_subdirectories = any(entry.is_dir() for entry in directory.iterdir())
    return (
        "no FITS, CASA, PNG or JPEG images in this directory"
        + "; name its subdirectories" * has_subdirectories
    )


def list_images(sources: Any) -> list[Any]:
    """Expand directories, stacks and lists into sources for `open_image`, one for each image.

    A directory gives its images in order of name, without hidden files or the contents of subdirectories.
    A source that cannot be expanded, such as a missing file or an empty directory, stays in the list, so
    that opening it reports the cause.
    """
    if isinstance(sources, str | os.PathLike):
        path = Path(os.path.expanduser(sources))  # noqa: PTH111
        try:
            return (
                [path] if not path.is_dir() or is_casa_image(path) else _list_directory_images(path) or [path]
            )
        except OSError:
            return [path]
    if isinstance(sources, np.ndarray):
        is_stack = sources.ndim > 2 and sources.dtype.kind in "biuf"
        return list(sources.reshape(-1, *sources.shape[-2:])) if is_stack and sources.size else [sources]
    is_single = isinstance(sources, fits.HDUList | fits.Header | bytes) or hasattr(sources, "wcs")
    if is_single or is_array_header_pair(sources) or not isinstance(sources, Iterable):
        return [sources]
    return [image for source in sources for image in list_images(source)]


def _list_directory_images(directory: Path) -> list[Path]:
    with os.scandir(directory) as entries:
        names = sorted(entry.name for entry in entries if not entry.name.startswith(".") and _is_image(entry))
    return [directory / name for name in names]


def _is_image(entry: os.DirEntry[str]) -> bool:
    if entry.is_dir():
        return is_casa_image(Path(entry))
    if entry.name.lower().endswith(_SUFFIXES):
        return True
    try:  # Another suffix, such as AIPS's .ICL001.
        return entry.is_file() and open_file(Path(entry))[1].startswith((FITS_MAGIC, PNG_MAGIC, JPEG_MAGIC))
    except OSError, SkysiftError:
        return False
