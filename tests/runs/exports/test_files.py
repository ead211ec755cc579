import copy
import os
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from mocpy import MOC
from regions import PixCoord, Regions
from scipy.ndimage import binary_dilation, binary_fill_holes

from skysift import get_outline
from skysift.io.csv_escaping import unescape_formula
from skysift.runs.candidates import read_candidates
from skysift.runs.exports import tables
from skysift.runs.exports.choice import choose
from skysift.runs.exports.files import FORMATS, RegionFormat, write_file
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from tests.cli.commands import run_command


def replace_table(run, table):
    run = copy.copy(run)
    vars(run)["table"] = table
    return run


def read_table(path):
    if path.suffix == ".fits":
        return read_candidates(path)
    return Table.read(path, encoding="utf-8") if path.suffix in (".csv", ".tex") else Table.read(path)


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".vot", ".parquet", ".fits"])
def test_tables_read_back_with_every_row(run, tmp_path, suffix):
    LabelBook(run).update("=1+1", label="complex", note="=2+2, é <b>", tags="a,b")
    assert "Wrote 11 of 11" in run_command("export", run.path, "-o", tmp_path / f"out{suffix}")
    table = read_table(tmp_path / f"out{suffix}")
    for name in ("rank", "ra", "dec", "x", "complexity"):
        np.testing.assert_array_equal(np.ma.filled(table[name].astype(float), np.nan), run.table[name].value)
    assert [unescape_formula(name) for name in table["name"]] == run.table["name"].tolist()
    assert (table["name"][-1], table["flag_names"][-1]) == ("outside", "outside")
    assert np.isnan(np.ma.filled(table["parts"].astype(float), np.nan)).tolist() == [False] * 10 + [True]
    row = table[run.table["name"].tolist().index("=1+1")]
    assert (row["label"], row["tags"], unescape_formula(row["note"])) == ("complex", "a, b", "=2+2, é <b>")
    assert unescape_formula(row["input_Label"]) == "@theirs"
    if suffix != ".csv":
        assert (table["ra"].unit, table["size_arcsec"].unit) == ("deg", "arcsec")


def test_csv_holds_no_formula_but_keeps_declinations(run, tmp_path):
    LabelBook(run).update("=1+1", note="-2+3")
    run_command("export", run.path, "-o", tmp_path / "out.CSV")
    table = Table.read(tmp_path / "out.CSV", format="csv", encoding="utf-8")
    (row,) = table[table["name"] == "'=1+1"]
    assert (row["note"], row["input_Label"], row["DEJ"]) == ("'-2+3", "'@theirs", "-40:00:01.5")
    assert row["spectrum"] == "[0.0, 1.0]"


def test_votable_has_valid_ucds_and_a_frame(run, tmp_path):
    run_command("export", run.path, "-o", tmp_path / "out.vot")
    document = votable.parse(tmp_path / "out.vot", verify="exception")
    fields = {field.name: field for field in document.get_first_table().fields}
    assert (fields["ra"].ucd, fields["dec"].ucd) == ("pos.eq.ra;meta.main", "pos.eq.dec;meta.main")
    assert document.get_coosys_by_id(fields["ra"].ref).system == "ICRS"
    for name in run.table.colnames[:13]:
        assert votable.ucd.check_ucd(fields[name].ucd, check_controlled_vocabulary=True), name


