"""Label files as people type them."""

import pytest

from skysift import SkysiftError
from skysift.study.labels.matching import match_labels

FILES = [
    "/data/cut/0001.fits",
    "/data/cut/J1200.5+30.fits.gz",
    "/data/cut/NGC 315.png",
    "/data/cut/spare.fits",
]
EXPECTED = {0: True, 1: False, 2: True}


@pytest.fixture
def read_labels(tmp_path):
    def read_labels(text, files=FILES):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return match_labels(tmp_path / "labels.csv", files)

    return read_labels


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n0001.fits,complex\nJ1200.5+30.fits.gz,simple\nNGC 315.png,complex\n",
        "\ufeffFile Name;LABEL\r\n0001;Yes\r\n\r\nj1200.5+30; NO \r\nngc 315;y\r\n",
        "Sources, first pass\n\nis_complex\tname\n1\t1\n0\tJ1200.5+30.fits\n1.0e+00\tNGC 315\n",
        "name,complex\ncut/0001.fits,TRUE\nC:\\old\\J1200.5+30.fits.gz,FALSE\n./NGC 315.PNG,TRUE\nspare,\n",
        "0001.fits,complex\nJ1200.5+30,simple\nNGC 315,complex\n",
        '0001 complex\nJ1200.5+30 simple\n"NGC 315" complex\n',
        "galaxy,verdict\n0001,complex\nJ1200.5+30,simple\nNGC 315,complex\n",
        "galaxy,complex\n0001,yes\nJ1200.5+30,no\nNGC 315,yes\n",
        "id,type,file,label\n1,FRI,0001,complex\n2,-,J1200.5+30,simple\n"
        "3,FRII,NGC 315,interesting\n4,-,spare,artefact\n",
        "file,label\n0001,complex\nJ1200.5+30,simple\nNGC 315,complex\n0001.fits,yes\n",
    ],
)
def test_every_spelling_gives_the_same_labels(read_labels, text):
    assert read_labels(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\n0001,complex\nspare,complx\n", r"unknown labels.*line 3 \('spare', 'complx'\)"),
        ("0001,complx\nspare,simple\n", r"unknown labels.*line 1 "),
        ("other,complex\nspare,simple\n", r"match none.*line 1 "),
        ("file,label\n0001,complex\n\n0002,simple\n", r"match none.*line 4 \('0002'"),
        ("file,label\n0001,complex\nspare,no\n0001.fits,simple\n", r"conflicting.*line 2 .*line 4 "),
        ("file,label\n0001.png,yes\n", r"match none.*first is '0001.fits'.*line 2 "),
        ("file,label\ncut/0001,yes\nother/0001,yes\n", r"different directories.*line 2 .*line 3 "),
        ("file\n0001\nspare\n", "two columns"),
        ("file,ann,bo\n0001,yes,no\nspare,no,no\n", "which column holds the labels"),
        ("", "empty"),
    ],
)
def test_an_error_names_its_file_and_rows(read_labels, text, message):
    with pytest.raises(SkysiftError, match=rf"labels\.csv.*{message}"):
        read_labels(text)


def test_a_long_list_of_errors_is_truncated(read_labels):
    with pytest.raises(SkysiftError, match=r"and 95 more$"):
        read_labels("file,label\n" + "".join(f"x{n},yes\n" for n in range(100)))


def test_equal_names_are_distinguished_by_directory_suffix_or_case_or_else_refused(read_labels):
    files = ["/a/x.fits", "/b/x.fits", "/b/x.png", "/b/Y.fits", "/b/y.fits"]
    assert read_labels("file,label\na/x,1\nx.png,0\nY,1\n", files) == {0: True, 2: False, 3: True}
    with pytest.raises(SkysiftError, match=r"match several.*line 2"):
        read_labels("file,label\nx.fits,1\n", files)


def test_labels_from_python():
    assert match_labels({"0001": True, "J1200.5+30": 0, "NGC 315": "Complex"}, FILES) == EXPECTED
    assert match_labels([1, 0, 1, None], FILES) == EXPECTED
    with pytest.raises(SkysiftError, match="3 labels were given for 4"):
        match_labels([1, 0, 1], FILES)
