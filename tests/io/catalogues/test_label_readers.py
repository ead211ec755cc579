"""Label tables that another program has saved again."""

import csv
import json
import unicodedata

import pytest

from skysift.runs.zooniverse.classifications import read_answers
from skysift.study.labels.matching import match_labels


@pytest.mark.parametrize("suffix", ["", ".0", ",00"])
def test_classification_ids_written_as_decimals_keep_their_order(tmp_path, suffix):
    with (path := tmp_path / "votes.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["classification_id", "annotations", "subject_data"])
        for identifier in (502, 501):
            annotations = json.dumps([{"task": "T0", "value": "simple"}])
            writer.writerow([f"{identifier}{suffix}", annotations, '{"7": {"name": "A"}}'])
    assert [answer.order for answer in read_answers(path)] == [502, 501]


@pytest.mark.parametrize(("label_form", "file_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_file_names_match_in_either_unicode_normal_form(tmp_path, label_form, file_form):
    text = unicodedata.normalize(label_form, "file,label\né.fits,complex\nb.fits,simple\n")
    (path := tmp_path / "labels.csv").write_text(text)
    files = [unicodedata.normalize(file_form, "/data/é.fits"), "/data/b.fits"]
    assert match_labels(path, files) == {0: True, 1: False}
