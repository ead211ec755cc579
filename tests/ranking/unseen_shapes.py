"""Unusual shapes for testing novelty. Never choose a parameter on them."""

import numpy as np

from skysift.simulate.gaussians import add_gaussians, make_gaussians
from skysift.simulate.noise import make_correlated_noise

_T = np.linspace(0, 1, 120)


def _trace_polyline(*vertices):
    return np.interp(_T, np.linspace(0, 1, len(vertices)), vertices)


PATHS = {
    "spiral": (0.2 + _T) * np.exp(9j * _T),
    "tripod": _trace_polyline(1, 0, np.exp(2.1j), 0, np.exp(-2.1j)),
    "triangle": _trace_polyline(1, np.exp(2.1j), np.exp(-2.1j), 1),
    "zigzag": _trace_polyline(-1, -0.5 + 0.8j, 0, 0.5 + 0.8j, 1),
    "eight": np.sin(2 * np.pi * _T) + 0.45j * np.sin(4 * np.pi * _T),
    "ladder": _trace_polyline(-1 + 0.4j, 1 + 0.4j, 0.4j, -0.4j, -1 - 0.4j, 1 - 0.4j),
    "hook": _trace_polyline(-1, 0, 0.8, 1 + 0.35j, 0.8 + 0.7j, 0.3 + 0.7j),
    "tee": _trace_polyline(-1, 0, 1, 0, 1.3j),
}


def make_unseen_cutout(kind, rng, *, side=129, beam_pix=3.0):
    """Return one of `PATHS`, 8 to 20 beams across and with a peak of 8 to 30, in noise of 1."""
    path = PATHS[kind] - PATHS[kind].mean()
    size_pix = rng.uniform(8, 20) * beam_pix
    path = path * size_pix / abs(path[:, None] - path).max() * np.exp(2j * np.pi * rng.random())
    pixels = np.zeros((side, side))
    add_gaussians(pixels, make_gaussians(path + (side - 1) / 2 * (1 + 1j), 0.03 * size_pix, 1), beam_pix)
    pixels *= rng.uniform(8, 30) / pixels.max()
    return (pixels + make_correlated_noise(pixels.shape, beam_pix, rng)).astype(np.float32)
