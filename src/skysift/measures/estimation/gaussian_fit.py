"""Least-squares fits of elliptical Gaussians, which ignore blank pixels.

A Gaussian is fitted in the whitened coordinates ``u = a dx + b dy``, ``v = c dy`` of a reference ellipse,
usually the beam. It is ``amplitude × exp(-(uu u² + 2 uv u v + vv v²) / 2)``.
"""

import math
from typing import Any

import numpy as np

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import Floats, Records, Values

#: A position is a whole pixel and an offset, so that rounding is the same in every tile. ``curvature`` is
#: that along the major axis before the width is limited: 1 for the reference ellipse, 0 for a ridge.
GAUSSIAN = np.dtype(
    [("column", "i8"), ("row", "i8")]
    + [(name, "f8") for name in ("dx", "dy", "amplitude", "uu", "uv", "vv", "a", "b", "c")]
    + [(name, "f8") for name in ("noise", "curvature", "misfit")]
)
SAMPLE = np.dtype([("x", "i8"), ("y", "i8"), ("u", "f8"), ("v", "f8"), ("value", "f8")])
#: The radius of a fit, in standard deviations of the reference ellipse.
FIT_RADIUS = 3.2
#: `solve_step` fits the amplitude, two shifts, and either a constant level or the three shape terms.
WITH_LEVEL, WITH_SHAPE = 4, 6


@compile_helper
def set_reference(gaussian: Any, xx: float, xy: float, yy: float) -> None:
    """Make the ellipse with this covariance both the reference and the shape of ``gaussian``."""
    gaussian.a = math.sqrt(yy / (xx * yy - xy * xy))
    gaussian.b, gaussian.c = -gaussian.a * xy / yy, 1 / math.sqrt(yy)
    gaussian.uu, gaussian.uv, gaussian.vv = 1.0, 0.0, 1.0


@compile_helper
def get_covariance(gaussian: Any) -> tuple[float, float, float]:
    """Return the ``xx``, ``xy`` and ``yy`` of a Gaussian, in pixels."""
    a, b, c = gaussian.a, gaussian.b, gaussian.c
    xx, xy = gaussian.uu * a * a, a * (gaussian.uu * b + gaussian.uv * c)
    yy = gaussian.uu * b * b + 2 * gaussian.uv * b * c + gaussian.vv * c * c
    determinant = xx * yy - xy * xy
    return yy / determinant, -xy / determinant, xx / determinant


@compile_helper
def evaluate_profile(gaussian: Any, u: float, v: float) -> float:
    return math.exp(np.float32(-0.5 * (gaussian.uu * u * u + 2 * gaussian.uv * u * v + gaussian.vv * v * v)))


@compile_helper
def list_samples(gaussian: Any, radius: float, height: int, width: int, samples: Records) -> int:
    """Fill ``samples`` with the pixels within ``radius``, thinned until they fit, and return their count."""
    half_height = radius / gaussian.c
    half_width = half_height * math.sqrt(gaussian.b * gaussian.b + gaussian.c * gaussian.c) / gaussian.a
    stride, count = 1, 0
    while (2 * half_width / stride + 2) * (2 * half_height / stride + 2) > len(samples):
        stride += 1
    for j in range(
        math.ceil((gaussian.dy - half_height) / stride), math.ceil((gaussian.dy + half_height) / stride)
    ):
        y, dy = gaussian.row + j * stride, j * stride - gaussian.dy
        for i in range(
            math.ceil((gaussian.dx - half_width) / stride), math.ceil((gaussian.dx + half_width) / stride)
        ):
            x = gaussian.column + i * stride
            u, v = gaussian.a * (i * stride - gaussian.dx) + gaussian.b * dy, gaussian.c * dy
            if u * u + v * v < radius * radius and 0 <= x < width and 0 <= y < height:
                sample = samples[count]
                sample.x, sample.y, sample.u, sample.v = x, y, u, v
                count += 1
    return count


