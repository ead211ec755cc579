import csv
import re

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image
from radio_beam import Beam

from skysift.io.csv_escaping import unescape_formula
from skysift.runs.folder import open_run
from tests.cli.commands import run_command


def read_manifest(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compute_flux(pixels, header):
    pixel_area = abs(header["CDELT1"] * header["CDELT2"])
    return (
        np.nansum(pixels, dtype=float) * pixel_area / (np.pi / np.log(16) * header["BMAJ"] * header["BMIN"])
    )


def test_cutouts_hold_the_mosaics_pixels_wcs_and_beam(run, sky, tmp_path):
    assert "no usable image covers them: 1" in run_command("export", run.path, "--cutouts", tmp_path / "out")
    files = [tmp_path / "out" / row["cutout"] for row in read_manifest(tmp_path / "out" / "cutouts.csv")]
    assert sorted(files) == sorted((tmp_path / "out").glob("*.fits"))
    for file, row in zip(files, run.table, strict=True):
        pixels, header = fits.getdata(file, header=True)
        x, y = WCS(header, fix=False).world_to_pixel_values(row["ra"], row["dec"])
        assert (x, y) == pytest.approx((np.array(pixels.shape) - 1) / 2, abs=0.51)
        if row["name"] == "outside":
            assert np.isnan(pixels).all()
            assert header["FLAGS"] == "outside"
            continue
        assert (x % 1, y % 1) == pytest.approx((row["x"] % 1, row["y"] % 1), abs=1e-6)
        assert pixels[round(float(y)), round(float(x))] == sky.pixels[round(row["y"]), round(row["x"])]
        assert Beam.from_fits_header(header) == Beam.from_fits_header(sky.header)
        assert header["BUNIT"] == "Jy/beam"


@pytest.mark.parametrize("options", [(), ("--beam", "12")])
def test_a_cutout_keeps_the_flux_and_the_observation_of_its_parent(sky, tmp_path, verify_fits, options):
    header = sky.header.copy()
    del header["RESTFREQ"]
    header.update({"CTYPE3": "FREQ", "CRVAL3": 8.875e8, "CRPIX3": 1.0, "CDELT3": 2.88e8, "CUNIT3": "Hz"})
    header.update({"DATE-OBS": "2019-07-15T12:00:00", "TELESCOP": "ASKAP"})
    header.update(
        BMAJ=header["BMAJ"] / 2.5, BMIN=header["BMIN"] / 2.5
    )  # So that the search measures another.
    parent = tmp_path / f"données-{'x' * 80}.fits"
    fits.writeto(parent, sky.pixels[None], header)
    run_command("scan", parent, "-o", tmp_path / "run", *options)
    run_command("export", tmp_path / "run", "--cutouts", tmp_path / "out", "--top", 1, "--width", 41)
    (path,) = (tmp_path / "out").glob("*.fits")
    pixels, cutout_header = fits.getdata(path, header=True)

    left, top = -int(cutout_header["LTV1"]), -int(cutout_header["LTV2"])
    expected = compute_flux(sky.pixels[max(top, 0) : top + 41, max(left, 0) : left + 41], header)
    assert compute_flux(pixels, cutout_header) == pytest.approx(expected, rel=1e-6)
    search_major_arcsec = float(cutout_header["RUNBEAM"].split(",")[0])
    assert search_major_arcsec == pytest.approx(12 if options else 7.2, rel=0.2)
    assert [cutout_header[key] for key in ("FREQ", "DATE-OBS", "TELESCOP")] == [
        8.875e8,
        header["DATE-OBS"],
        "ASKAP",
    ]
    verify_fits(path)


def test_blank_cutouts_and_those_of_unusual_names_are_valid_fits(run, tmp_path, verify_fits):
    run_command("export", run.path, "--cutouts", tmp_path / "out")
    for row in read_manifest(tmp_path / "out" / "cutouts.csv"):
        verify_fits(tmp_path / "out" / row["cutout"])


def test_a_wide_cutout_is_not_binned(run, sky, tmp_path):
    run_command("export", run.path, "--cutouts", tmp_path / "out", "--top", 1, "--width", 1200)
    pixels, header = fits.getdata(next((tmp_path / "out").glob("*.fits")), header=True)
    np.testing.assert_array_equal(pixels, sky.pixels)
    assert (header["CRPIX1"], header["CRPIX2"]) == (sky.header["CRPIX1"], sky.header["CRPIX2"])


def test_cutouts_without_a_wcs_record_their_pixel_offset(bare_run, sky, tmp_path):
    run_command("export", bare_run.path, "--cutouts", tmp_path / "out", "--top", 1, "--width", 9)
    pixels, header = fits.getdata(next((tmp_path / "out").glob("*.fits")), header=True)
    left, top = -int(header["LTV1"]), -int(header["LTV2"])
    np.testing.assert_array_equal(pixels, sky.pixels[top : top + 9, left : left + 9])
    assert "CTYPE1" not in header


def test_zooniverse_directory_follows_the_uploaders_rules(run, tmp_path):
    run_command("export", run.path, "--zooniverse", tmp_path / "out")
    rows = read_manifest(tmp_path / "out" / "manifest.csv")
    assert len(rows) == len(list((tmp_path / "out").glob("*.jpg"))) == 11
    assert [heading for heading in rows[0] if not heading.startswith("#")] == ["image", "name"]
    assert [int(row["#rank"]) for row in rows] == run.table["rank"].tolist()
    assert [unescape_formula(row["name"]).removesuffix("_") for row in rows] == run.table["name"].tolist()
    for row in rows:
        assert [key for key, cell in row.items() if re.search(r"\.(png|jpe?g|fits)$", cell)] == ["image"]
        assert not row["name"].startswith("=")
        assert "/" not in row["#file"]
        assert (tmp_path / "out" / row["image"]).stat().st_size < 1_000_000
        with Image.open(tmp_path / "out" / row["image"]) as image:
            assert np.std(image) > 5


@pytest.mark.parametrize("option", ["--cutouts", "--zooniverse"])
def test_overwrite_replaces_the_earlier_export_and_nothing_else(run, tmp_path, option):
    directory = tmp_path / "out"
    run_command("export", run.path, option, directory, "--top", 3)
    (directory / "mine.fits").write_text("mine")
    assert "--overwrite" in run_command("export", run.path, option, directory, "--top", 1, exit_code=1)
    assert len(list(directory.iterdir())) == 5
    run_command("export", run.path, option, directory, "--top", 1, "--overwrite")
    assert len(list(directory.iterdir())) == 3
    assert (directory / "mine.fits").read_text() == "mine"


def test_cutouts_never_replace_inputs_and_a_missing_image_leaves_nothing(sky, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        fits.writeto(tmp_path / "in" / f"{name}.fits", sky.pixels[:64, :64])
    run_command("score", tmp_path / "in", "-o", tmp_path / "run", "--measure", "gzip")
    assert open_run(tmp_path / "run").table["name"].tolist() == ["a", "b"]
    assert "the run needs" in run_command(
        "export", tmp_path / "run", "--cutouts", tmp_path / "in", "--overwrite", exit_code=1
    )
    (tmp_path / "in" / "b.fits").unlink()
    assert "b.fits" in run_command("export", tmp_path / "run", "--cutouts", tmp_path / "out", exit_code=1)
    assert not (tmp_path / "out").exists()
