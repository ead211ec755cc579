import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from PIL import Image

from skysift.coordinates.beam import PixelBeam
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.photometry.units import FluxScale
from skysift.runs.folder import open_run
from skysift.search.records.objects import OUTLINE_RUN
from skysift.simulate.sky import simulate_sky
from skysift.study.completeness import Design, injection, plant_and_search
from skysift.study.completeness.accuracy import compute_accuracy, format_accuracy
from skysift.study.completeness.injection import InjectedImage, InjectionField, OccupiedSky
from skysift.study.completeness.report import CELL, format_summary, plot_completeness
from tests.cli.commands import read_files, run_command

INVISIBLE, BRIGHT = 0.01, 30
EXTREMES = Design(("bent", "ring"), (12,), (INVISIBLE, BRIGHT), repeats=5)


@pytest.fixture(scope="module")
def sky():
    return simulate_sky((600, 700), seed=3, n_points=40, noise_contrast=3)


def run_search_command(directory, hdu, *options, command="scan"):
    hdu.writeto(directory / "sky.fits")
    run_command(command, directory / "sky.fits", "-o", directory / "run", *options)
    return open_run(directory / "run")


def get_recovered_fraction(trials, brightness):
    return trials["recovered"][trials["surface_brightness"] == brightness].mean()


def test_the_command_writes_tables_and_a_plot_and_changes_no_input(sky, tmp_path):
    run = run_search_command(tmp_path, sky.hdu())
    before = read_files(tmp_path)
    arguments = ("completeness", run.path, "--shapes", "Ring,bent", "--sizes", 12, "--brightness", "30,0.01")
    assert "Planted 20 sources in 1 of 1 mosaic, and recovered 10" in run_command(*arguments, "--repeats", 5)
    table = Table.read(run.path / "completeness" / "completeness.csv")
    assert list(table.iterrows("kind", "surface_brightness", "planted", "share")) == [
        ("bent", INVISIBLE, 5, 0),
        ("bent", BRIGHT, 5, 1),
        ("ring", INVISIBLE, 5, 0),
        ("ring", BRIGHT, 5, 1),
    ]
    assert table["share_low"][1] == pytest.approx(0.566, abs=1e-3)
    with Image.open(run.path / "completeness" / "completeness.png") as image:
        assert np.std(image) > 10
    assert before.items() <= read_files(tmp_path).items()
    assert "--overwrite" in run_command(*arguments, exit_code=1)


@pytest.mark.parametrize(("unit", "scale"), [("Jy/beam", 1), ("mJy/beam", 1000)])
def test_bright_sources_have_accurate_fluxes_in_janskys(sky, tmp_path, unit, scale):
    hdu = fits.PrimaryHDU(sky.pixels * scale, sky.hdu().header)
    hdu.header["BUNIT"] = unit
    trials = plant_and_search(run_search_command(tmp_path, hdu), EXTREMES)
    assert set(trials["outcome"][trials["surface_brightness"] == INVISIBLE]) == {"undetected"}
    invisible, bright = compute_accuracy(trials, ["surface_brightness"])
    assert (invisible["listed"], bright["listed"]) == (0, 10)
    assert np.isnan(invisible["flux_bias"])
    assert abs(bright["flux_bias"]) < 0.1
    assert 0 < bright["flux_scatter"] < 0.1
    assert abs(bright["size_bias"]) < 0.5


def test_sources_below_the_cut_have_no_part_in_the_bias():
    rows = [(1.0, "below cut", 1.68), (2.0, "below cut", 3.0), (2.0, "recovered", 1.1)]
    trials = Table(rows=rows, names=("surface_brightness", "outcome", "measured_flux"))
    trials["kind"], trials["flux"], trials["size"] = "ring", 1.0, 1.0
    trials["measured_size"] = trials["measured_flux"]
    assert list(compute_accuracy(trials).iterrows("listed", "recovered")) == [(1, 0), (2, 1)]
    assert [line.split() for line in format_accuracy(trials)][1::2] == [["ring", "-", "+10%"]] * 2


