import pytest
from astropy import units

from skysift.errors import SkysiftError
from skysift.io.images.units import compute_unit_scale, parse_unit

SPELLINGS = {
    "Jy/beam": [
        "JY/BEAM",
        "Jy/Beam ",
        "Jy/bm",
        "JY/B",
        "Jy beam-1",
        "beam-1 Jy",
        "Jy.beam**-1",
        "Jansky per beam",
    ],
    "mJy/beam": ["MJY/BEAM", "mJY/BEAM", "mjy/beam", "milliJy/beam", "[mJy/beam]", "1e-3 Jy/beam"],
    "uJy/beam": ["UJY/BEAM", "µJy/beam", "μJy/beam", "µJy/beam".encode().decode("latin-1"), "microJy/bm"],
    "Jy/pix": ["JY/PIXEL", "Jy/pixel", "Jy/px"],
    "mJy": ["mJy", "MJY"],
    "MJy/sr": ["MJy/sr", "MJY/SR", "MJy sr-1"],
    "Jy/arcsec2": ["JY/ARCSEC**2", "Jy/arcsec^2"],
    "K": ["K", "k", "KELVIN", "K (Tb)"],
    "mK": ["mK", "MK"],
    "Jy km/(beam s)": ["Jy/beam.km/s", "JY/BEAM*KM/S", "Jy/beam km/s", "Jy km/(beam s)"],
}


@pytest.mark.parametrize(
    ("expected", "text"), [(unit, text) for unit in SPELLINGS for text in SPELLINGS[unit]]
)
def test_unit_spellings(expected, text):
    assert parse_unit(text) == units.Unit(expected)


@pytest.mark.parametrize("text", ["", "  ", "W.U.", "UNDEFINED", "Jy/", "(("])
def test_unknown_units(text):
    assert parse_unit(text) is None


@pytest.mark.parametrize(
    ("from_unit", "to_unit", "expected"),
    [
        ("MJY/BEAM", "Jy/bm", 1e-3),
        ("JY/BEAM", "uJy/beam", 1e6),
        ("mJy", "Jy/beam", 1e-3),
        ("Jy/pixel", "mJy", 1e3),
        ("MJy/sr", "mJy/sr", 1e9),
        ("mK", "K", 1e-3),
        ("", "K", 1),
        ("W.U.", "w.u.", 1),
    ],
)
def test_unit_scale(from_unit, to_unit, expected):
    assert compute_unit_scale(from_unit, to_unit) == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["K", "Jy/pixel", "MJy/sr", "W.U."])
def test_incompatible_units_are_both_named(unit):
    with pytest.raises(SkysiftError, match=f"'{unit}' cannot be converted to 'Jy/beam'"):
        compute_unit_scale(unit, "Jy/beam")
