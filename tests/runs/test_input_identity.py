"""Whatever reopens a run's input gets the file that was searched, or an error that names it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import skysift
from skysift.errors import SkysiftError
from skysift.runs.folder import open_run
from skysift.search.provenance import get_provenance
from tests.cli.commands import run_command
from tests.search.skies import make_sky, save_hdu

CHANGED = "is no longer the image that was searched"


@pytest.fixture
def mosaic(tmp_path):
    return save_hdu(make_sky().hdu(), tmp_path / "sky.fits")


def open_input(provenance, path):
    return provenance.get_input(str(path)).open(provenance.settings)


@pytest.mark.parametrize(
    "command", [["export", "--cutouts"], ["export", "--zooniverse"], ["completeness", "-o"]]
)
def test_a_command_refuses_another_image_of_the_same_shape(command, mosaic, tmp_path):
    run_command("scan", mosaic, "--measure", "gzip", "-o", tmp_path / "run")
    save_hdu(make_sky(seed=2).hdu(), mosaic)
    output = run_command(command[0], tmp_path / "run", command[1], tmp_path / "output", exit_code=1)
    assert f"{mosaic}: {CHANGED}" in output
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize("command", ["scan", "score"])
def test_a_copy_is_accepted_and_an_edited_header_is_not(command, mosaic, tmp_path):
    run_command(command, mosaic, "--measure", "gzip", "-o", tmp_path / "run")
    provenance = open_run(tmp_path / "run").provenance
    shutil.copyfile(mosaic, tmp_path / "copy").replace(mosaic)
    np.testing.assert_array_equal(open_input(provenance, mosaic).image.read(), make_sky().pixels)
    fits.setval(mosaic, "CRVAL1", value=10.0)
    with pytest.raises(SkysiftError, match=f"{CHANGED}: its header or pixels"):
        open_input(provenance, mosaic)


def test_a_table_in_memory_refuses_a_replaced_noise_map(mosaic):
    noise_map = save_hdu(fits.PrimaryHDU(make_sky().noise), mosaic.with_name("rms.fits"))
    provenance = get_provenance(skysift.scan(mosaic, measure="gzip", noise_map=noise_map))
    assert open_input(provenance, mosaic).noise.image.path == noise_map
    save_hdu(fits.PrimaryHDU(2 * make_sky().noise), noise_map)
    with pytest.raises(SkysiftError, match=rf"rms\.fits: {CHANGED}"):
        open_input(provenance, mosaic)


def test_a_run_without_fingerprints_checks_the_shape(tmp_path):
    directory = shutil.copytree(Path(__file__).parents[1] / "stored" / "v1", tmp_path / "v1")
    run = open_run(directory / "run")
    assert open_input(run.provenance, run.table["file"][0]).image.shape == (72, 120)
    save_hdu(make_sky().hdu(), directory / "sky.fits.gz")
    with pytest.raises(SkysiftError, match=f"{CHANGED}: its shape"):
        open_input(run.provenance, run.table["file"][0])
