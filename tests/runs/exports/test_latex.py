"""The rounding of numbers in LaTeX tables."""

import pytest
from astropy.table import Column, Table

from skysift.runs.exports.latex import write_latex


@pytest.mark.parametrize(
    ("name", "unit", "value", "expected"),
    [
        ("position_angle", "deg", 163.828288, "163.8"),
        ("flux", "Jy", 0.000944999, "0.0009450"),
        ("flux", "Jy", 123456.0, "123500"),
        ("object_ra", "deg", 3.672574327, "3.67257"),
        ("wise_dec", "deg", -30.376546013, "-30.37655"),
        ("wise_separation", "arcsec", 1.23456789, "1.235"),
        ("wise_chance", None, 0.0123456789, "0.01235"),
        ("wise_redshift", None, 0.123456789, "0.123456789"),
        ("pointing_ra", "deg", 3.672574327, "3.672574327"),
    ],
)
def test_only_computed_columns_are_rounded(tmp_path, name, unit, value, expected):
    table = Table({"name": ["a"], "ra": [1.0], "wise_count": [1]})
    for suffix in ("ra", "dec", "separation", "chance"):
        table[f"wise_{suffix}"] = [1.0]
    table[name] = Column([value], unit=unit)
    write_latex(table, tmp_path / "out.tex")
    row = next(line for line in (tmp_path / "out.tex").read_text().splitlines() if line.startswith("a &"))
    assert row.removesuffix(r" \\").split(" & ")[table.colnames.index(name)] == expected


def test_a_flux_and_its_error_share_a_decimal_place(tmp_path):
    rows = [(0.0422137, 8.1e-5), (1234.5, 126.0), (0.0422137, float("nan"))]
    write_latex(Table(rows=rows, names=("flux", "flux_error")), tmp_path / "out.tex")
    lines = [line for line in (tmp_path / "out.tex").read_text().splitlines() if line[0].isdigit()]
    assert lines == [r"0.042214 & 0.000081 \\", r"1230 & 130 \\", r"0.04221 &  \\"]
