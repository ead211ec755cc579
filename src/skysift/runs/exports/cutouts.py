"""FITS cutouts: the image's own pixels round each candidate, with a WCS and the beam."""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Row, Table

from skysift.coordinates.beam import Beam
from skysift.coordinates.wcs import CelestialWcs
from skysift.io.images.writer import make_image_hdu
from skysift.runs.exports.output_paths import make_file_names, stage_directory
from skysift.runs.exports.stamps import ProgressCallback, iter_stamps
from skysift.runs.exports.tables import write_csv
from skysift.runs.folder import Run
from skysift.visualization.stamp_reader import Stamp

MANIFEST = "cutouts.csv"
_BLANK_SIDE = 64


def write_cutouts(
    run: Run,
    table: Table,
    directory: Path,
    *,
    width_pix: int | None = None,
    overwrite: bool = False,
    on_progress: ProgressCallback | None = None,
) -> None:
    """Write one cutout for each row of ``table``, and the table itself with their names.

    By default a cutout shows what the gallery does. A row that lies on no image gets a blank cutout.
    """
    names = make_file_names(table["name"].tolist(), ".fits")
    pixel_arcsec = run.metadata.images[0].pixel_arcsec or 1.0
    with stage_directory(directory, MANIFEST, names, run, overwrite) as staging_directory:
        for index, row, stamp in iter_stamps(run, table, width_pix, on_progress):
            hdu = (
                _make_cutout_hdu(stamp)
                if stamp
                else _make_blank_hdu(row, width_pix or _BLANK_SIDE, pixel_arcsec)
            )
            _add_candidate_cards(hdu.header, row)
            hdu.writeto(staging_directory / names[index], output_verify="ignore")  # Astropy made every card.
        manifest = table.copy(copy_data=False)
        manifest.add_column(np.array(names, str), 0, "cutout", rename_duplicate=True)
        write_csv(manifest, staging_directory / MANIFEST)


def _make_cutout_hdu(stamp: Stamp) -> fits.PrimaryHDU:
    image, pixels, left, top = stamp.image, stamp.pixels, stamp.x0, stamp.y0
    if stamp.step > 1:  # A large stamp is binned, and fluxes need the original pixels.
        width = len(pixels) * stamp.step
        first_row, first_column = (round(start - (stamp.step - 1) / 2) for start in (top, left))
        top, left = max(first_row, 0), max(first_column, 0)
        pixels = image.read(slice(top, first_row + width), slice(left, first_column + width))
    # The header's beam defines a unit such as Jy/beam, so another beam would change every flux.
    search_beam = Beam.from_pixels(*stamp.beam, image.sky) if stamp.beam else None
    beam = image.beam or search_beam
    hdu = make_image_hdu(
        pixels, image.sky, x0=left, y0=top, beam=beam, unit=image.unit, observation=image.observation
    )
    # run.json rounds the beam.
    if image.beam and stamp.beam and not np.allclose(image.beam.to_pixels(image.sky), stamp.beam, atol=1e-3):
        hdu.header["RUNBEAM"] = str(search_beam)  # An elliptical beam leaves no room for a comment.
    return hdu


def _make_blank_hdu(row: Row, side: int, pixel_arcsec: float) -> fits.PrimaryHDU:
    sky = None
    if np.isfinite(row["ra"] + row["dec"]):
        centre, pixel_deg = (side + 1) / 2, pixel_arcsec / 3600
        cards = {"CTYPE1": "RA---TAN", "CRVAL1": row["ra"], "CRPIX1": centre, "CDELT1": -pixel_deg}
        cards |= {"CTYPE2": "DEC--TAN", "CRVAL2": row["dec"], "CRPIX2": centre, "CDELT2": pixel_deg}
        sky = CelestialWcs.from_header(fits.Header(cards | {"RADESYS": "ICRS"}))
    return make_image_hdu(np.full((side, side), np.nan, np.float32), sky)


def _add_candidate_cards(header: fits.Header, row: Row) -> None:
    texts = {
        "OBJECT": row["name"],
        "PARENT": Path(row["file"]).name,
        "FLAGS": row["flag_names"],
        "LABEL": row["label"],
    }
    header["LONGSTRN"] = ("OGIP 1.0", "long strings continue on CONTINUE cards")
    for keyword, text in texts.items():
        if text:  # A header holds only printable ASCII.
            header[keyword] = text.encode("unicode_escape").decode()
    header["RANK"] = int(row["rank"])
    if np.isfinite(row["complexity"]):
        header["COMPLEX"] = (float(row["complexity"]), f"[{row.table['complexity'].unit}] complexity")
