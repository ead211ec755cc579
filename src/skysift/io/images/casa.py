"""CASA image directories, read by casa-formats-io a few tiles at a time."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
lazy import casa_formats_io
lazy from astropy import units
lazy from astropy.wcs import WCSHDO_P17
lazy from dask.array import Array

from skysift.coordinates.beam import Beam
from skysift.coordinates.fits_header import LazyHeader
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io.errors import translate_decode_errors
from skysift.io.files import RandomAccessFile
from skysift.io.images.beam_keywords import make_valid_beam
from skysift.io.images.fits import build_image
from skysift.io.images.image import Image
from skysift.io.images.planes import Plane, PlaneChoice, choose_plane
from skysift.io.images.stores import Pixels, PlaneStore, Scaling

#: A casacore record, as casa-formats-io returns it.
type Record = dict[str, Any]

_DATA_FILE = "table.f0_TSM0"
#: Adjacent tiles are read together, up to this many pixels.
_CHUNK_PIXELS = 2**17
#: The arrays of casa-formats-io cache their last chunk without a lock.
_READ_LOCK = threading.Lock()


@dataclass(frozen=True)
class CasaStore(PlaneStore):
    """One plane of a CASA image. ``mask_name`` is the subtable of its default mask, or ""."""

    mask_name: str

    def read(self, rows: slice, columns: slice) -> Pixels:
        index = self.plane.get_array_index(rows, columns)
        try:
            with _READ_LOCK, translate_decode_errors("CASA image"):
                stored, *masks = (
                    array[index].compute(scheduler="synchronous") for array in _open_arrays(self)
                )
        finally:
            for file in self.files:
                file.check_unchanged()
        pixels = Scaling().apply(stored)
        for is_valid in masks:
            pixels[~is_valid] = np.nan
        return pixels


@lru_cache(maxsize=8)
def _open_arrays(store: CasaStore) -> list[Array]:
    """Open the pixels, and the mask if there is one."""
    directory = str(store.files[0].path.parent)
    masks = (False, store.mask_name) if store.mask_name else (False,)
    return [
        casa_formats_io.image_to_dask(directory, mask=mask, target_chunksize=_CHUNK_PIXELS) for mask in masks
    ]


def is_casa_image(path: Path) -> bool:
    """Return whether ``path`` is a CASA image, as opposed to a Measurement Set or another table."""
    try:
        with (path / "table.info").open("rb") as stream:
            return stream.readline(80).split() == [b"Type", b"=", b"Image"]
    except OSError:
        return False


def open_casa_image(directory: Path, plane: PlaneChoice) -> Image:
    """Open a plane of the CASA image in ``directory``, with its default mask and its restoring beam."""
    with suppress_warnings(), translate_decode_errors("CASA image"):
        files = [RandomAccessFile.from_path(directory / name) for name in (_DATA_FILE, "table.dat")]
        description = casa_formats_io.getdesc(str(directory))
        if (value_type := description["map"]["valueType"]) not in ("float", "double"):
            raise SkysiftError(f"the CASA image has {value_type} pixels; expected float or double")
        keywords = description["_keywords_"]
        if mask_name := Path(keywords.get("Image_defaultmask", "")).name:
            files.append(RandomAccessFile.from_path(directory / mask_name / _DATA_FILE))
        lengths = casa_formats_io.image_to_dask(str(directory)).shape[::-1]
        header = LazyHeader.from_header(_build_header(keywords, len(lengths)))
        selected_plane = choose_plane(header, lengths, plane)
        beam = _read_beam(keywords.get("imageinfo", {}), selected_plane)
    image = build_image(
        CasaStore(tuple(files), selected_plane, mask_name), [header], selected_plane, lambda: beam
    )
    beam_source = image.beam_source.replace("beam table", "CASA restoring beam")
    # The fingerprint covers table.dat, which does not depend on library versions as `header` does.
    return replace(image, beam_source=beam_source, header_checksum=0)


def _build_header(keywords: Record, axis_count: int) -> fits.Header:
    """Convert the coordinate system to FITS cards, adding what casa-formats-io omits."""
    coordinates = keywords["coords"]
    # FITS numbers axes as the pixel array does. A world axis without a pixel axis comes after those.
    extra_axes = iter(range(axis_count, 99))
    projection_parameters, stokes_cards = [], {}
    for name, record in list(coordinates.items()):
        if (kind := name.rstrip("0123456789")) not in ("direction", "stokes", "spectral", "linear"):
            continue
        number = name.removeprefix(kind)
        axes = [int(axis) if axis >= 0 else next(extra_axes) for axis in coordinates[f"pixelmap{number}"]]
        coordinates[f"worldmap{number}"] = np.array(axes)
        if kind == "direction":
            if record["system"] not in casa_formats_io.casa_wcs.AXES_TO_CTYPE:
                raise SkysiftError(f"the CASA direction frame {record['system']} is not supported")
            record["conversionSystem"] = record["system"]  # The conversion layer only affects display.
            parameters = enumerate(record["projection_parameters"], 0 if record["projection"] == "ZPN" else 1)
            projection_parameters = [(axes[1] + 1, index, value) for index, value in parameters]
        elif kind == "stokes" and "I" in (names := list(record["stokes"])):
            stokes_cards = {f"CRVAL{axes[0] + 1}": 1.0, f"CRPIX{axes[0] + 1}": names.index("I") + 1.0}
    wcs = casa_formats_io.coordsys_to_astropy_wcs(coordinates)
    wcs.wcs.set_pv(projection_parameters)
    header = wcs.to_header(relax=WCSHDO_P17)
    header.update(stokes_cards, BUNIT=keywords.get("units", ""))
    header.update(TELESCOP=coordinates["telescope"], OBSERVER=coordinates["observer"])
    return header


def _read_beam(image_info: Record, plane: Plane) -> Beam | None:
    record = image_info.get("restoringbeam")
    if beams := image_info.get("perplanebeams"):
        channel = plane.channel if beams["nChannels"] > 1 else 0
        polarisation = plane.polarisation if beams["nStokes"] > 1 else 0
        record = beams[f"*{polarisation * beams['nChannels'] + channel}"]
    if not record:
        return None
    major, minor, position_angle = (
        units.Quantity(record[name]["value"], casa_formats_io.casa_wcs.sanitize_unit(record[name]["unit"]))
        for name in ("major", "minor", "positionangle")
    )
    return make_valid_beam(major.to_value("arcsec"), minor.to_value("arcsec"), position_angle.to_value("deg"))
