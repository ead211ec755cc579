"""The two searches, as called from Python."""

import logging
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.measures import DEFAULT_MEASURE
from skysift.search.pipeline import SearchResult, run_search
from skysift.search.records.metadata import SearchMode

logger = logging.getLogger("skysift")


def scan(mosaics: Any, *, measure: str = DEFAULT_MEASURE, beam: Any = None, **options: Any) -> Table:
    """Find complex objects in mosaics, with no catalogue.

    Parameters
    ----------
    mosaics
        A path, directory, HDU, ``NDData``, array or ``(array, header or WCS)`` pair, or a list of them. An
        object that overlapping mosaics share is listed once, from its best detection.
    measure : {"structure", "gzip"}
    beam : str, float, Quantity or radio_beam.Beam, optional
        ``"5.4"`` or ``"6.4,5.4,0"`` in arcseconds and degrees, or ``"3px"``. By default it comes from
        each image's header, or failing that from its pixels.

    Other Parameters
    ----------------
    cut : str, optional
        ``"top:10%"``, ``"mixture"``, ``"two-stage"``, ``"threshold:3bits"`` or ``"likelihood:0.2"``, in
        place of the measure's automatic cut.
    window, percentile, crop : optional
        Settings of the gzip measure.
    hdu, plane : optional
        Which image of each file, and which plane of a cube.
    noise_map : optional
        The standard deviation at each pixel: one image for each mosaic, in the same order, or a pattern
        such as ``"{stem}.rms.fits"`` or ``"{folder}/rms.fits"``.
    region, exclude : path, optional
        A DS9, CRTF or MOC file. Only objects inside ``region`` and outside ``exclude`` are listed.
    workers : int, optional
        Threads or processes to use; by default one for each core.
    scheduler : str or distributed.Client, optional
        A Dask cluster to use in place of this machine.
    tile_size : int, optional
        The largest side of a tile in pixels. It changes the memory used and never the result.

    Returns
    -------
    astropy.table.Table
        One row for each object, best first: ``rank``, ``name``, ``file``, ``x``, ``y``, ``ra``, ``dec``,
        ``size``, ``size_arcsec``, ``complexity``, ``snr``, ``is_complex``, ``flags``, ``object_id``,
        ``x_min``, ``x_max``, ``y_min``, ``y_max``, ``position_angle``, ``flux``, ``flux_error``, ``peak``,
        ``rms``, ``component_count`` and ``novelty``. Each column has a ``description``.

    Raises
    ------
    SkysiftError
        If a setting is wrong or no image is usable. One unusable image among others is logged and skipped.
    """
    if "catalog" in options:
        raise TypeError("scan() takes no catalogue: use score()")
    return _finish_search(run_search(SearchMode.SCAN, mosaics, measure=measure, beam=beam, **options))


def score(
    cutouts_or_mosaics: Any,
    *,
    catalog: Any = None,
    measure: str = DEFAULT_MEASURE,
    beam: Any = None,
    **options: Any,
) -> Table:
    """Score the object at the centre of each cutout, or each row of a catalogue.

    Parameters
    ----------
    cutouts_or_mosaics
        Images as for `scan`, or an ``(n, h, w)`` stack.
    catalog : path, Table, DataFrame or SkyCoord, optional
        Positions to score, each in the mosaic that covers it best. Its columns are kept.
    measure, beam
        As for `scan`.

    Other Parameters
    ----------------
    ra_column, dec_column, name_column : str, optional
        The catalogue's columns, where they are not recognised.
    catalog_frame : str, optional
        The frame of the catalogue's positions, such as "galactic" or "B1950". It overrides the catalogue's.
    region, exclude : path, optional
        As for `scan`, but a row or cutout outside the area is kept, unscored and flagged.
    cut, window, percentile, crop, hdu, plane, noise_map, workers, scheduler, tile_size
        As for `scan`.

    Returns
    -------
    astropy.table.Table
        One row for each cutout or catalogue row, best first, with the columns of `scan` and then the
        catalogue's. Rows on one object share its ``object_id`` and measurements. A row that cannot be scored
        has NaN complexity and a flag, and comes last.

    Raises
    ------
    SkysiftError
        If a setting or the catalogue is wrong, or no image is usable.
    """
    mode = SearchMode.CUTOUTS if catalog is None else SearchMode.CATALOGUE
    return _finish_search(
        run_search(mode, cutouts_or_mosaics, catalog=catalog, measure=measure, beam=beam, **options)
    )


def _finish_search(result: SearchResult) -> Table:
    """Log the result's warnings, and return its table with the provenance that `skysift.plot` needs."""
    for image in result.skipped:
        logger.warning("skipped %s: %s", image.file, image.reason)
    if result.catalogue and not result.catalogue.rows_on_images:
        logger.warning("no row of the catalogue lies on any of the images")
    if result.area_digest and np.isnan(result.table["complexity"]).all():
        logger.warning("nothing was scored in the area that `region` and `exclude` leave")
    result.table.provenance = result.provenance
    return result.table
