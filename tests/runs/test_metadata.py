"""Whatever run.json holds, a run either opens and works, or raises an error that names the cause."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skysift.errors import SkysiftError
from skysift.runs.folder import open_run
from skysift.runs.maps import make_map_prefixes
from tests.cli.commands import run_command
from tests.search.skies import make_sky, save_hdu

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just(10**400),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["file", "measure", "x"]), inner)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The path of a run's metadata, which tests overwrite, and its original bytes."""
    directory = tmp_path_factory.mktemp("metadata")
    mosaic = save_hdu(make_sky().hdu(), directory / "sky.fits")
    run_command("scan", mosaic, directory / "missing.fits", "--measure", "gzip", "-o", directory / "run")
    return directory / "run" / "run.json", (directory / "run" / "run.json").read_bytes()


def read_stamp_or_error(path):
    """Use every part of the metadata. Return the first candidate's stamp, or the error's message."""
    try:
        run = open_run(path)
        run.list_input_files()
        return run.make_stamp_reader().read_stamp(run.table[0])
    except SkysiftError as error:
        return str(error)


def assert_usable_or_refused(path):
    result = read_stamp_or_error(path)
    if isinstance(result, str):
        assert result.startswith(str(path.parents[1])), "the error does not name a file"
    else:
        assert result.image.path == path.parents[1] / "sky.fits"
        assert result.pixels.size > 0


def list_locations(value):
    """Return every container in a JSON value, paired with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [location for key in keys for location in [(value, key), *list_locations(value[key])]]


def test_intact_metadata_is_usable_and_the_record_equals_the_file(stored):
    path, content = stored
    path.write_bytes(content)
    assert read_stamp_or_error(path).pixels.size > 0
    run = open_run(path)
    assert run.record == json.loads(content)
    assert sorted(file.name for file in run.list_input_files()) == ["missing.fits", "sky.fits"]


VERSION_1_CATALOGUE = {
    "file": "/data/sources.csv",
    "rows": 2,
    "rows_on_images": 2,
    "ra_column": "ra",
    "dec_column": "dec",
    "name_column": None,
}


@pytest.mark.parametrize("changes", [{}, {"command": "catalogue", "catalogue": VERSION_1_CATALOGUE}])
def test_a_version_1_file_is_reproduced_key_for_key(changes, tmp_path):
    directory = shutil.copytree(Path(__file__).parents[1] / "stored" / "v1" / "run", tmp_path / "run")
    path = directory / "run.json"
    expected = json.loads(path.read_text()) | changes
    path.write_text(json.dumps(expected))
    assert open_run(path).record == expected


@settings(max_examples=150)
@given(data=st.data(), value=JSON_VALUES, is_deleted=st.booleans())
def test_any_value_at_any_key(stored, data, value, is_deleted):
    path, content = stored
    fields = json.loads(content)
    locations = list_locations(fields)
    container, key = locations[data.draw(st.integers(0, len(locations) - 1))]
    container[key] = value
    if is_deleted:
        del container[key]
    path.write_text(json.dumps(fields))
    assert_usable_or_refused(path)


@given(data=st.data(), inserted=st.binary(max_size=6))
def test_any_bytes_at_any_offset(stored, data, inserted):
    path, content = stored
    start = data.draw(st.integers(0, len(content)))
    stop = start + data.draw(st.sampled_from([0, 1, 5, 10_000]))
    path.write_bytes(content[:start] + inserted + content[stop:])
    assert_usable_or_refused(path)


IMAGE = {"file": "a", "shape": [1, 1], "unit": ""}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 1000}, "needs a newer skysift"),
        ({"format": "other"}, "not written by skysift"),
        ({"command": "sift"}, r"is damaged .*\$\.command"),
        ({"folder": "relative"}, "must be an absolute path"),
        ({"images": [IMAGE | {"beam_pix": [0, 1, 0]}]}, r"\$\.images\[0\]\.beam_pix"),
        ({"images": [IMAGE | {"map": "maps/../../a.complexity.fits"}]}, "map must be maps/NAME"),
    ],
)
def test_invalid_metadata_is_refused_with_its_key(stored, change, message):
    path, content = stored
    path.write_text(json.dumps(json.loads(content) | change))
    with pytest.raises(SkysiftError, match=message):
        open_run(path.parent)


def test_deep_nesting_is_refused(stored):
    stored[0].write_text("[" * 100_000)
    with pytest.raises(SkysiftError, match="is damaged"):
        open_run(stored[0])


def test_a_directory_that_is_no_run_is_named(tmp_path):
    with pytest.raises(SkysiftError, match=r"has no run\.json"):
        open_run(tmp_path)
    with pytest.raises(SkysiftError, match="no such run directory"):
        open_run(tmp_path / "missing")


@pytest.mark.parametrize(
    ("stored_directory", "file", "is_found"),
    [
        (r"C:\radio\run", r"C:\radio\data\sky.fits", True),
        (r"\\server\radio\run", r"\\server\radio\data\sky.fits", True),
        (r"C:\radio\run", r"D:\radio\data\sky.fits", False),
        ("/radio/scripts/../run", "/radio/data/sky.fits", True),
    ],
)
def test_inputs_are_located_whichever_system_wrote_the_run(
    stored, tmp_path, stored_directory, file, is_found
):
    path, content = stored
    run_directory = shutil.copytree(path.parent, tmp_path / "run")
    (run_directory / "run.json").write_text(json.dumps(json.loads(content) | {"folder": stored_directory}))
    moved = tmp_path / "data" / "sky.fits"
    moved.parent.mkdir()
    moved.touch()
    assert open_run(run_directory).locate(file) == (moved if is_found else Path(file))


def test_map_names_are_valid_on_windows_and_stay_distinct():
    assert make_map_prefixes(["/a/con.fits", "/a/_con.fits", "/a/12:30.fits", "/a/12?30.fits"]) == [
        f"maps/{stem}" for stem in ("_con", "_con_2", "12_30", "12_30_2")
    ]
