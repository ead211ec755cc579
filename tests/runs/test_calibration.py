"""Reading the calibration in a study.json."""

import json

import pytest

from skysift import SkysiftError
from skysift.runs.calibration import read_calibration

GZIP_SETTINGS = {"window": 7, "percentile": 85, "crop": 48}
RECOMMENDATION = {"method": "structure_threshold", "measure": "structure", "cut": "threshold:1.5bits"}


def format_study(**keys):
    return json.dumps({"format_version": 1} | GZIP_SETTINGS | keys)


def test_a_calibration_gives_its_recommendation_or_the_calibrated_gzip_measure(tmp_path):
    (tmp_path / "study.json").write_text(format_study(recommendation=RECOMMENDATION))
    calibration = read_calibration(tmp_path)
    assert calibration.get_search_options() == {"measure": "structure", "cut": "threshold:1.5bits"}
    assert calibration.get_search_options("gzip") == {"measure": "gzip", "cut": None} | GZIP_SETTINGS


def test_a_calibration_without_a_recommendation_is_for_gzip(tmp_path):
    (tmp_path / "study.json").write_text(format_study())
    assert read_calibration(tmp_path).get_search_options() == {"measure": "gzip", "cut": None} | GZIP_SETTINGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no study.json"),
        ("{", "cannot be used"),
        ("[1]", "cannot be used"),
        ('{"format_version": 1}', "missing.*window"),
        ('{"format_version": 99}', "later skysift"),
        (format_study(window=0), "window must"),
        (format_study(recommendation=RECOMMENDATION | {"measure": "gzip"}), "threshold in bits"),
    ],
)
def test_an_invalid_calibration_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "study.json").write_text(text)
    with pytest.raises(SkysiftError, match=message):
        read_calibration(tmp_path)
