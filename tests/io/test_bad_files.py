"""Files that cannot be used get one line with the file and the cause, and never much memory or time."""

import gzip
import json
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as PillowImage

from skysift.errors import SkysiftError
from skysift.io import limits
from skysift.io.catalogues.reader import read_catalogue
from skysift.io.images.reader import open_image
from tests.io.fits_builders import BEAM, gzip_file, make_noise, set_card, write_compressed_fits, write_fits


def get_error_message(path, reader=lambda path: open_image(path).read()):
    with pytest.raises(SkysiftError) as caught:
        reader(path)
    message = str(caught.value)
    assert message.count(str(path)) == 1
    assert len(message.splitlines()) == 1
    return message.removeprefix(f"{path}: ")


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    """The bytes of a small file in each format."""
    directory = tmp_path_factory.mktemp("good")
    plain = write_fits(directory / "a.fits", **BEAM)
    paths = [
        plain,
        gzip_file(plain),
        write_compressed_fits(directory / "a.fz", make_noise(), (20, 25), "RICE_1", quantize_level=16),
    ]
    for suffix in ("png", "jpg"):
        paths.append(directory / f"a.{suffix}")
        PillowImage.fromarray((make_noise() * 30 + 128).astype(np.uint8)).save(paths[-1])
    return {path.suffix[1:]: path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (gzip.compress(b"", mtime=0), "the file is empty"),
        (b"ra,dec\n1,2\n", "not a FITS, PNG or JPEG image"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"BZh91AY", "bzip2"),
        (b"\x1f\x8bnot really", "damaged"),
    ],
)
def test_files_that_are_not_images(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.fits").write_bytes(content)
    assert cause in get_error_message(tmp_path / "a.fits")


@pytest.mark.parametrize("fraction", [0.02, 0.3, 0.7])
@pytest.mark.parametrize("kind", ["fits", "gz", "fz", "png", "jpg"])
def test_truncated_files_are_refused_on_opening(tmp_path, good, kind, fraction):
    (path := tmp_path / f"a.{kind}").write_bytes(good[kind][: int(fraction * len(good[kind]))])
    assert "truncated" in get_error_message(path, open_image)


def test_a_file_truncated_after_opening(tmp_path):
    image = open_image(path := write_fits(tmp_path / "a.fits", make_noise((400, 400))))
    path.write_bytes(path.read_bytes()[:9000])
    assert "truncated" in get_error_message(path, lambda _: image.read())


def test_a_flipped_bit_in_gzip_data(tmp_path, good):
    content = bytearray(good["gz"])
    content[4000] ^= 1
    (tmp_path / "a.gz").write_bytes(content)
    assert "damaged" in get_error_message(tmp_path / "a.gz")


def test_fits_files_without_an_image(tmp_path):
    Table({"a": [1]}).write(tmp_path / "table.fits")
    assert get_error_message(tmp_path / "table.fits") == "no image; the HDUs are 0 (no image), 1 (table)"
    assert "no image" in get_error_message(write_fits(tmp_path / "spectrum.fits", np.zeros(9)))
    groups = fits.GroupData(np.zeros((2, 1, 3), "f4"), parnames=["UU"], pardata=[np.zeros(2)], bitpix=-32)
    fits.GroupsHDU(groups).writeto(tmp_path / "a.uvfits")
    assert "visibilities" in get_error_message(tmp_path / "a.uvfits")


def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "a")
    assert "a pipe" in get_error_message(tmp_path / "a", read_catalogue)


def test_directories(tmp_path):
    assert "no FITS, CASA, PNG or JPEG images" in get_error_message(tmp_path)
    (tmp_path / "table.dat").touch()
    assert "not an image" in get_error_message(tmp_path)


@pytest.mark.parametrize(
    "source", [np.zeros(5), np.zeros((0, 4)), np.zeros((3, 3), complex), None, [[1], [1, 2]]]
)
def test_objects_that_are_not_images(source):
    with pytest.raises(SkysiftError, match=r"^array: "):
        open_image(source)


VALUES = ["0", "-1", "1", "3", "7", "99999999999", "1E400", "2.5", "T", "'x'", "''", "(1,2)", "", "'GZIP_1'"]


