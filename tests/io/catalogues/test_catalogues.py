import gzip

import numpy as np
import pandas
import pyarrow as pa
import pytest
from astropy import units as u
from astropy.coordinates import Angle, SkyCoord
from astropy.io import fits
from astropy.table import QTable, Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyarrow import parquet

from skysift.errors import SkysiftError
from skysift.io.catalogues import text_types
from skysift.io.catalogues.angles import to_degrees
from skysift.io.catalogues.reader import read_catalogue
from skysift.io.catalogues.text_reader import read_text_table

RA, DEC = [150.125, 0.5], [2.25, -0.5]
POSITIONS = SkyCoord(RA, DEC, unit="deg")


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "cat.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_catalogue(tmp_path / "cat.txt", **options)

    return read_text


def assert_positions_and_names(catalogue, names=("A", "B"), atol=1e-9):
    assert_allclose([catalogue.ra, catalogue.dec], [RA, DEC], rtol=0, atol=atol)
    assert (None if catalogue.names is None else tuple(catalogue.names)) == names


DIALECTS = {
    "CSV": "name,ra,dec\nA,150.125,2.25\nB,0.5,-0.5\n",
    "Excel": '\ufeffsep=;\r\nRA, Dec list;;\r\n"Name";RA;Dec;\r\nA;150,125;2,25;\r\n;;\r\nB;0,5;-0,5;',
    "pasted": "```csv\nname,ra,dec\n,-,-\nA,150.125,2.25\nB,0.5,-0.5\n```\n",
    "old Mac, tabs": "NAME\tR.A.\tDecl.\rA\t 150.125\t+2.25 \r\rB\t0.5\t−0.5\r",
    "title that reads like a header": "RA DEC list\nname ra dec\nA 150.125 2.25\nB 0.5 -0.5\n",
    "joined files": "name,ra,dec\nA,150.125,2.25\n# second field\nname,ra,dec\nB,0.5,-0.5\n",
    "pandas": ",name,ra,dec\n0,A,150.125,2.25\n1,B,0.5,-0.5\n",
    "Markdown": "| name | ra | dec |\n|---|---|---|\n| A | 150.125 | 2.25 |\n| B | 0.5 | -0.5 |\n",
    "row of units": "name,ra,dec\n,hours,deg\nA,10.008333333333,2.25\nB,0.033333333333,-0.5\n",
    "units in headings": "Name  RA (h)  Dec [arcmin]\nA 10.008333333333 135\nB 0.033333333333 -30\n",
    "radians": "name,ra_rad,dec_rad\nA,2.620175539556,0.03926990817\nB,0.00872664626,-0.00872664626",
    "negative RA": "name,ra,dec\nA,-209.875,2.25\nB,0.5,-0.5\n",
    "colons": "name ra dec\nA 10:00:30.0 +02:15:00\nB 00:02:00 -00:30:00\n",
    "letters": "name,Right Ascension,Declination\nA,10h00m30s,2°15′00″\nB,0d30m00s,-0d30m\n",
    "CASA dots": "name,ra,dec\nA,10:00:30,+002.15.00.0\nB,00:02:00,-000.30.00\n",
    "sexagesimal degrees": "name,ra,dec\nA,150:07:30,2:15:00\nB,0:30:00,-0:30:00\n",
    "fixed width with gaps": (
        "name  flux  RAJ2000     DEJ2000    type\n"
        "A           10 00 30.0  +02 15 00  FR II\n"
        "B     1.5   00 02 00.0  -00 30 00\n"
    ),
    "journal": "Name,RAh,RAm,RAs,DE-,DEd,DEm,DEs\nA,10,00,30.0,+,02,15,00\nB,00,02,00.0,-,00,30,00\n",
    "SExtractor": "name,ALPHA_J2000,DELTA_J2000\nA,150.125,2.25\nB,0.5,-0.5\n",
    "LoTSS": "Source_Name,E_RA,RA,E_DEC,DEC,optRA,optDec\nA,1,150.125,1,2.25,3,4\nB,1,0.5,1,-0.5,3,4\n",
    "VLASS": "Component_id,Component_name,RA,DEC,RA_max,DEC_max\n1,A,150.125,2.25,1,2\n2,B,0.5,-0.5,1,2\n",
    "only pair": "x_name,err_c_RA,c_RA,err_c_Dec,c_Dec\nA,1,150.125,1,2.25\nB,1,0.5,1,-0.5\n",
    "Selavy CSV": (
        "component_id,component_name,ra_hms_cont,dec_dms_cont,ra_deg_cont,dec_deg_cont,ra_err,dec_err\n"
        "1a,A,10:00:30.0,+02:14:59,150.125,2.25,0,0\n2a,B,00:02:00.0,-00:30:00,0.5,-0.5,0,0\n"
    ),
    "Selavy text": (
        "# component_name ra_deg_cont dec_deg_cont    comment\n"
        "#                      [deg]        [deg]\n"
        "               A     150.125         2.25\n"
        "               B         0.5         -0.5  two words\n"
    ),
    "VizieR": (
        "#Table\tx:\n#Column\t_RAJ2000\t(F8.4)\tRA and Dec\t[ucd=pos.eq.ra]\n\n"
        "_RAJ2000\t_DEJ2000\tName\tRAJ2000\tDEJ2000\n"
        'deg\tdeg\t \t"h:m:s"\t"d:m:s"\n--------\t----\t----\t---\t---\n'
        "150.125\t+02.25\tA\t10 00 30\t+02 15.0\n000.500\t-00.50\tB\t00 02 00\t-00 30.0\n\n"
        "#Table\ty:\nRAJ2000\tDEJ2000\n1\t2\n"
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_dialects(read_text, dialect):
    assert_positions_and_names(read_text(DIALECTS[dialect]))
    assert_positions_and_names(read_text(gzip.compress(DIALECTS[dialect].encode())))


@pytest.mark.parametrize("separator", [" ", ", "])
def test_pybdsf_text_has_its_names_in_the_last_comment(read_text, separator):
    text = "# Source list for ra dec\n# Equinox : 2000.0 \n\n# Source_id Isl_id RA E_RA DEC Maj\n"
    rows = [["0", "0", "150.125", "1e-5", "2.25", "0.002"], ["1", "0", "0.5", "nan", "-0.5", "0.003"]]
    heading = "Source_id Isl_id RA E_RA DEC Maj"
    catalogue = read_text(
        text.replace(heading, heading.replace(" ", separator)) + "\n".join(map(separator.join, rows))
    )
    assert_positions_and_names(catalogue, ("0", "1"))
    assert catalogue.table["Maj"].unit is None
    assert catalogue.table["Maj"].tolist() == [0.002, 0.003]


def test_aegean_names_join_island_and_source(read_text):
    text = (
        "island,source,ra_str,dec_str,ra,dec\n4,0,XX:XX,XX:XX,150.125,2.25\n4,1,00:02:00,-00:30:00,0.5,-0.5"
    )
    assert_positions_and_names(read_text(text), ("4_0", "4_1"))


@pytest.mark.parametrize("table_format", ["fits", "votable", "ascii.ecsv", "ascii.ipac", "ascii.mrt"])
def test_declared_formats_and_their_units(tmp_path, table_format):
    table = Table(
        {
            "Source_Name": ["A", "B"],
            "RA": (RA * u.deg).to(u.rad),
            "DEC": DEC * u.deg,
            "Maj": [6, 7] * u.arcsec,
        }
    )
    table.write(path := tmp_path / "cat.dat", format=table_format)
    for _ in range(2):
        catalogue = read_catalogue(path)
        assert_positions_and_names(catalogue)
        assert catalogue.table["Maj"].unit == u.arcsec
        path.write_bytes(gzip.compress(path.read_bytes()))


def test_parquet(tmp_path):
    columns = {"name": ["A", "B"], "ra": RA, "dec": DEC, "n": [1, None], "tag": [None, "x"]}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert_positions_and_names(catalogue := read_catalogue(tmp_path / "a.parquet"))
    assert (catalogue.table["n"].tolist(), catalogue.table["tag"].tolist()) == ([1, None], ["", "x"])


def test_tables_in_memory_are_not_modified():
    table = QTable({"name": np.array(["A", "B"], object), "position": POSITIONS.galactic})
    hdu = fits.table_to_hdu(Table({"name": ["A", "B"], "ra": POSITIONS.ra.to(u.rad), "dec": DEC}))
    for source in (
        table,
        hdu,
        QTable({"name": ["A", "B"], "ra": POSITIONS.ra.to(u.hourangle), "dec": POSITIONS.dec}),
    ):
        assert_positions_and_names(read_catalogue(source))
    assert table.colnames == ["name", "position"]
    assert_positions_and_names(read_catalogue({"RA": RA, "Dec": DEC}), None)
    assert_positions_and_names(read_catalogue(POSITIONS), None)


def format_votable(*fields):
    declared = "".join(f"<FIELD {field}/>" for field, _ in fields)
    rows = "".join(
        "<TR>" + "".join(f"<TD>{values[n]}</TD>" for _, values in fields) + "</TR>" for n in (0, 1)
    )
    return (
        '<?xml version="1.0"?><VOTABLE version="1.3"><RESOURCE><TABLE>'
        f"{declared}<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
    )


NUMBER, STRING = 'datatype="double"', 'datatype="char" arraysize="*"'


def test_votable_with_col_in_front(read_text):
    fields = [(f'name="col_component_name" {STRING}', "AB"), (f'name="col_ra_deg_cont" {NUMBER}', RA)]
    assert_positions_and_names(read_text(format_votable(*fields, (f'name="col_dec_deg_cont" {NUMBER}', DEC))))


def test_ucds_come_before_names(read_text, tmp_path):
    fields = [(f'name="{name}" {NUMBER}', [1, 2]) for name in ("ra", "dec")]
    fields += [
        (f'name="a" ucd="POS_EQ_RA_MAIN" {NUMBER}', RA),
        (f'name="b" ucd="pos.eq.dec;meta.main" {NUMBER}', DEC),
    ]
    assert_positions_and_names(
        read_text(format_votable(*fields, (f'name="c" ucd="meta.id;meta.main" {STRING}', "AB")))
    )
    hdu = fits.table_to_hdu(Table({"ra": [1, 2], "dec": [1, 2], "a": RA, "b": DEC}))
    hdu.header.update(TUCD3="pos.eq.ra;meta.main", TUCD4="pos.eq.dec;meta.main")
    fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table({"other": [1]})), hdu]).writeto(
        tmp_path / "a.fits"
    )
    assert_positions_and_names(read_catalogue(tmp_path / "a.fits"), None)