@compile_helper
def solve_step(
    gaussian: Any, samples: Records, free_count: int, min_width: float, max_width: float, work: Floats
) -> None:
    """Take one Gauss-Newton step, with both axes held between two multiples of the reference ellipse."""
    amplitude, uu, uv, vv = gaussian.amplitude, gaussian.uu, gaussian.uv, gaussian.vv
    terms = work[6]
    for j in range(6):
        for i in range(7):
            work[j, i] = 1e-3 if i == j else 0.0
    for k in range(len(samples)):
        u, v, value = samples[k].u, samples[k].v, samples[k].value
        # The taper keeps the fit continuous when a pixel enters the window.
        weight = 1 - (u * u + v * v) / (FIT_RADIUS * FIT_RADIUS)
        if weight > 0 and value == value:
            model = evaluate_profile(gaussian, u, v)
            # A tuple stays in registers, and loops of a fixed length are unrolled.
            row = (
                1.0 * model,
                model * (uu * u + uv * v),
                model * (uv * u + vv * v),
                1.0 if free_count == WITH_LEVEL else -0.5 * model * u * u,
                -math.sqrt(0.5) * model * u * v,
                -0.5 * model * v * v,
                value - amplitude * model,
            )
            for j in range(6):
                for i in range(j, 7):
                    work[j, i] += weight * row[j] * row[i]
    for j in range(6):
        for i in range(j):
            work[j, i] = work[i, j]
    for k in range(free_count):
        for j in range(free_count):
            factor = work[j, k] / work[k, k] if j != k else 0.0
            for i in range(7):
                work[j, i] -= factor * work[k, i]
    for k in range(free_count):
        terms[k] = work[k, 6] / work[k, k] / amplitude
    damping = max(1.0, math.sqrt(terms[1] * terms[1] + terms[2] * terms[2]) / 0.6)
    du, dv = terms[1] / damping, terms[2] / damping
    for k in range(len(samples)):
        samples[k].u -= du
        samples[k].v -= dv
    gaussian.dx += (du - gaussian.b * dv / gaussian.c) / gaussian.a
    gaussian.dy += dv / gaussian.c
    gaussian.amplitude *= min(max(1 + terms[0], 1e-6), 2.0)
    if free_count == WITH_SHAPE:
        uu, uv, vv = gaussian.uu + terms[3], gaussian.uv + math.sqrt(0.5) * terms[4], gaussian.vv + terms[5]
        mean, spread = (uu + vv) / 2, math.sqrt((uu - vv) * (uu - vv) / 4 + uv * uv) + 1e-9
        gaussian.curvature = mean - spread
        low, high = 1 / (max_width * max_width), 1 / (min_width * min_width)
        steep, shallow = min(max(mean + spread, low), high), min(max(mean - spread, low), high)
        mean, kept = (steep + shallow) / 2, (steep - shallow) / (2 * spread)
        gaussian.uu, gaussian.vv = mean + kept * (uu - vv) / 2, mean - kept * (uu - vv) / 2
        gaussian.uv = kept * uv


#: The columns of a fit of free shape. ``misfit`` is the residual's root mean square, less the noise, as a
#: fraction of the data's, out to `_MISFIT_RADIUS`: it is small only for an isolated Gaussian.
FREE_FIT = np.dtype([(name, "f8") for name in ("x", "y", "amplitude", "xx", "xy", "yy", "noise", "misfit")])
_MISFIT_RADIUS = 5.0
_MAX_ITERATIONS, _CONVERGED = 10, 0.02
#: A wider window is thinned to this many samples.
_MAX_SAMPLES = 640


@compile_kernel
def fit_free_gaussians(values: Values, fits: Records, max_growth: float) -> None:
    """Refine each `FREE_FIT` record in place, with a window that follows its shape.

    A fit that grows ``max_growth`` times as wide is abandoned, with a misfit of 1.
    """
    height, width = values.shape
    gaussian, samples, work = np.empty(1, GAUSSIAN)[0], np.empty(_MAX_SAMPLES, SAMPLE), np.empty((7, 7))
    for index in range(len(fits)):
        fit = fits[index]
        gaussian.column, gaussian.row, gaussian.amplitude = round(fit.x), round(fit.y), fit.amplitude
        gaussian.dx, gaussian.dy = fit.x - gaussian.column, fit.y - gaussian.row
        is_last, max_variance = False, max_growth**2 * (fit.xx + fit.yy)
        for iteration in range(_MAX_ITERATIONS + 1):
            set_reference(gaussian, fit.xx, fit.xy, fit.yy)
            count = list_samples(gaussian, _MISFIT_RADIUS if is_last else FIT_RADIUS, height, width, samples)
            power = residual_power = 0.0
            for k in range(count):
                sample = samples[k]
                sample.value = values[sample.y, sample.x]
                if is_last and sample.value == sample.value:
                    residual = sample.value - gaussian.amplitude * evaluate_profile(
                        gaussian, sample.u, sample.v
                    )
                    power += sample.value * sample.value - fit.noise * fit.noise
                    residual_power += residual * residual - fit.noise * fit.noise
            if is_last:
                fit.misfit = math.sqrt(max(residual_power, 0.0) / power) if power > 0 else 1.0
                break
            solve_step(
                gaussian, samples[:count], max(WITH_SHAPE, -count), 1 / np.float64(1.4), np.float64(1.4), work
            )
            fit.x, fit.y = gaussian.column + gaussian.dx, gaussian.row + gaussian.dy
            fit.amplitude, (fit.xx, fit.xy, fit.yy) = gaussian.amplitude, get_covariance(gaussian)
            if not 0.01 < fit.xx + fit.yy < max_variance:
                fit.misfit = 1.0
                break
            change = abs(gaussian.uu - 1) + abs(gaussian.uv) + abs(gaussian.vv - 1)
            is_last = change < _CONVERGED or iteration == _MAX_ITERATIONS - 1
