"""The schema of the candidate table. Rows, files, exports, the review page and the manual all follow it."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass

from astropy.table import Column, Table
from numpy.typing import ArrayLike

#: The key in a table's metadata of the JSON list of columns whose text is percent-encoded.
ENCODED_COLUMNS_KEY = "PCTENC"


@dataclass(frozen=True)
class ColumnSpec:
    """The declaration of one column.

    Attributes
    ----------
    dtype
        A NumPy type code.
    unit
        None if the column has no unit, or if the unit depends on the run.
    ucd
        The IVOA Unified Content Descriptor.
    description
        At most 68 ASCII characters, to fit one FITS header card.
    is_measured
        True if the value is computed per image and stored in `skysift.search.records.rows.ROW_DTYPE`. False
        if it is assigned when the run's table is built.
    is_optional
        True if runs of earlier releases lack the column.
    """

    name: str
    dtype: str
    unit: str | None
    ucd: str
    description: str
    _: KW_ONLY
    is_measured: bool = True
    is_optional: bool = False


_SPECS = (
    ColumnSpec("rank", "i8", None, "stat.rank", "Rank by decreasing complexity, from 1", is_measured=False),
    ColumnSpec("name", "U", None, "meta.id;meta.main", "Name, unique in the run", is_measured=False),
    ColumnSpec("file", "U", None, "meta.id;meta.file", "Absolute path of the image", is_measured=False),
    ColumnSpec("x", "f8", "pix", "pos.cartesian.x;instr.det", "Pixel column in the image, from 0"),
    ColumnSpec("y", "f8", "pix", "pos.cartesian.y;instr.det", "Pixel row in the image, from 0"),
    ColumnSpec("ra", "f8", "deg", "pos.eq.ra;meta.main", "Right ascension (ICRS)"),
    ColumnSpec("dec", "f8", "deg", "pos.eq.dec;meta.main", "Declination (ICRS)"),
    ColumnSpec(
        "size",
        "f8",
        "pix",
        "phys.size.diameter;instr.pixel",
        "Largest size, corrected for the beam, in pixels",
    ),
    ColumnSpec("size_arcsec", "f8", "arcsec", "phys.angSize", "Largest angular size, corrected for the beam"),
    ColumnSpec("complexity", "f8", None, "src.morph.param", "Complexity score"),
    ColumnSpec("snr", "f8", None, "stat.snr", "Signal-to-noise ratio"),
    ColumnSpec("is_complex", "?", None, "meta.code.class", "Passes the run's cut", is_measured=False),
    ColumnSpec("flags", "i4", None, "meta.code.qual", "Sum of the quality flags"),
    ColumnSpec(
        "object_id", "i8", None, "meta.id.assoc", "Number of the object, or 0 for none", is_optional=True
    ),
    ColumnSpec(
        "x_min", "i4", "pix", "pos.cartesian.x;stat.min", "First column of the outline", is_optional=True
    ),
    ColumnSpec(
        "x_max", "i4", "pix", "pos.cartesian.x;stat.max", "Last column of the outline", is_optional=True
    ),
    ColumnSpec(
        "y_min", "i4", "pix", "pos.cartesian.y;stat.min", "First row of the outline", is_optional=True
    ),
    ColumnSpec("y_max", "i4", "pix", "pos.cartesian.y;stat.max", "Last row of the outline", is_optional=True),
    ColumnSpec(
        "position_angle",
        "f8",
        "deg",
        "pos.posAng",
        "Angle of the largest size, from north through east",
        is_optional=True,
    ),
    ColumnSpec("flux", "f8", "Jy", "phot.flux.density;em.radio", "Integrated flux density", is_optional=True),
    ColumnSpec(
        "flux_error",
        "f8",
        "Jy",
        "stat.error;phot.flux.density",
        "Standard error of the flux from noise and background",
        is_optional=True,
    ),
    ColumnSpec(
        "peak",
        "f8",
        None,
        "phot.flux.density;stat.max",
        "Brightest pixel above the background, in the image's unit",
        is_optional=True,
    ),
    ColumnSpec(
        "rms",
        "f8",
        None,
        "stat.stdev;phot.flux.density",
        "Local noise, in the image's unit",
        is_optional=True,
    ),
    ColumnSpec(
        "component_count",
        "i4",
        None,
        "meta.number",
        "Number of separate peaks or islands in the object",
        is_optional=True,
    ),
    ColumnSpec(
        "novelty",
        "f8",
        None,
        "stat.value",
        "How unlike the run's other objects it is; 1 is typical",
        is_measured=False,
        is_optional=True,
    ),
)
#: The columns by name, in the table's order. A catalogue's own columns follow them.
COLUMNS = {spec.name: spec for spec in _SPECS}


def make_columns(values: Mapping[str, ArrayLike], units: Mapping[str, str | None]) -> list[Column]:
    """Build every column from ``values``. ``units`` gives those units that depend on the run."""
    return [
        Column(values[name], name, spec.dtype, unit=units.get(name, spec.unit), copy=False)
        for name, spec in COLUMNS.items()
    ]


def describe_columns(table: Table, names: Iterable[str]) -> None:
    """Set the description and UCD of the columns ``names`` of ``table``."""
    for name in names:
        table[name].description = COLUMNS[name].description
        table[name].meta["ucd"] = COLUMNS[name].ucd
