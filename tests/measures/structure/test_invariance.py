import numpy as np
import pytest
from scipy.stats import spearmanr

import skysift
from skysift.measures.structure import multiscale
from skysift.simulate.morphologies import COMPLEX_KINDS
from skysift.simulate.sky import simulate_sky
from tests.measures.structure.drawing import (
    add_source,
    make_noise,
    score_centre,
    select_objects,
)

TRANSFORMS = {
    "flip": np.fliplr,
    "flip vertically": np.flipud,
    "rotate": np.rot90,
    "transpose": np.transpose,
    "microjansky": lambda image: image * 1e6,
    "tiny unit": lambda image: image.astype(float) * 1e-30,
    "offset": lambda image: image + 50,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("side", "beam"), [(64, 3.0), (97, 4.0), (150, 2.2), (200, 7.0), (255, 10.0)])
def test_a_cutouts_score_ignores_orientation_and_unit(transform, side, beam):
    for seed, kind in enumerate(COMPLEX_KINDS):
        image = add_source(
            make_noise(side, seed, beam), kind, side // 2, side // 2, 20, seed=seed, beam=beam
        )[3:]
        before, after = (
            score_centre(each, f"{beam}px")["complexity"] for each in (image, TRANSFORMS[transform](image))
        )
        assert before > 1
        assert after == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_mosaics_scores_ignore_orientation_and_unit(transform):
    pixels = simulate_sky((901, 1000), seed=3, noise=1, noise_contrast=3, n_points=200, n_complex=15).pixels
    before, after = (
        select_objects(each, beam=None)["complexity"] for each in (pixels, TRANSFORMS[transform](pixels))
    )
    assert len(before) >= 14
    np.testing.assert_allclose(after, before, rtol=0.01)


def test_sampling_keeps_the_order():
    fine, coarse = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        peak, size = np.exp(rng.uniform(np.log([3, 3]), np.log([100, 14])))
        image = add_source(
            make_noise(220, seed, 10.0), COMPLEX_KINDS[seed % 5], 110, 110, peak, size, seed, 10.0
        )
        # The sky holds nothing finer than the beam, so cutting its spectrum samples the same sky anew.
        spectrum = np.fft.fftshift(np.fft.fft2(image))[77:143, 77:143]
        fine.append(score_centre(image, "10px")["complexity"])
        coarse.append(score_centre(np.fft.ifft2(np.fft.ifftshift(spectrum)).real, "3px")["complexity"])
    assert spearmanr(fine, coarse).statistic >= 0.95
    assert np.median(np.add(fine, 0.1) / np.add(coarse, 0.1)) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("beam", [2.0, 3.0, (6.5, 3.5, 30.0), 7.0])
def test_results_are_independent_of_tiles_and_workers(beam):
    sky = simulate_sky((1101, 1200), seed=5, beam_pix=beam, noise_contrast=4, n_points=1500, n_complex=8)
    sky.pixels[:200, :330] = np.nan
    whole = skysift.scan(sky.hdu(), tile_size=2048, workers=1)
    tiled = skysift.scan(sky.hdu(), tile_size=300, workers=2)
    assert whole["is_complex"].sum() >= 6
    for column in ("x", "y", "size", "complexity", "snr", "flags", "flux", "x_min", "y_max"):
        np.testing.assert_array_equal(tiled[column], whole[column])


def test_strips_do_not_change_the_scores(monkeypatch):
    hdu = simulate_sky((4000, 300), seed=2, n_points=300, n_complex=20).hdu()
    whole = select_objects(hdu)
    monkeypatch.setattr(multiscale, "_STRIP_CELLS", 1)
    np.testing.assert_allclose(select_objects(hdu)["complexity"], whole["complexity"], rtol=1e-3)
