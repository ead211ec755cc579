"""Whatever columns a catalogue has, they come restored from candidates.fits."""

import numpy as np
import pytest
from astropy import units as u
from astropy.io.votable.ucd import check_ucd
from astropy.table import Column, MaskedColumn, Table
from astropy.time import Time

import skysift
from skysift.errors import SkysiftError
from skysift.runs.candidates import read_candidates, write_candidates
from skysift.search.records.schema import COLUMNS
from tests.search.skies import assert_same_table, make_sky


@pytest.fixture(scope="module")
def scored():
    return skysift.scan(make_sky().hdu(), measure="gzip")[:2]


@pytest.fixture
def round_trip(scored, tmp_path, verify_fits):
    def write_and_read(**columns):
        table = scored.copy()
        table.update(columns)
        write_candidates(table, tmp_path / "candidates.fits")
        # FITS only advises against punctuation in a column's name.
        verify_fits(tmp_path / "candidates.fits", allow_warnings=not all(map(str.isidentifier, columns)))
        return read_candidates(tmp_path / "candidates.fits")

    return write_and_read


def make_ragged_column(*items):
    column = np.empty(len(items), object)
    column[:] = items
    return column


def mask_second_row(values):
    return MaskedColumn(values, mask=[False, True])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (np.array([-3, 4], "i1"), [-3, 4]),
        (np.array([2**64 - 1, 0], "u8"), [2**64 - 1, 0]),
        (np.array([1.5, 2], "f2"), [1.5, 2]),
        (np.array([1.5, 2], np.longdouble), [1.5, 2]),
        (np.array([1 + 2j, 3]), [1 + 2j, 3]),
        (np.array([7, 8], ">i2"), [7, 8]),
        ([True, False], [True, False]),
        (mask_second_row([999_999, 1]), [999_999, None]),
        (mask_second_row(np.array([255, 1], "u1")), [255, None]),
        (mask_second_row(np.array([2**64 - 1, 0], "u8")), [str(2**64 - 1), ""]),
        (mask_second_row([True, False]), [1, None]),
        (mask_second_row([1.5, 2.5]), [1.5, np.nan]),
        (mask_second_row(["a", "b"]), ["a", ""]),
        (["", ""], ["", ""]),
        (["Süd", "two\nlines"], ["Süd", "two\nlines"]),
        (["50%41", "é %41"], ["50%41", "é %41"]),
        (["50%41", "C:\\new"], ["50%41", "C:\\new"]),
        (["caf\udce9", "tab\t."], ["caf\udce9", "tab\t."]),
        (np.array(["é".encode(), b"b"]), ["é", "b"]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([["a", "é"], ["c", "d"]], [["a", "é"], ["c", "d"]]),
        (make_ragged_column("text", None), ["text", ""]),
        (make_ragged_column(np.array([1, 2]), np.array([3])), ["[1, 2]", "[3]"]),
        (np.array([(1, 2.5), (3, 4.5)], "i4,f8"), ["(1, 2.5)", "(3, 4.5)"]),
        (np.array(["2020-01-02", "2021-03-04"], "datetime64[D]"), ["2020-01-02", "2021-03-04"]),
        (Time(["2020-01-02T03:04:05.000"] * 2), ["2020-01-02T03:04:05.000"] * 2),
        ([1, 2] * u.mJy, [1, 2]),
    ],
)
def test_any_type_of_column_survives(column, expected, round_trip):
    np.testing.assert_equal(round_trip(extra=column)["extra"].tolist(), expected)


def test_units_descriptions_and_ucds_survive(round_trip):
    flux = Column([1.0, 2], unit="mJy/beam", description="Peak " * 30 + "flux", meta={"ucd": "phot.flux"})
    table = round_trip(input_flux=flux, fraction=Column([1, 2], unit="%"))
    assert (table["input_flux"].unit, table["fraction"].unit, table["complexity"].unit) == (
        flux.unit,
        u.percent,
        u.byte,
    )
    assert (table["input_flux"].description, table["input_flux"].meta) == (flux.description, flux.meta)


def test_any_name_of_a_column_survives_in_a_form_that_fits_can_hold(round_trip):
    names = ["S (mJy)", "σ", "#id", "it's", "n" * 80, "n" * 81]
    table = round_trip(**{name: [number] * 2 for number, name in enumerate(names)})
    assert table.colnames[-6:] == ["S (mJy)", "\\u03c3", "#id", "it_s", "n" * 60, "n" * 60 + "_2"]
    assert list(table[0])[-6:] == list(range(6))


def test_the_table_and_an_empty_one_are_read_back_unchanged(scored, tmp_path):
    for table in (scored, scored[:0]):
        write_candidates(table, tmp_path / "candidates.fits")
        restored = read_candidates(tmp_path / "candidates.fits")
        assert_same_table(restored, table)
        assert all(restored.meta[key] == table.meta[key] for key in ("MODE", "MEASURE", "CUT", "SETTINGS"))


@pytest.mark.parametrize("length", [0, 100, 2880, 4000, -2870])
def test_a_damaged_table_is_named(length, scored, tmp_path):
    path = tmp_path / "candidates.fits"
    write_candidates(scored, path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(SkysiftError, match=r"candidates\.fits: cannot be read"):
        read_candidates(path)


def test_a_table_without_our_columns_is_named(tmp_path):
    Table({"rank": [1]}).write(tmp_path / "candidates.fits")
    with pytest.raises(SkysiftError, match="has no column 'name'"):
        read_candidates(tmp_path / "candidates.fits")


def test_the_stored_columns_follow_the_schema(round_trip):
    table = round_trip()
    assert table.colnames == list(COLUMNS)
    for name, spec in COLUMNS.items():
        column = table[name]
        assert (column.description, column.meta["ucd"]) == (spec.description, spec.ucd)
        assert column.dtype.type == np.dtype(spec.dtype).type
        assert spec.unit is None or column.unit == spec.unit
        assert check_ucd(spec.ucd, check_controlled_vocabulary=True)
