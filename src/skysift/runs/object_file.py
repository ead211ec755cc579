"""``objects.fits``: one binary table for each field of `ObjectTables`."""

import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.measures.resampling import Records
from skysift.runs.metadata import FORMAT_VERSION
from skysift.search.records.objects import ObjectTables


def write_objects(objects: ObjectTables, path: Path) -> None:
    """Write each table to an extension with its name in upper case."""
    primary = fits.PrimaryHDU()
    primary.header["CREATOR"] = "skysift"
    primary.header["FORMAT"] = (FORMAT_VERSION, "version of skysift's run format")
    primary.header.add_comment("Pixel coordinates are 0-based. object_id refers to candidates.fits.")
    tables = [fits.BinTableHDU(records, name=name.upper()) for name, records in objects.to_arrays().items()]
    with write_atomically(path) as temporary:
        fits.HDUList([primary, *tables]).writeto(temporary)


def read_objects(path: Path) -> ObjectTables:
    """Read the tables. One that the file lacks, other than the outlines, is empty."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=AstropyWarning),
            path.open("rb") as file,
            fits.open(file, memmap=False) as hdus,
        ):
            names = [table.name for table in fields(ObjectTables) if table.name in hdus]
            return ObjectTables(
                **{name: _to_native_records(hdus[name].data) for name in {"outlines", *names}}
            )
    except (OSError, ValueError, TypeError, KeyError, fits.VerifyError) as error:
        raise SkysiftError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None


def _to_native_records(data: fits.FITS_rec) -> Records:
    # Indexing by name converts FITS's booleans and unsigned integers, which a cast of the whole would not.
    columns = {name: np.asarray(data[name]) for name in data.names}
    dtype = [(name, column.dtype.newbyteorder("="), column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(data), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
