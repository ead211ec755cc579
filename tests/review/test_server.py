"""The routes and their guards."""

import base64
import http.client
import io
import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from skysift.cli.main import main
from skysift.review.server import _create_listener
from skysift.runs.label_matching import format_match_keys
from skysift.runs.labels import LabelBook
from tests.review.serving import Server


def request_get(client, path, **query):
    return client.get(path, query_string={"token": "secret", **query})


def make_edit(run, index, field="label", after="complex", **overrides):
    candidate = format_match_keys(run.table[index])
    return {"author": "", "candidate": candidate, "field": field, "before": "", "after": after} | overrides


def post_edit(client, edit):
    return client.post("/api/labels?token=secret", json=edit)


def iter_routes(client):
    for rule in client.application.url_map.iter_rules():
        yield "POST" if "POST" in rule.methods else "GET", rule.rule.replace("<index>", "0")


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("secre", {}),
        ("sécret", {}),
        ("secret", {"Host": "example.org"}),
        ("secret", {"Host": "localhost.example.org:8642"}),
        ("secret", {"Host": "example.org", "X-Forwarded-Host": "localhost"}),
        ("secret", {"Origin": "http://example.org"}),
        ("secret", {"Origin": "null"}),
        ("secret", {"Host": "localhost:8642", "Origin": "http://localhost:8888"}),
    ],
)
def test_every_route_refuses_unauthorised_requests(client, run, token, headers):
    for method, path in iter_routes(client):
        response = client.open(
            path, method=method, query_string={"token": token}, headers=headers, json=make_edit(run, 0)
        )
        assert (response.status_code, response.mimetype) == (403, "text/plain"), path
    assert not (run.path / "labels.csv").exists()


@pytest.mark.parametrize("host", ["127.0.0.1:8642", "localhost:9001", "[::1]:9001"])
def test_every_route_works_through_a_tunnel_and_sets_no_cookie(client, run, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    for method, path in iter_routes(client):
        response = client.open(f"{path}?token=secret", method=method, headers=headers, json=make_edit(run, 0))
        assert response.status_code == 200, path
        assert "Set-Cookie" not in response.headers
        assert response.headers["Referrer-Policy"] == "same-origin"


@pytest.mark.parametrize(
    "path", ["/run.json", "/static/app.py", "/../sky.fits", "/api/thumbnails/..%2Fsky.fits"]
)
def test_no_file_is_served(client, path):
    assert request_get(client, path).status_code == 404


@pytest.mark.parametrize(
    "overrides",
    [
        {"after": "nice"},
        {"field": "votes"},
        {"field": "note", "after": 1},
        {"field": "note", "after": "x" * 30_001},
        {"candidate": {"name": "x"}},
        {"author": None},
        {"author": "x" * 101},
    ],
)
def test_an_invalid_edit_is_refused(client, run, overrides):
    assert post_edit(client, make_edit(run, 0) | overrides).status_code == 400
    assert not (run.path / "labels.csv").exists()


def test_a_note_of_the_maximum_length_can_be_replaced_in_any_script(client, run):
    first, second = "\U0001f52d" * 30_000, "\u661f" * 30_000
    for before, after in (("", first), (first, second)):
        body = json.dumps(make_edit(run, 0, "note", after, before=before), ensure_ascii=False)
        response = client.post("/api/labels?token=secret", data=body, content_type="application/json")
        assert response.json["annotation"]["answers"][0]["note"] == after


def test_a_poll_carries_annotations_only_after_a_change(client, run):
    revision = request_get(client, "/api/labels").json["revision"]
    assert "annotations" not in request_get(client, "/api/labels", revision=revision).json
    LabelBook(run, author="bob").update(run.table["name"][3], label="simple")
    assert list(request_get(client, "/api/labels", revision=revision).json["annotations"]) == ["3"]


@pytest.mark.parametrize("stretch", ["asinh", "faint"])
def test_the_stretch_is_the_same_at_every_zoom_and_pan(client, stretch):
    viewports = [{}, {"zoom": 8}, {"zoom": 0.5}, {"zoom": 8, "pan_x": 0.2}]
    figures = [
        request_get(client, "/api/thumbnails/0", stretch=stretch, **query).json["sky"] for query in viewports
    ]
    assert len({figure["url"] for figure in figures}) == 4
    assert all(figure["ticks"] == figures[0]["ticks"] for figure in figures)


def test_a_pan_shifts_the_view_right_and_down(client):
    def read_levels(**query):
        url = request_get(client, "/api/thumbnails/0", **query).json["sky"]["url"]
        return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))

    centred = read_levels()
    panned = read_levels(pan_x=7 / len(centred), pan_y=3 / len(centred))
    np.testing.assert_array_equal(panned[:-3, :-7], centred[3:, 7:])


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/api/list", {"sort": "colour"}),
        ("/api/list", {"flag": "x"}),
        ("/api/list", {"list": "alike"}),
        ("/api/cards", {"indices": "1,x"}),
        ("/api/thumbnails/0", {"zoom": "1e-9"}),
        ("/api/thumbnails/0", {"pan_x": "nan"}),
    ],
)
def test_an_invalid_query_is_refused(client, path, query):
    assert request_get(client, path, **query).status_code == 400


