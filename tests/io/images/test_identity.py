"""Fingerprints, and the detection of files that change while they are in use."""

import os
import shutil

import numpy as np
import pytest
from astropy.io import fits

from skysift.io.cache import BLOCKS
from skysift.io.errors import FileChangedError
from skysift.io.images.reader import open_image
from tests.io.fits_builders import gzip_file, make_noise, write_compressed_fits, write_fits

WRITERS = {
    "plain": write_fits,
    "gzip": lambda path, data: gzip_file(write_fits(path, data)),
    "fpack": write_compressed_fits,
}


@pytest.mark.parametrize("shape", [(40, 50), (400, 500)])
@pytest.mark.parametrize("writer", WRITERS)
def test_fingerprint_depends_on_contents_and_not_on_the_path(tmp_path, writer, shape):
    first, second = (WRITERS[writer](tmp_path / f"{seed}.fits", make_noise(shape, seed)) for seed in (0, 1))
    fingerprint = open_image(first).compute_fingerprint()
    assert open_image(shutil.copy(first, tmp_path / "copy")).compute_fingerprint() == fingerprint
    assert open_image(second).compute_fingerprint() != fingerprint


def test_fingerprint_covers_the_end_of_a_long_header(tmp_path):
    fingerprints = set()
    for value in (1.0, 2.0):
        hdu = fits.PrimaryHDU(make_noise((1000, 1000)))
        hdu.header.extend([("HISTORY", "x")] * 300)
        hdu.header.append(("BMAJ", value), end=True)
        hdu.writeto(tmp_path / "a.fits", overwrite=True)
        fingerprints.add(open_image(tmp_path / "a.fits").compute_fingerprint())
    assert len(fingerprints) == 2


def test_fingerprint_is_the_same_in_every_release(tmp_path):
    cards = ("SIMPLE  = T", "BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 1000", "NAXIS2  = 1000", "END")
    header = "".join(card.ljust(80) for card in cards).ljust(2880).encode()
    (tmp_path / "a.fits").write_bytes(header + (np.arange(10**6) % 251).astype(np.uint8).tobytes())
    assert open_image(tmp_path / "a.fits").compute_fingerprint() == "1b4fed68b1489c68404a2a68d4d80442"


@pytest.mark.parametrize("change", ["replace", "overwrite", "truncate"])
@pytest.mark.parametrize("writer", WRITERS)
def test_reading_a_changed_file_raises(tmp_path, writer, change):
    path, other = (
        WRITERS[writer](tmp_path / f"{seed}.fits", make_noise((400, 400), seed)) for seed in (0, 1)
    )
    os.utime(path, (1, 1))
    image = open_image(path)
    image.check_unchanged(open_image(path).file_version)
    if change == "replace":
        other.replace(path)
    else:
        path.write_bytes(other.read_bytes()[: 9000 if change == "truncate" else None])
    BLOCKS.clear()
    for method in (image.read, image.check_unchanged, image.compute_fingerprint):
        with pytest.raises(FileChangedError, match=f"{path.name}: the file was replaced, truncated"):
            method()
    if change != "truncate":
        with pytest.raises(FileChangedError):
            open_image(path).check_unchanged(image.file_version)
