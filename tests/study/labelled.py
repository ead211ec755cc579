"""Small labelled sets of simulated cutouts."""

import numpy as np
from astropy.io import fits

from skysift.simulate.morphologies import COMPLEX_KINDS, add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise


def make_cutouts(n_complex, n_simple, seed=0):
    """Return a stack with a beam of 3 pixels, and whether each cutout is complex."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n_complex + n_simple) < n_complex
    stack = np.array([make_correlated_noise((64, 64), 3.0, rng) for _ in truth], np.float32)
    for pixels, is_complex in zip(stack, truth, strict=True):
        kind = rng.choice(COMPLEX_KINDS) if is_complex else "point"
        add_stamp(pixels, rng.uniform(20, 60) * render_source(kind, rng.uniform(7, 12), 3.0, rng), 32, 32)
    return stack, truth


def write_labelled_set(directory, n_complex, n_simple, seed=0):
    """Write cutouts and their labels. Return the two paths."""
    (directory / "images").mkdir(parents=True)
    lines = ["file,label"]
    for index, (pixels, is_complex) in enumerate(zip(*make_cutouts(n_complex, n_simple, seed), strict=True)):
        fits.writeto(directory / "images" / f"{index:03}.fits", pixels)
        lines.append(f"{index:03}.fits,{'complex' if is_complex else 'simple'}")
    (directory / "labels.csv").write_text("\n".join(lines))
    return directory / "images", directory / "labels.csv"