def test_filters_and_sorting(client, run):
    def get_order(**query):
        return request_get(client, "/api/list", **query).json["order"]

    names = run.table["name"]
    LabelBook(run).update(names[2], label="interesting", tags="Bent, odd")
    LabelBook(run, author="bob").update(names[5], label="complex", note="Ask about the tail")
    assert get_order() == list(range(76))
    assert get_order(label="complex") == get_order(label="labelled") == [2, 5]
    assert get_order(label="interesting") == get_order(label="tag:bent") == get_order(text="ODD") == [2]
    assert get_order(text="the tail") == [5]
    assert len(get_order(label="unlabelled")) == 74
    assert get_order(cut="selected") == np.flatnonzero(run.table["is_complex"]).tolist()
    assert get_order(cut="selected", flag="outside") == []
    assert get_order(sort="snr")[-1] == 75
    snr = run.table["snr"].value
    np.testing.assert_array_equal(snr[get_order(sort="snr")], -np.sort(-snr))  # NaN is last.
    assert sorted(get_order(list="learned", target="tag:bent")) == get_order(label="unlabelled")
    assert get_order(list="learned", target="artefact") == get_order(label="unlabelled")

    LabelBook(run, author="bob").update(names[2], label="simple")
    assert get_order(label="disputed") == get_order(label="mine") == [2]
    assert get_order(label="not-mine", author="Bob") == get_order(label="unlabelled")
    assert (get_order(label="simple", author="bob"), get_order(label="simple", author="carol")) == ([2], [])


def test_the_location_in_the_mosaic_is_measured_from_the_top_left(client, run):
    location, row = request_get(client, "/api/location/0").json, run.table[0]
    assert (location["left"], location["top"]) == pytest.approx(
        (row["x"] / 1100, 1 - row["y"] / 1100), abs=0.005
    )


def test_only_loopback_is_listened_on():
    with _create_listener(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_an_occupied_port_is_one_line_unless_it_was_only_the_default(run_directory, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        port = occupied.getsockname()[1]
        result = CliRunner().invoke(main, ["review", str(run_directory), "--port", str(port), "--no-browser"])
        assert result.exit_code == 1
        assert f"cannot listen on port {port}: address already in use" in result.output
        monkeypatch.setattr("skysift.review.server.DEFAULT_PORT", port)
        with _create_listener(None) as listener:
            assert listener.getsockname()[1] != port


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script and signals")
def test_the_browser_is_opened_without_the_token_and_ctrl_c_cleans_up(run, run_directory, tmp_path):
    script, arguments_path = tmp_path / "browser", tmp_path / "arguments"
    script.write_text(
        f'#!/bin/sh\necho "$@" > "{arguments_path}.part" && mv "{arguments_path}.part" "{arguments_path}"\n'
    )
    script.chmod(0o700)
    with Server(run_directory, options=(), env=os.environ | {"BROWSER": str(script)}) as server:
        for token, status in ((server.token, 200), ("", 403)):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            connection.request("GET", f"/?token={token}")
            assert connection.getresponse().status == status
            connection.close()
        for _ in range(600):
            if not arguments_path.exists():
                time.sleep(0.05)
        assert server.token not in arguments_path.read_text()
        redirect_path = Path(arguments_path.read_text().strip().removeprefix("file://"))
        assert server.url in redirect_path.read_text()
        assert not (redirect_path.stat().st_mode | redirect_path.parent.stat().st_mode) & 0o077
        LabelBook(run, author="zelda").update(run.table["name"][0], label="simple")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 130
    assert not redirect_path.exists()
    assert "zelda" in (run_directory / "review.html").read_text(encoding="utf-8")