def make_filament_hdu():
    sky = simulate_sky((500, 500), seed=2)
    y, x = np.indices(sky.pixels.shape)
    filament = np.exp(-((x - y) ** 2) / 16) * (abs(x - 250) < 220) * (1 + 0.3 * np.sin(x / 9))
    return fits.PrimaryHDU((sky.pixels + 20 * sky.noise * filament).astype("f4"), sky.hdu().header)


def test_the_sky_beside_a_diagonal_filament_is_free(tmp_path):
    run = run_search_command(tmp_path, make_filament_hdu())
    assert run.table["is_complex"][0]
    assert run.table["size"][0] > 500
    trials = plant_and_search(run, Design(("ring",), (8,), (BRIGHT,), repeats=10))
    assert len(trials) == 10
    is_alongside = abs(trials["x"] + trials["y"] - 500) < 440
    assert (abs(trials["x"] - trials["y"]) / 2**0.5)[is_alongside].min() > 12 + 18


def test_a_source_that_touches_a_neighbour_is_reported_as_joined(tmp_path, monkeypatch):
    monkeypatch.setattr(injection, "sample_disjoint_positions", lambda *arguments: np.array([[112.0, 92.0]]))
    run = run_search_command(tmp_path, make_filament_hdu())
    (trial,) = plant_and_search(run, Design(("diffuse",), (12,), (8,), repeats=1))
    assert (trial["outcome"], trial["recovered"]) == ("joined", False)


def test_the_runs_own_cut_decides(sky, tmp_path):
    trials = plant_and_search(run_search_command(tmp_path, sky.hdu(), "--cut", "threshold:1e9"), EXTREMES)
    assert np.isfinite(trials["complexity"]).sum() == 10
    assert not trials["recovered"].any()


def test_a_relative_cut_is_not_moved_by_the_injected_sources(tmp_path):
    sky = simulate_sky((600, 700), seed=3, n_complex=3, n_points=60)
    run = run_search_command(tmp_path, sky.hdu(), "--measure", "gzip", "--cut", "top:30%")
    trials = plant_and_search(run, Design(("ring",), (12,), (BRIGHT,), repeats=40))
    assert trials["recovered"].sum() >= 38 > run.table["is_complex"].sum()


def test_existing_emission_is_not_counted(tmp_path, monkeypatch):
    crowded = simulate_sky((600, 600), seed=1, n_complex=45, size_beams=(7, 10))
    monkeypatch.setattr(InjectionField, "_is_free", lambda *arguments: True)
    trials = plant_and_search(
        run_search_command(tmp_path, crowded.hdu()), Design(("ring",), (24,), (INVISIBLE,), repeats=12)
    )
    gaps = np.hypot(*(trials[axis].value[:, None] - crowded.truth[axis].value for axis in "xy")).min(axis=1)
    assert (gaps < trials["size"] / 2).sum() >= 3
    assert not trials["recovered"].any()


def test_sources_are_injected_on_the_data_in_units_of_the_local_noise(sky, tmp_path):
    hdu = fits.PrimaryHDU(np.where(np.arange(700) < 250, np.nan, sky.pixels))  # no WCS and no beam
    run = run_search_command(tmp_path, hdu, "--measure", "gzip", "--cut", "threshold:200")
    trials = plant_and_search(run, EXTREMES, workers=1)
    assert (trials["x"] - trials["size"] / 2).min() > 250
    assert trials["size"].value == pytest.approx(36, rel=0.15)
    true_noise = sky.noise[trials["y"].astype(int), trials["x"].astype(int)]
    np.testing.assert_allclose(trials["noise"], true_noise, rtol=0.25)
    assert (get_recovered_fraction(trials, INVISIBLE), get_recovered_fraction(trials, BRIGHT)) == (0, 1)
    assert trials.pformat() == plant_and_search(run, EXTREMES, workers=2).pformat()