def test_votable_rows_of_any_length_stay_within_their_memory(tmp_path):
    program = """
import sys
import tracemalloc
from astropy.table import MaskedColumn, Table
from skysift.runs.exports.tables import write_votable
names = ["x" * length for length in range(1, 600)]
write_votable(Table({"name": names, "ra": [1.0] * 599, "dec": [2.0] * 599}), sys.argv[1])
"""
    # With this allocator, Python aborts on a write past the end of a buffer.
    environment = {**os.environ, "PYTHONMALLOC": "debug"}
    subprocess.run([sys.executable, "-c", program, tmp_path / "out.vot"], env=environment, check=True)
    assert [len(name) for name in Table.read(tmp_path / "out.vot")["name"]] == list(range(1, 600))


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "u4", "u8", ">u2"])
def test_votable_holds_every_integer_type(run, tmp_path, dtype):
    largest = min(np.iinfo(dtype).max, 2**63 - 1)
    table = choose(run, top=3)
    table["plain"] = np.array([0, 1, largest], dtype)
    table["masked"] = MaskedColumn(table["plain"], mask=[False, True, False], unit="ct")
    write_file(run, table, tmp_path / "out.vot")
    stored = Table.read(tmp_path / "out.vot")
    assert (stored["plain"].tolist(), stored["masked"].tolist()) == ([0, 1, largest], [0, None, largest])
    assert (stored["masked"].unit, table["plain"].dtype) == ("ct", dtype)


def test_votable_holds_integers_beyond_int64_as_digits(run, tmp_path):
    table = choose(run, top=2)
    table["id"] = np.array([1, 2**64 - 1], np.uint64)
    write_file(run, table, tmp_path / "out.vot")
    assert list(map(int, Table.read(tmp_path / "out.vot")["id"])) == [1, 2**64 - 1]


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".vot", ".parquet", ".tex"])
def test_one_long_note_is_not_padded_to_every_row(run, tmp_path, suffix):
    note, row_count = "σ" + "x" * 19_999, 1100
    LabelBook(run).update("outside", note=note)
    write_file(run, choose(run), tmp_path / f"imports{suffix}")
    table = run.table[[10, *[0] * (row_count - 1)]]
    tracemalloc.start()
    write_file(run, choose(replace_table(run, table)), tmp_path / f"out{suffix}", columns=["name", "note"])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < row_count * len(note)  # Padding takes four times this.
    assert note in read_table(tmp_path / f"out{suffix}")["note"].tolist()


def test_fits_holds_a_column_of_python_strings(run, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_PADDED_CHARACTERS", 0)
    LabelBook(run).update("outside", note="a note")
    write_file(run, choose(run), tmp_path / "out.fits")
    assert Table.read(tmp_path / "out.fits")["note"][-1] == "a note"


@pytest.mark.parametrize(
    "text", ["# not a comment", "two\n\n# lines", " padded ", 'a "b" \\', "tab\t\u2028é"]
)
def test_ecsv_holds_any_text_unchanged(run, tmp_path, text):
    table = Table({"name": [text, "plain"], "size": [1.0, 2.0]})
    write_file(run, table, tmp_path / "out.ecsv")
    assert Table.read(tmp_path / "out.ecsv")["name"].tolist() == [text, "plain"]


def test_latex_has_units_rounded_values_and_escaped_text(run, tmp_path):
    LabelBook(run).update("=1+1", label="complex", note="50% & $x_1^2$\n\\input{secret} \\\\ [~#")
    run_command("export", run.path, "-o", tmp_path / "out.tex", "--columns", "dec, complexity,note")
    text = (tmp_path / "out.tex").read_text(encoding="utf-8")
    assert r"50\% \& \$x\_1\textasciicircum{}2\$ \textbackslash{}input\{secret\}" in text
    rows = [re.split(r"(?<!\\)&", line[:-2]) for line in text.splitlines() if line.endswith(r"\\")]
    names, units, *cells = ([cell.strip() for cell in row] for row in rows)
    assert [len(row) for row in cells] == [len(names)] * 11
    assert names == ["dec", "complexity", "note"]
    assert "byte" in units[names.index("complexity")]
    assert [row[names.index("dec")] for row in cells] == [f"{dec:.5f}" for dec in run.table["dec"]]


def test_the_default_latex_table_fits_a_page(run, tmp_path):
    write_file(run, choose(run), tmp_path / "out.tex")
    names = ["name", "ra", "dec", r"size\_arcsec", "flux", r"flux\_error", "complexity"]
    assert read_table(tmp_path / "out.tex").colnames == names


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".vot", ".parquet", ".fits", ".tex"])
def test_a_table_has_the_chosen_columns(run, tmp_path, suffix):
    run_command("export", run.path, "-o", path := tmp_path / f"out{suffix}", "--columns", "flags,x,name")
    table = Table.read(path)
    assert (table.colnames, table["name"][-1]) == (["flags", "x", "name"], "outside")