def test_column_types_preserve_the_text(read_text):
    catalogue = read_text("name;ra;dec;code;n;flux;key;n\n1e3;1;2;007;3;1,5;1_0;5\n2.50;3;4;012;;NaN;2_0;6\n")
    assert catalogue.names.tolist() == ["1e3", "2.50"]
    table = catalogue.table
    assert [table[name].tolist() for name in ("code", "n", "flux", "key", "n_2")] == [
        ["007", "012"],
        [3, None],
        [1.5, None],
        ["1_0", "2_0"],
        [5, 6],
    ]


def test_rows_without_a_position_are_kept(read_text):
    catalogue = read_text("name,ra,dec\nA,,\nB,1,2\nC,-99,-99\nD,n/a,3\nE\n#F,1,2\n")
    assert catalogue.names.tolist() == list("ABCDE")
    assert_allclose(catalogue.dec, [np.nan, 2, np.nan, np.nan, np.nan])
    assert catalogue.notes == ("rows left out because they start with #: 1",)


def test_choosing_columns(read_text):
    text = "label,X1,Y1 (deg),ra,dec\nA,150.125,2.25,1,1\nB,0.5,-0.5,1,1\n"
    assert_positions_and_names(read_text(text, ra_column="x1", dec_column="y1", name_column="LABEL"))
    with pytest.raises(SkysiftError, match="no column is called 'x2'; `ra_column` takes one of label, X1"):
        read_text(text, ra_column="x2", dec_column="y1")
    with pytest.raises(SkysiftError, match="give both"):
        read_text(text, ra_column="x1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("ra,dec\n", "no rows"),
        ("x,y,flux\n1,2,3\n", "`ra_column` and `dec_column`; the columns are x, y, flux"),
        ("RA_1,DEC_1,RA_2,DEC_2\n1,2,3,4\n", r"\(RA_1 and DEC_1; RA_2 and DEC_2\): choose with `ra_column`"),
        ("ra,dec,RAJ2000,DEJ2000\n1,2,3,4\n", "several pairs"),
        ("ra,dec,ra,dec\n1,2,3,4\n", "several pairs"),
        ("150.1 2.2\n150.2 2.3\n", "no line names the columns"),
        ("title\nra,dec\n1,2\n\n1,abc\n", "dec on line 5: 'abc' is not an angle"),
        ("ra,dec\n2,150\n", "dec on line 2 is 150°"),
        ("ra,dec\n10:75:00,2\n", "'10:75:00' is not an angle"),
        ("ra,dec\n" + "10:00:00,2\n" * 20 + "101:00:00,2\n", "ra on line 22 is over 24 hours"),
        ("ra,dec\n1,2\n1,5,2,5\n", "line 3 has 4 cells, but the header has 2"),
        ("id flux ra dec\n1 2 3 4\n1 3 4\n", "line 3 has 3 cells"),
        ('name,ra,dec\n"A,1,2\nB,1,2\n', "line 2 has a misplaced or unclosed quotation mark"),
        ("name,ra,dec\né,1,2\n".encode("cp1252"), "not UTF-8"),
        ("name,ra,dec\nA,1,2\n".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "save the table as CSV"),
        (gzip.compress(b"ra,dec\n1,2\n", mtime=0)[:-9], "truncated"),
        (
            format_votable((f'name="ra" unit="pix" {NUMBER}', RA), (f'name="dec" {NUMBER}', DEC)),
            "its unit is pix",
        ),
        (format_votable((f'name="ra" {NUMBER}', RA))[:-30], "VOTable is truncated or damaged"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_name_the_cause(read_text, text, cause):
    with pytest.raises(SkysiftError, match=rf"cat\.txt: .*{cause}"):
        read_text(text)


def test_text_tables_keep_cells_and_line_numbers(tmp_path):
    (path := tmp_path / "a.csv").write_text('Labels,\n\nfile,label\n#1,"a,\n# b"\n,\n 007 ,x\nshort\n')
    for is_header in (None, lambda cells: "label" in cells, lambda cells: False):
        table = read_text_table(path, is_header=is_header)
        assert (table.names, table.lines) == (["file", "label"], [4, 7, 8])
        assert table.rows == [["#1", "a,\n# b"], ["007", "x"], ["short", ""]]


@settings(max_examples=80)
@given(
    st.sampled_from([",", ";", "\t", "|", " ", "   ", ", "]),
    st.permutations(range(4)),
    st.sampled_from(["", "# made today\n", "My sources, version 2\n\n"]),
    st.sampled_from(["", "#", "# "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from([str.lower, str.upper, lambda cell: f'"{cell}"']),
)
def test_every_dialect_gives_the_same_catalogue(
    tmp_path_factory, separator, order, title, comment_marker, line_ending, format_cell
):
    rows = [list(map(format_cell, ("name", "ra", "dec", "flux"))), *zip("AB", RA, DEC, (1, 2), strict=True)]
    path = tmp_path_factory.getbasetemp() / "dialect.txt"
    path.write_bytes(
        (
            title
            + comment_marker
            + line_ending.join(separator.join(str(row[n]) for n in order) for row in rows)
        ).encode()
    )
    assert_positions_and_names(read_catalogue(path))


FRAGMENTS = st.sampled_from(
    [*'\n\n\r,,;|\t "#-:.1[]', "ra", "dec", "name", "---", "deg", "1e999", "nan", "9" * 30, "é", "\0"]
)


@settings(max_examples=400)
@given(
    st.sampled_from(list(DIALECTS.values())),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), FRAGMENTS), max_size=5),
)
def test_any_corruption_gives_a_catalogue_or_a_one_line_error(tmp_path_factory, text, edits):
    for offset, length, fragment in edits:
        offset %= len(text) + 1
        text = text[:offset] + fragment + text[offset + length :]
    (path := tmp_path_factory.getbasetemp() / "damaged.txt").write_bytes(text.encode())
    try:
        catalogue = read_catalogue(path)
    except SkysiftError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    else:
        assert len(catalogue.ra) == len(catalogue.table)
        assert not (np.abs(catalogue.dec) > 90).any()


def test_sextractor_lists_its_columns_above_the_rows(tmp_path):
    columns = "#   1 NUMBER  Number\n#   2 ALPHA_J2000  RA  [deg]\n#   3 DELTA_J2000  Dec  [deg]\n"
    (tmp_path / "a.cat").write_text(columns + "  1 150.5 -2.25\n  2 151.0 3.0\n")
    catalogue = read_catalogue(tmp_path / "a.cat")
    assert_allclose([catalogue.ra, catalogue.dec], [[150.5, 151], [-2.25, 3]])


def test_a_data_frame_keeps_an_index_that_has_a_name():
    frame = pandas.DataFrame({"name": ["a", "b"], "ra": [1.0, None], "dec": [2.0, 3.0]})
    assert read_catalogue(frame).table.colnames == ["name", "ra", "dec"]
    catalogue = read_catalogue(frame.set_index("name"))
    assert catalogue.names.tolist() == ["a", "b"]
    assert_allclose(catalogue.ra, [1, np.nan])


@pytest.mark.parametrize(
    ("content", "cause"), [(b"1 2\n3 4\n", "no line names"), (b"\n<HTML>404</HTML>", "this is a web page")]
)
def test_an_error_names_the_file_once_as_it_was_typed(tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(SkysiftError, match=f"^a.csv: {cause}"):
        read_catalogue("a.csv")


@given(
    st.floats(-89, 89),
    st.sampled_from([":", " ", "fromunit"]),
    st.sampled_from([None, "unicode"]),
    st.booleans(),
)
def test_sexagesimal_text_matches_astropy(degrees, separator, style, is_ra):
    unit = u.hourangle if is_ra else u.deg
    angle = Angle(4 * abs(degrees) if is_ra else degrees, u.deg)
    text = angle.to_string(
        unit, sep=separator, precision=3, format=style if separator == "fromunit" else None
    )
    actual = to_degrees(np.array([text]), "", is_ra=is_ra, format_location=str)
    assert_allclose((actual - angle.degree + 180) % 360, 180, rtol=0, atol=3e-6)


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("1.5h", "", 22.5),
        ("0.5 rad", "", 28.6478898),
        ("90", "Arcmins", 1.5),
        ("1.5d2", "", 150),
        ("2°", "h", 2),
    ],
)
def test_units_in_cells_and_columns(text, unit, expected):
    assert_allclose(to_degrees(np.array([text]), unit, is_ra=True, format_location=str), [expected])