@settings(max_examples=250)
@given(st.sampled_from(["fits", "fz"]), st.integers(0, 200), st.sampled_from(VALUES))
def test_any_value_in_any_card_gives_pixels_or_one_line(tmp_path_factory, good, kind, number, value):
    content = bytearray(good[kind])
    cards = [at for at in range(0, 8640, 80) if content[at + 8 : at + 10] == b"= "]
    at = cards[number % len(cards)]
    content[at + 10 : at + 80] = f"{value:>20}".ljust(70).encode()
    check_reads_or_raises_one_line(tmp_path_factory.mktemp("card") / "a", content)


@settings(max_examples=150)
@given(st.sampled_from(["fits", "gz", "fz", "png", "jpg"]), st.integers(0, 2**32))
def test_random_damage_gives_pixels_or_one_line(tmp_path_factory, good, kind, seed):
    content, rng = np.frombuffer(good[kind], np.uint8).copy(), np.random.default_rng(seed)
    content[rng.integers(len(content), size=4)] = rng.integers(256, size=4)
    check_reads_or_raises_one_line(tmp_path_factory.mktemp("byte") / "a", content.tobytes())


def check_reads_or_raises_one_line(path, content):
    path.write_bytes(content)
    try:
        image = open_image(path)
        assert image.read().shape == image.shape
    except SkysiftError:
        get_error_message(path)


def gzip_with_zeros(start, mebibytes):
    """A gzip file that unpacks to ``start`` and then a great many zeros."""
    return gzip.compress(start) + gzip.compress(bytes(2**20)) * mebibytes


def make_png(width, height, compressed):
    def make_chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    size = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + make_chunk(b"IHDR", size)
        + make_chunk(b"IDAT", compressed)
        + make_chunk(b"IEND", b"")
    )


def write_fits_with_declared_size(path, side):
    return set_card(set_card(write_fits(path, **BEAM), "NAXIS1", side), "NAXIS2", side)


def write_oversized_tile(path):
    """One small tile whose gzip data unpack to a gibibyte."""
    bomb = gzip_with_zeros(b"", 1024)
    with fits.open(
        write_compressed_fits(path, make_noise((500, 500)), (500, 500)), disable_image_compression=True
    ) as hdus:
        column = fits.Column("COMPRESSED_DATA", "1PB", array=[np.frombuffer(bomb, np.uint8)])
        table = fits.BinTableHDU.from_columns([column])
        table.header.extend(card for card in hdus[1].header.cards if card.keyword.startswith("Z"))
    table.writeto(path, overwrite=True)


