import numpy as np
import pytest

from skysift.photometry.shape import measure_shape
from skysift.simulate import morphologies
from skysift.simulate.noise import make_correlated_noise

BEAM_PIX = 3.0


def measure_stamp(pixels, noise=0.015):
    shape = measure_shape(pixels.astype(np.float32), pixels > 4 * noise, noise=noise, beam_pix=BEAM_PIX)
    shape["structure_bits"] = 50
    return shape


def make_stamp(kind, rng):
    pixels = morphologies.render_source(kind, rng.uniform(8, 16), BEAM_PIX, rng)
    return pixels + 0.01 * make_correlated_noise(pixels.shape, BEAM_PIX, rng)


@pytest.fixture(scope="package")
def mixture():
    """The kinds and shapes of 30 objects of each complex kind."""
    rng, kinds = np.random.default_rng(0), np.tile(morphologies.COMPLEX_KINDS, 30)
    return kinds, np.concatenate([measure_stamp(make_stamp(kind, rng)) for kind in kinds])


@pytest.fixture(scope="package")
def survey():
    """The kinds and shapes of 200 doubles and jets, then 8 rings and 8 bent tails."""
    rng, kinds = np.random.default_rng(1), np.array(["double", "jet"] * 100 + ["ring"] * 8 + ["bent"] * 8)
    return kinds, np.concatenate([measure_stamp(make_stamp(kind, rng)) for kind in kinds])