def test_unusable_columns_are_refused(run, tmp_path):
    arguments = "export", run.path, "--columns", "name,mass", "-o"
    assert "'mass', but the table has: rank, name" in run_command(*arguments, tmp_path / "a.csv", exit_code=1)
    assert "a table's suffix" in run_command(*arguments, tmp_path / "a.reg", exit_code=2)


def assert_encloses_outline(polygon, row):
    outline = get_outline(row)
    y, x = np.mgrid[outline.slices]
    is_inside = polygon.contains(PixCoord(x + 0.013, y + 0.007))  # Off the lines that join islands.
    assert is_inside[outline.mask].all()
    assert not is_inside[~binary_fill_holes(outline.mask)].any()


def get_region_labels(regions):
    return [region.meta.get("text") or region.meta["label"] for region in regions]


@pytest.mark.parametrize("suffix", [".reg", ".crtf"])
def test_regions_read_back_with_every_row(run, sky, tmp_path, suffix):
    run_command("export", run.path, "-o", tmp_path / f"out{suffix}")
    regions = Regions.read(tmp_path / f"out{suffix}")
    assert len(regions) == len(run.table)
    assert 0 < np.count_nonzero(run.table["object_id"]) < len(run.table)
    for region, row in zip(regions, run.table, strict=True):
        if row["object_id"]:
            assert region.vertices.frame.name == "icrs"
            assert_encloses_outline(region.to_pixel(WCS(sky.header).celestial), row)
        else:
            assert region.center.frame.name == "icrs"
            assert (region.center.ra.deg, region.center.dec.deg) == pytest.approx(
                tuple(row["ra", "dec"]), abs=1e-8
            )
    assert {"=1+1", "<script>alert(1)</script>", "a)b", "outside"} <= set(get_region_labels(regions))


@pytest.mark.parametrize("suffix", [".reg", ".crtf"])
def test_regions_are_in_pixels_without_a_wcs(bare_run, tmp_path, suffix):
    assert "In pixels" in run_command("export", bare_run.path, "-o", tmp_path / f"out{suffix}")
    assert np.count_nonzero(bare_run.table["object_id"]) >= 4
    for region, row in zip(Regions.read(tmp_path / f"out{suffix}"), bare_run.table, strict=True):
        if row["object_id"]:
            assert_encloses_outline(region, row)


def test_a_moc_covers_the_outlines_and_little_else(run, bare_run, sky, tmp_path, verify_fits):
    assert "no outline on the sky" in run_command("export", run.path, "-o", tmp_path / "out.moc.fits")
    verify_fits(tmp_path / "out.moc.fits", allow_warnings=True)
    is_object = fits.getdata(run.path / run.metadata.images[0].segmentation_map) > 0
    positions = WCS(sky.header).celestial.array_index_to_world(*np.indices(is_object.shape).reshape(2, -1))
    is_covered = (
        MOC.from_fits(tmp_path / "out.moc.fits").contains_skycoords(positions).reshape(is_object.shape)
    )
    assert is_covered[is_object].mean() > 0.999
    assert not is_covered[~binary_dilation(is_object, iterations=4)].any()
    assert "sky coordinates" in run_command("export", bare_run.path, "-o", tmp_path / "bare.moc", exit_code=1)


