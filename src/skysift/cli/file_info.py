"""The fields that ``skysift info`` lists, as a label and a line of text each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skysift.coordinates.beam import Beam
from skysift.coordinates.spherical import compute_separation_deg, from_vectors, to_unit_vectors
from skysift.errors import SkysiftError
from skysift.io.catalogues.reader import Catalogue, read_catalogue
from skysift.io.errors import NotAnImageError, format_name_list, prefix_errors_with_path
from skysift.io.images.fits import list_image_hdus
from skysift.io.images.reader import Image, open_image
from skysift.measures.base import MeasurementError
from skysift.search.image_model import convert_user_beam
from skysift.search.settings import Settings, make_settings
from skysift.search.tasks import ImageTask, make_segmenter

Field = tuple[str, str]


def describe_file(
    path: Path, *, beam: str | None, hdu: Any, plane: Any, columns: dict[str, str | None]
) -> list[Field]:
    """Describe an image, or failing that a catalogue, as `scan` and `score` would read it."""
    settings = make_settings(beam=beam, hdu=hdu, plane=plane)
    try:
        image = open_image(path, hdu=hdu, plane=plane)
    except NotAnImageError:
        try:
            return list(_describe_catalogue(read_catalogue(path, **columns)))
        except SkysiftError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise SkysiftError(f"{path}: holds no image, and is unusable as a catalogue: {cause}") from None
    with prefix_errors_with_path(image.file):
        return list(_describe_image(image, settings))


def _describe_image(image: Image, settings: Settings) -> Iterator[Field]:
    height, width = image.shape
    yield "Image", f"{width} × {height} pixels" + (f", in {image.unit}" if image.unit else "")
    if (sky := image.sky) is None:
        yield "Frame", "none: positions will be in pixels"
    else:
        pixel_width, pixel_height = np.linalg.norm(sky.matrix, axis=0)
        sides = (
            f"{pixel_width:.4g}″"
            if np.isclose(pixel_width, pixel_height, rtol=1e-3)
            else f"{pixel_width:.4g}″ × {pixel_height:.4g}″"
        )
        yield "Frame", str(sky.frame) + (f", {sky.projection} projection" if sky.projection else "")
        yield "Centre", _format_position(*sky.to_icrs((width - 1) / 2, (height - 1) / 2))
        extent = f"{width * pixel_width / 3600:.3g}° × {height * pixel_height / 3600:.3g}°"
        yield "Pixel", f"{sides}; the field is {extent}"
    if settings.beam:
        convert_user_beam(settings.beam, image)  # A beam that cannot be used is an error, not a remark.
    # Counted over every pixel, which also shows that the whole file can be read.
    blank_fraction = sum(np.count_nonzero(np.isnan(block)) for block in image.iter_row_blocks()) / (
        height * width
    )
    yield from _describe_beam_and_noise(image, settings)
    yield "Blank", f"{blank_fraction:.1%}" if blank_fraction == 0 or blank_fraction >= 0.001 else "under 0.1%"
    if settings.hdu is None and image.path and len(hdus := list_image_hdus(image.path)) > 1:
        yield "Note", f"HDUs {format_name_list(hdus)} hold images; the first is used unless you give --hdu"
    yield from (("Note", note) for note in image.notes)


def _describe_beam_and_noise(image: Image, settings: Settings) -> Iterator[Field]:
    stated = settings.beam or image.beam
    source = "--beam" if settings.beam else f"the {image.beam_source}"
    try:
        segmenter = make_segmenter(ImageTask(image, settings))
    except (SkysiftError, MeasurementError) as error:
        yield "Beam", f"{_format_beam(stated, image)}, from {source}" if stated else image.beam_source
        yield "Noise", f"cannot be measured: {error}"
        return
    assert segmenter is not None
    model, levels = segmenter.model, segmenter.model.levels
    if model.is_beam_measured:
        cause = f"{stated.describe()} from {source} does not fit them" if stated else image.beam_source
        measured = Beam.from_pixels(*model.beam.central_beam, image.sky)
        yield "Beam", f"{_format_beam(measured, image)}, measured from the pixels ({cause})"
    elif stated:
        yield "Beam", f"{_format_beam(stated, image)}, from {source}"
    clipped = f", inferred: the image is clipped at {levels.floor:.3g}" if np.isfinite(levels.floor) else ""
    yield "Noise", f"{levels.noise:.3g} {image.unit}".rstrip() + clipped


def _format_beam(beam: Beam, image: Image) -> str:
    major, minor, _ = beam.to_pixels(image.sky)
    return beam.describe() + ("" if beam.unit == "px" else f" ({major:.1f} × {minor:.1f} px)")


def _describe_catalogue(catalogue: Catalogue) -> Iterator[Field]:
    table, has_position = catalogue.table, np.isfinite(catalogue.ra)
    missing = (
        "" if has_position.all() else f", {np.count_nonzero(~has_position):,} of them without a position"
    )
    yield "Rows", f"{len(table):,}{missing}"
    yield "Position", f"{catalogue.ra_column} and {catalogue.dec_column}, read as {catalogue.frame}"
    yield "Name", catalogue.name_column or "no column: J-names will be made from the positions"
    if has_position.any():
        ra, dec, first = catalogue.ra[has_position], catalogue.dec[has_position], int(has_position.argmax())
        name = "" if catalogue.names is None else f"{catalogue.names[first]} at "
        centre = from_vectors(to_unit_vectors(ra, dec).sum(axis=0))
        yield "First", name + _format_position(ra[0], dec[0])
        radius_deg = compute_separation_deg(*centre, ra, dec).max()
        yield "Covers", f"{radius_deg:.3g}° round {_format_position(*centre)}"
    yield "Columns", format_name_list(table.colnames)
    yield from (("Note", note) for note in catalogue.notes)


def _format_position(ra: Any, dec: Any) -> str:
    return f"RA {ra:.5f}°, Dec {dec:+.5f}° (ICRS)" if np.isfinite(ra) else "off the sky"
