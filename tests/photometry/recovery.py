"""Comparing a scan with the truth of `simulate_standards`, for the tests and the benchmark."""

import numpy as np

import skysift
from skysift.simulate.gaussians import to_pixel_beam
from skysift.simulate.standards import simulate_standards


def measure_standards(side_count, *, seed, beam_pix=3.0, **options):
    """Return the truth table with the measurements and three verdicts. A missed shape fails all three.

    A shape's candidate is the best-ranked one whose position lies within it.
    """
    sky = simulate_standards(side_count, seed=seed, beam_pix=beam_pix, **options)
    table, truth, fwhm_pix = skysift.scan(sky.hdu()), sky.truth, to_pixel_beam(beam_pix).mean_fwhm_pix
    distances = np.hypot(*(np.subtract.outer(truth[name].value, table[name].value) for name in "xy"))
    is_inside = distances < truth["size"].value[:, None] / 2 + fwhm_pix
    for name in ("flux", "flux_error", "size", "position_angle"):
        values = table[name].value[is_inside.argmax(axis=1)]
        truth[f"measured_{name}"] = np.where(is_inside.any(axis=1), values, np.nan)
    flux_offset, size_offset = (abs(truth[f"measured_{name}"] - truth[name]) for name in ("flux", "size"))
    truth["is_flux_accurate"] = flux_offset < 0.1 * truth["flux"]
    truth["is_flux_covered"] = flux_offset < truth["measured_flux_error"]
    truth["is_size_accurate"] = size_offset < np.maximum(0.1 * truth["size"], fwhm_pix)
    return truth