@pytest.mark.parametrize("suffix", [".reg", ".crtf"])
@given(name=st.lists(st.sampled_from([*"{}[]'\"\\\n\r;,#=|\x85 a", "color=red", "text=", "circle(1,2,3)"])))
def test_no_name_can_break_out_of_a_label(finished, tmp_path_factory, suffix, name):
    table = choose(run := open_run(finished / "rows"), top=2)
    table["name"] = ["".join(name), "second"]
    path = tmp_path_factory.getbasetemp() / f"names{suffix}"
    FORMATS[suffix].write(run, table, path)
    first, second = Regions.read(path)
    assert get_region_labels([second]) == ["second"]
    assert "red" not in first.visual.values()


def test_a_row_with_no_position_is_counted_as_not_drawn(run, tmp_path):
    table = choose(run)
    table["ra"][-1] = np.nan
    assert write_file(run, table, tmp_path / "out.reg") == len(Regions.read(tmp_path / "out.reg")) == 10


@pytest.mark.parametrize(
    ("filters", "ranks"),
    [
        ("--top 2", [1, 2]),
        ("--selected", [1, 2, 3]),
        ("--min-complexity 0", list(range(1, 11))),
        ("--label Complex --label interesting", [2, 5, 7]),
        ("--label complex", [2, 5, 7]),
        ("--label interesting", [5]),
        ("--label complex,artifact --top 1", [2]),
        ("--label any --selected", [2, 3]),
        ("--label none --top 3", [1, 4, 6]),
        ("--tag Ring", [7]),
    ],
)
def test_filters(run, tmp_path, filters, ranks):
    labels = {2: "complex", 3: "simple", 5: "interesting", 7: "complex"}
    book = LabelBook(run)
    book.update_many({run.table["name"][rank - 1]: {"label": label} for rank, label in labels.items()})
    book.update(run.table["name"][6], tags="odd, ring")
    assert f"Wrote {len(ranks)} of" in run_command(
        "export", run.path, "-o", tmp_path / "out.csv", *filters.split()
    )
    assert read_table(tmp_path / "out.csv")["rank"].tolist() == ranks


def test_labels_that_match_no_candidate_are_counted(run, tmp_path):
    (run.path / "labels.csv").write_text("name,label\ngone,complex\noutside,simple\n")
    assert "not exported: 1." in run_command("export", run.path, "-o", tmp_path / "out.csv", "--label", "any")


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_empty_export_is_valid(run, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert "Wrote 0 of 11" in run_command("export", run.path, "-o", path, "--label", "artefact")
    if suffix == ".tex":
        assert path.read_text().count(r"\\") == 1  # The row of headings.
    elif ".moc" in suffix:
        assert MOC.from_fits(path).empty()
    else:
        assert len(Regions.read(path) if isinstance(FORMATS[suffix], RegionFormat) else read_table(path)) == 0


def test_overwrite_is_needed_and_never_replaces_the_runs_files(run, tmp_path, finished):
    (tmp_path / "out.csv").write_text("mine")
    assert "--overwrite" in run_command("export", run.path, "-o", tmp_path / "out.csv", exit_code=1)
    assert (tmp_path / "out.csv").read_text() == "mine"
    run_command("export", run.path, "-o", tmp_path / "out.csv", "--overwrite")
    assert len(read_table(tmp_path / "out.csv")) == 11
    for path in (run.path / "labels.csv", run.path / "candidates.fits", finished / "sky.fits"):
        assert "the run needs this file" in run_command(
            "export", run.path, "-o", path, "--overwrite", exit_code=1
        )


@pytest.mark.parametrize("command", ["export {} --cutouts", "completeness {} -o"])
def test_a_file_given_as_a_directory_is_refused(run, tmp_path, command):
    (tmp_path / "taken").touch()
    words = [word.format(run.path) for word in command.split()]
    assert "is not a writable directory" in run_command(*words, tmp_path / "taken", exit_code=1)


@pytest.mark.parametrize("arguments", ["", "-o out.txt", "-o out.csv --label odd", "-o out.csv --top 0"])
def test_bad_usage(run, arguments):
    assert "Error" in run_command("export", run.path, *arguments.split(), exit_code=2)
