"""Library messages name Python parameters, and the command line shows its own options in their place."""

import pytest

from skysift.cli.main import main
from skysift.cli.messages import translate_parameters
from tests.cli.commands import run_command
from tests.search.skies import make_sky, save_hdu


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("choose `ra_column` and `dec_column`", "choose --ra-column and --dec-column"),
        ('as in `beam="3px"`', "as in --beam 3px"),
        ('as in `beam="5 arcsec"`', "as in --beam '5 arcsec'"),
        ("`plane=2`", "--plane 2"),
        ("pass `overwrite=True`", "pass --overwrite"),
        ("`output`, `catalog`", "--output, --catalog"),
        ("`crop`, `images`, `skysift study`, beam", "`crop`, `images`, `skysift study`, beam"),
    ],
)
def test_parameters_become_the_commands_options(message, expected):
    assert translate_parameters(message, main.commands["score"]) == expected


def test_errors_usage_errors_and_skip_reasons_are_translated(tmp_path):
    mosaic, run = save_hdu(make_sky().hdu(), tmp_path / "sky.fits"), tmp_path / "run"
    assert "as in --beam 0.0015deg" in run_command("scan", mosaic, "-o", run, "--beam", 0.01, exit_code=1)
    conflicting = ["--measure", "structure", "--window", 3]
    assert "no setting --window" in run_command("scan", mosaic, "-o", run, *conflicting, exit_code=2)
    coarse = make_sky().hdu()
    coarse.header["CDELT1"], coarse.header["CDELT2"] = -0.01, 0.01
    coarse_path = save_hdu(coarse, tmp_path / "coarse.fits")
    output = run_command("scan", mosaic, coarse_path, "-o", run, "--beam", 5.4, "--measure", "gzip")
    assert f"Skipped {coarse_path}: " in output
    assert "as in --beam 0.0015deg" in output