def test_column_types_do_not_depend_on_the_batch_size(read_text, monkeypatch):
    columns = {
        "id": ("1", "2", "1e3"),
        "late_text": ("1.50", "2", "x"),
        "late_float": ("1", "2", "2.5"),
        "late_number": ("", "--", "3"),
        "late_note": ("", "--", "x"),
        "late_missing": ("1", "2.5", ""),
    }
    rows = [",".join(("1", "2", *cells)) for cells in zip(*columns.values(), strict=True) for _ in range(256)]
    for batch_cells in (1, 10**6):
        monkeypatch.setattr(text_types, "_BATCH_CELLS", batch_cells)
        catalogue = read_text("\n".join([",".join(("ra", "dec", *columns)), *rows]))
        assert catalogue.names[::256].tolist() == ["1", "2", "1e3"]
        assert [catalogue.table[name][::256].tolist() for name in columns] == [
            [1, 2, 1000],
            ["1.50", "2", "x"],
            [1, 2, 2.5],
            [None, None, 3],
            ["", "--", "x"],
            [1, 2.5, None],
        ]


def test_thousands_points_are_not_read_as_decimal_points(read_text):
    catalogue = read_text("ra;dec;count\n150,125;2,25;1.200\n0,5;-0,5;15\n")
    assert catalogue.table["count"].tolist() == ["1.200", "15"]
    assert read_text("ra;dec;flux\n150.125;2.25;1.200\n").table["flux"].tolist() == [1.2]


def test_rows_that_all_start_with_a_hash_are_names(read_text):
    assert_positions_and_names(read_text("name,ra,dec\n#1,150.125,2.25\n#2,0.5,-0.5\n"), ("#1", "#2"))


@pytest.mark.parametrize("length", [170_000, 3_000_000])
def test_long_cells(tmp_path, length):
    (path := tmp_path / "a.csv").write_text(f'id,annotations\r\n1,"{"a," * (length // 2)}"\r\n2,b\r\n')
    table = read_text_table(path, is_header=lambda cells: "annotations" in cells)
    assert ([len(row[1]) for row in table.rows], table.lines) == ([length, 1], [2, 3])