def write_oversized_files(directory):
    """Write the files, and return a substring of the expected message for each."""
    gzip_file(write_fits_with_declared_size(directory / "claims.fits", 50_000))
    write_fits_with_declared_size(directory / "wide.fits", limits.IMAGE_SIDE + 1)
    huge = write_fits_with_declared_size(directory / "scratch", 90_000).read_bytes()[:2880]
    (directory / "huge.fits.gz").write_bytes(gzip_with_zeros(huge, 31_000))
    (directory / "tail.fits.gz").write_bytes(
        gzip_with_zeros(write_fits(directory / "scratch").read_bytes(), 4000)
    )
    (directory / "endless.fits.gz").write_bytes(gzip_with_zeros(b"SIMPLE  =", 4000))
    set_card(write_compressed_fits(directory / "rows.fz", make_noise()), "ZNAXIS2", 90_000)
    for keyword in ("ZNAXIS1", "ZNAXIS2", "ZTILE1", "ZTILE2"):
        set_card(
            directory / "tile.fz"
            if keyword != "ZNAXIS1"
            else write_compressed_fits(directory / "tile.fz", make_noise()),
            keyword,
            60_000,
        )
    write_oversized_tile(directory / "bomb.fz")
    (directory / "huge.png").write_bytes(make_png(60_000, 60_000, zlib.compress(bytes(2**24))))
    (directory / "claims.png").write_bytes(make_png(8000, 8000, zlib.compress(bytes(99))))
    (directory / "short.png").write_bytes(make_png(100, 100, zlib.compress(bytes(101 * 99))))
    set_card(write_compressed_fits(directory / "fields.fz", make_noise()), "TFIELDS", 99_999_999_999)
    (directory / "table-bomb.gz").write_bytes(gzip_with_zeros(b"ra,dec\n", 1000))
    (directory / "table-line.csv").write_text("ra,dec\n1," + "2" * limits.LINE_LENGTH)
    (directory / "table-wide.csv").write_text("ra,dec" + ",a" * limits.TABLE_COLUMNS + "\n1,2\n")
    table = Table({"ra": [1.0], "dec": [2.0], "name": ["abc"]})
    table.write(directory / "table-claims.fits")
    set_card(directory / "table-claims.fits", "NAXIS2", 40_000_000)
    table.write(directory / "scratch", format="votable", overwrite=True)
    xml = (directory / "scratch").read_text()
    (directory / "table-rows.vot").write_text(xml.replace("<TABLE", '<TABLE nrows="900000000" ', 1))
    (directory / "table-cell.vot").write_text(xml.replace('arraysize="3"', 'arraysize="900000000"'))
    return {
        "claims.fits": "truncated: the header promises 10,000,000,000 bytes",
        "claims.fits.gz": "truncated: the header promises",
        "wide.fits": "100,001 pixels on a side is over the limit",
        "huge.fits.gz": "unpacked bytes is over the limit",
        "tail.fits.gz": "read",
        "endless.fits.gz": "over the limit of 500,000 cards",
        "rows.fz": "promises 90,000 tiles",
        "tile.fz": "pixels in one tile is over the limit",
        "bomb.fz": "unpacks to more than its pixels",
        "huge.png": "pixels in a picture is over the limit",
        "claims.png": "truncated: the header promises",
        "short.png": "truncated: the header promises",
        "fields.fz": "columns in a FITS table is over the limit",
        "table-bomb.gz": "unpacks to more than the limit",
        "table-line.csv": "a line is over the limit",
        "table-wide.csv": "columns is over the limit",
        "table-claims.fits": "truncated: the header promises",
        "table-rows.vot": "read",
        "table-cell.vot": "is over the limit",
    }


RESOURCE_LIMITED_SCRIPT = """
import json, os, resource, sys
import psutil
from skysift.errors import SkysiftError
from skysift.io.catalogues.reader import read_catalogue
from skysift.io.images.reader import open_image

memory = psutil.Process().memory_info().vms + 600 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
messages = {}
for name in sys.argv[1:]:
    try:
        if name.startswith("table"):
            read_catalogue(name)
        else:
            open_image(name).read(slice(-2000, None), slice(2000))
        messages[name] = "read"
    except SkysiftError as error:
        messages[name] = str(error)
print(json.dumps(messages))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_oversized_input_under_memory_and_cpu_limits(tmp_path):
    expected = write_oversized_files(tmp_path)
    with write_fits_with_declared_size(tmp_path / "survey.fits", 18_000).open("r+b") as sparse:
        sparse.truncate(2880 + 4 * 18_000**2)
    expected["survey.fits"] = "read"
    command = [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, *expected]
    messages = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    for name, substring in expected.items():
        message = messages[name]
        assert message == "read" if substring == "read" else substring in message, message


@pytest.mark.parametrize("suffix", ["csv", "fits", "vot", "ecsv"])
def test_too_many_rows(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "TABLE_ROWS", 20)
    path = tmp_path / f"a.{suffix}"
    Table({"ra": np.ones(21), "dec": np.ones(21)}).write(path, format="votable" if suffix == "vot" else None)
    assert "rows is over the limit of 20" in get_error_message(path, read_catalogue)


def test_a_votable_cannot_pull_in_another_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes(16))
    fields = '<FIELD name="ra" datatype="double"/><FIELD name="dec" datatype="double"/>'
    data = f'<DATA><BINARY><STREAM href="{(tmp_path / "other").as_uri()}"/></BINARY></DATA>'
    xml = f"<VOTABLE><RESOURCE><TABLE>{fields}{data}</TABLE></RESOURCE></VOTABLE>"
    (tmp_path / "a.vot").write_text(xml)
    assert "outside itself" in get_error_message(tmp_path / "a.vot", read_catalogue)