def test_a_catalogues_run_scores_the_injected_positions(sky, tmp_path):
    sky.truth.write(tmp_path / "rows.csv")
    run = run_search_command(tmp_path, sky.hdu(), "--catalog", tmp_path / "rows.csv", command="score")
    trials = plant_and_search(run, EXTREMES)
    assert (get_recovered_fraction(trials, INVISIBLE), get_recovered_fraction(trials, BRIGHT)) == (0, 1)


def test_sources_are_divided_among_mosaics_by_area(tmp_path):
    for side in (300, 600):
        simulate_sky((300, side), seed=side, centre=(side / 10, 0)).hdu().writeto(tmp_path / f"{side}.fits")
    run_command("scan", tmp_path, "-o", tmp_path / "run")
    trials = plant_and_search(open_run(tmp_path / "run"), Design(("jet",), (8,), (BRIGHT,), repeats=9))
    assert np.unique(trials["file"], return_counts=True)[1].tolist() == [3, 6]


def test_any_region_of_an_injected_image_holds_the_stated_sources(tmp_path):
    sky = simulate_sky((1500, 1500), seed=0)
    sky.hdu().writeto(tmp_path / "sky.fits")
    field = InjectionField(
        open_image(tmp_path / "sky.fits"),
        PixelBeam(3, 3),
        OccupiedSky(np.empty(0, OUTLINE_RUN), 3),
        FluxScale(),
    )
    tracemalloc.start()
    injected, sources = field.inject_sources(
        Design(("jet",), (16,), (4,), repeats=1).to_table(), np.random.default_rng(0)
    )
    image, (x, y, _) = InjectedImage.from_image(field.image, sources), sources[0]
    region = image.read(slice(y, y + 40), slice(x - 5, x + 40))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < sky.pixels.nbytes / 4
    np.testing.assert_array_equal(region, image.read()[y : y + 40, x - 5 : x + 40])
    added = np.sort(image.read() - sky.pixels, axis=None)[::-1]
    assert added[added.cumsum() <= added.sum() / 2].mean() == pytest.approx(4 * 1.5e-4, rel=0.1)
    assert added.sum() / (1.1331 * 9) == pytest.approx(injected["flux"][0], rel=1e-3)


def test_unsuitable_runs_are_refused(sky, tmp_path):
    with pytest.raises(SkysiftError, match="no mosaics"):
        plant_and_search(run_search_command(tmp_path, sky.hdu(), "--measure", "gzip", command="score"))
    run_command("scan", tmp_path / "sky.fits", "-o", tmp_path / "scan", "--measure", "gzip")
    assert "no free sky" in run_command("completeness", tmp_path / "scan", "--sizes", 250, exit_code=1)
    assert not (tmp_path / "scan" / "completeness").exists()
    for option in ("--sizes=nan", "--sizes=a", "--brightness=-1", "--shapes=spiral", "--repeats=100000"):
        run_command("completeness", tmp_path / "scan", option, exit_code=2)


def test_points_do_not_lower_the_fraction_by_size():
    rows = [("ring", 8.0, 2.0, True), ("point", 8.0, 2.0, False)]
    lines = list(format_summary(Table(rows=rows, names=(*CELL, "recovered"))))
    assert [line.split()[-1] for line in lines[1:]] == ["0%", "100%", "100%"]


@pytest.mark.parametrize(
    ("arcsec", "expected"),
    [
        ([43.21, 43.2], "8 beams (43.2″)"),
        ([43.2, 360], "8 beams (43.2″ to 360″)"),
        ([43.2, np.nan], "8 beams"),
    ],
)
def test_the_legend_gives_the_range_of_sizes_over_the_mosaics(arcsec, expected):
    trials = Table(
        rows=[("ring", 8.0, 2.0, True, size) for size in arcsec], names=(*CELL, "recovered", "size_arcsec")
    )
    (legend,) = plot_completeness(trials, "title").legends
    assert [text.get_text() for text in legend.get_texts()] == [expected]
