"""Every declared frame is converted as Astropy converts it, or rejected by name."""

import numpy as np
import pytest
from astropy import coordinates
from astropy import units as u
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.table import Table
from numpy.testing import assert_allclose

from skysift.errors import SkysiftError
from skysift.io.catalogues.reader import read_catalogue

LONGITUDE, LATITUDE = [150.125, 0.5], [2.25, -40.5]
B1900, B1950, B1975 = (FK4(equinox=equinox) for equinox in ("B1900", "B1950", "B1975"))
J1975, J2025 = FK5(equinox="J1975"), FK5(equinox="J2025")
ECLIPTIC = coordinates.BarycentricMeanEcliptic()
ROWS = "150.125,2.25\n0.5,-40.5\n"


def assert_read_in_frame(source, frame, **options):
    catalogue = read_catalogue(source, **options)
    expected = SkyCoord(LONGITUDE, LATITUDE, unit="deg", frame=frame).icrs
    assert_allclose([catalogue.ra, catalogue.dec], [expected.ra.deg, expected.dec.deg], rtol=0, atol=1e-9)


def make_table(**meta):
    return Table({"RA": LONGITUDE, "DEC": LATITUDE}, meta=meta)


def format_votable(systems, attributes="", parameters=""):
    fields = "".join(f'<FIELD name="{name}" datatype="double" {attributes}/>' for name in ("ra", "dec"))
    rows = "".join(
        f"<TR><TD>{ra}</TD><TD>{dec}</TD></TR>" for ra, dec in zip(LONGITUDE, LATITUDE, strict=True)
    )
    coosys = "".join(f'<COOSYS ID="c{index}" {system}/>' for index, system in enumerate(systems))
    return (
        f'<VOTABLE version="1.4"><RESOURCE>{coosys}<TABLE>{parameters}{fields}'
        f"<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
    )


@pytest.fixture
def write_text(tmp_path):
    def write(text):
        (tmp_path / "cat.txt").write_text(text)
        return tmp_path / "cat.txt"

    return write


@pytest.mark.parametrize("reference", ['ref="c0"', ""])
@pytest.mark.parametrize(
    ("system", "frame"),
    [
        ('system="FK4"', B1950),
        ('system="eq_FK4" equinox="B1900"', B1900),
        ('system="eq_FK4" equinox="1900" epoch="B1950"', B1900),
        ('equinox="B1950"', B1950),
        ('system="FK5" equinox="J1975"', J1975),
        ('system="eq_FK5" equinox="J2000"', "icrs"),
        ('system="ICRS" epoch="J2016"', "icrs"),
        ('system="galactic"', "galactic"),
        ('system="SUPER_GALACTIC"', "supergalactic"),
        ('system="ecl_FK5"', ECLIPTIC),
    ],
)
def test_votable_coosys(write_text, system, frame, reference):
    assert_read_in_frame(write_text(format_votable([system], reference)), frame)


def test_votable_reference_selects_one_of_several_coosys(write_text):
    systems = ['system="ICRS"', 'system="FK4"']
    assert_read_in_frame(write_text(format_votable(systems, 'ref="c1"')), B1950)
    assert_read_in_frame(write_text(format_votable(systems, 'ref="c0"')), "icrs")
    with pytest.raises(
        SkysiftError, match=r"several frames are declared \(FK4 B1950, ICRS\).*`catalog_frame`"
    ):
        read_catalogue(write_text(format_votable(systems)))


def test_votable_equinox_parameter(write_text):
    parameter = '<PARAM name="Equinox" datatype="float" value="1950"/>'
    assert_read_in_frame(write_text(format_votable([], parameters=parameter)), B1950)


KEYWORDS = [
    ({"RADESYS": "FK4"}, B1950),
    ({"RADECSYS": "FK4", "EQUINOX": 1900}, B1900),
    ({"RADESYS": "FK4-NO-E"}, "fk4noeterms"),
    ({"EPOCH": 1950.0}, B1950),
    ({"EQUINOX": 1975}, B1975),
    ({"EQUINOX": "J1975"}, J1975),
    ({"EQUINOX": 2025.0}, J2025),
    ({"RADESYS": "FK5", "EQUINOX": 1975.0}, J1975),
    ({"EQUINOX": 2000.0, "EPOCH": 1950.0}, "icrs"),
    ({"RADESYS": "ICRS", "EPOCH": 2016.0}, "icrs"),
    ({"COORDSYS": "GAL", "RADESYS": "FK5", "EQUINOX": 2000.0}, "galactic"),
    ({"COORDSYS": "C", "EQUINOX": 1950.0}, B1950),
]


@pytest.mark.parametrize(("keywords", "frame"), KEYWORDS)
def test_keywords_in_fits_headers_and_table_metadata(tmp_path, keywords, frame):
    assert_read_in_frame(make_table(**keywords), frame)
    assert_read_in_frame(make_table(**{key.lower(): value for key, value in keywords.items()}), frame)
    for index in (0, 1):
        hdus = fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(make_table())])
        hdus[index].header.update(keywords)
        hdus.writeto(tmp_path / "cat.fits", overwrite=True)
        assert_read_in_frame(tmp_path / "cat.fits", frame)
        assert_read_in_frame(hdus, frame)


@pytest.mark.parametrize(
    ("keywords", "frame"),
    [
        ({"RADE1": "FK4", "EQUI1": 1900.0, "EQUINOX": 2000.0}, B1900),
        ({"TCTYP1": "GLON-TAN", "TCTYP2": "GLAT-TAN"}, "galactic"),
        ({"TCOMM1": "Right ascension (B1950)"}, B1950),
        ({"TCOMM1": "Right ascension (J2000) at Ep=B1950", "EQUINOX": 1950.0}, "icrs"),
        ({"TCOMM1": "Right ascension from Smith (1975)"}, "icrs"),
    ],
)
def test_fits_column_keywords(keywords, frame):
    hdu = fits.table_to_hdu(make_table())
    hdu.header.update(keywords)
    assert_read_in_frame(hdu, frame)


def test_fits_plus_keeps_its_coosys_in_the_primary_hdu(tmp_path):
    xml = format_votable(['system="eq_FK4"'], 'ref="c0"')
    primary = fits.PrimaryHDU(np.frombuffer(xml.encode(), np.uint8), fits.Header({"VOTMETA": True}))
    fits.HDUList([primary, fits.table_to_hdu(Table({"ra": LONGITUDE, "dec": LATITUDE}))]).writeto(
        tmp_path / "a"
    )
    assert_read_in_frame(tmp_path / "a", B1950)


@pytest.mark.parametrize("table_format", ["ascii.ecsv", "parquet", "fits"])
def test_metadata_units_and_skycoords_written_by_astropy(tmp_path, table_format):
    table = make_table(EQUINOX=1950.0)
    table["RA"] = (LONGITUDE * u.deg).to(u.rad)
    table.write(path := tmp_path / "cat", format=table_format)
    assert_read_in_frame(path, B1950)
    position = SkyCoord(LONGITUDE, LATITUDE, unit="deg", frame=B1900)
    Table({"position": position}, meta={"EQUINOX": 1900.0}).write(path, format=table_format, overwrite=True)
    assert_read_in_frame(path, B1900)


def test_ipac_keyword_and_cds_description(tmp_path):
    make_table(keywords={"EQUINOX": {"value": "B1950"}}).write(tmp_path / "ipac", format="ascii.ipac")
    assert_read_in_frame(tmp_path / "ipac", B1950)
    table = make_table()
    table["RA"].description = "Right Ascension (1950)"
    table.write(tmp_path / "mrt", format="ascii.mrt")
    assert_read_in_frame(tmp_path / "mrt", B1950)


@pytest.mark.parametrize(
    ("header", "frame"),
    [
        ("RA1900,DE1900", B1900),
        ("_RA.B1900,_DE.B1900", B1900),
        ("RA (B1950),Dec (B1950)", B1950),
        ("RA (1900),Dec (1900)", B1900),
        ("RAJ1975,DEJ1975", J1975),
        ("ra_fk4,dec_fk4", B1950),
        ("# Equinox = 1900\nra_fk4,dec_fk4", B1900),
        ("ra_2019,dec_2019", "icrs"),
        ("# Equinox : 1950.0\nRAJ2000,DEJ2000", "icrs"),
        ("# Equinox : 1975.0\n# RA, DEC", B1975),
        ("# Equinox : None\n# RA, DEC", "icrs"),
        ("EQUINOX = 'B1900',\nRA,DEC", B1900),
        ("# frame: FK5 J1975\nRA,DEC", J1975),
        ("# frame: 12\n# epoch: 2019.3\nRA,DEC", "icrs"),
        ("#Coosys\tB1900:\teq_FK4 B1900\nRA,DEC", B1900),
        ("#Column\tRA\t(F8.4)\tRight Ascension B1950\t[ucd=pos.eq.ra]\nRA,DEC", B1950),
        ("GLON,GLAT", "galactic"),
    ],
)
def test_column_names_and_comments(write_text, header, frame):
    assert_read_in_frame(write_text(f"{header}\n{ROWS}"), frame)


@pytest.mark.parametrize(
    ("longitude", "latitude", "frame"),
    [
        ("l", "b", "galactic"),
        ("gal_l", "gal_b", "galactic"),
        ("Galactic Longitude (deg)", "Galactic Latitude (deg)", "galactic"),
        ("SGL", "SGB", "supergalactic"),
        ("ELON", "ELAT", ECLIPTIC),
        ("lon", "lat", "icrs"),
    ],
)
def test_requested_columns_in_other_systems(longitude, latitude, frame):
    source = {longitude: LONGITUDE, latitude: LATITUDE}
    assert_read_in_frame(source, frame, ra_column=longitude, dec_column=latitude)


def test_split_sexagesimal_columns_use_the_table_equinox():
    parts = {"RAh": [10, 0], "RAm": [0, 2], "RAs": [30, 0], "DE-": ["+", "-"]}
    parts |= {"DEd": [2, 40], "DEm": [15, 30], "DEs": [0, 0]}
    assert_read_in_frame(fits.table_to_hdu(Table(parts, meta={"EQUINOX": 1950})), B1950)
    table = Table(parts)
    table["RAh"].description = "Hour of Right Ascension (B1900)"
    assert_read_in_frame(table, B1900)


def test_equinox_column():
    assert_read_in_frame({"ra": LONGITUDE, "dec": LATITUDE, "Equinox": [1950.0, 1950.0]}, B1950)
    with pytest.raises(SkysiftError, match="several frames"):
        read_catalogue({"ra": LONGITUDE, "dec": LATITUDE, "Equinox": ["B1950", "J2000"]})


def test_galactic_declaration_applies_to_the_galactic_columns():
    table = make_table(COORDSYS="GALACTIC")
    table["GLON"], table["GLAT"] = [1, 2], [3, 4]
    assert_read_in_frame(table, "icrs")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"RADESYS": "GAPPT"}, "'GAPPT' is not supported"),
        ({"COOSYS": "ecl_FK4"}, "'ecl_FK4' is not supported"),
        ({"EQUINOX": "of date"}, "'of date' is not supported"),
        ({"EQUINOX": 9999}, "the equinox 9999 is not between"),
        ({"EPOCH": 2015.5}, "EPOCH = 2015.5 without EQUINOX"),
    ],
)
def test_unsupported_frames_are_rejected_unless_overridden(keywords, message):
    with pytest.raises(SkysiftError, match=f"{message}.*`catalog_frame`"):
        read_catalogue(make_table(**keywords))
    assert_read_in_frame(make_table(**keywords), B1950, catalog_frame="fk4")


@pytest.mark.parametrize(
    ("name", "frame"),
    [("Galactic", "galactic"), ("icrs", "icrs"), ("J2000", "icrs"), ("b1900", B1900), ("fk5 J1975", J1975)],
)
def test_catalog_frame_overrides_any_declaration(name, frame):
    assert_read_in_frame(make_table(EQUINOX=1950), frame, catalog_frame=name)
    assert_read_in_frame({"RAB1950": LONGITUDE, "DEB1950": LATITUDE}, frame, catalog_frame=name)
    assert_read_in_frame(SkyCoord(LONGITUDE, LATITUDE, unit="deg", frame="fk4"), frame, catalog_frame=name)


def test_catalog_frame_prefers_the_columns_in_that_frame():
    position = SkyCoord(LONGITUDE, LATITUDE, unit="deg")
    columns = {
        "RAJ2000": LONGITUDE,
        "DEJ2000": LATITUDE,
        "GLON": position.galactic.l,
        "GLAT": position.galactic.b,
    }
    columns |= {"RAB1950": position.fk4.ra, "DEB1950": position.fk4.dec}
    for frame, expected_column in ((None, "RAJ2000"), ("B1950", "RAB1950"), ("galactic", "GLON")):
        catalogue = read_catalogue(columns, catalog_frame=frame)
        assert catalogue.ra_column == expected_column
        assert_allclose([catalogue.ra, catalogue.dec], [LONGITUDE, LATITUDE], rtol=0, atol=1e-7)


def test_missing_positions_survive_conversion():
    catalogue = read_catalogue({"GLON": [np.nan, 0], "GLAT": [1, 0]})
    assert_allclose(catalogue.ra, [np.nan, 266.404988], atol=1e-6)
    assert np.isnan(read_catalogue({"GLON": [np.nan], "GLAT": [1]}).dec).all()
