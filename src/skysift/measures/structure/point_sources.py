"""Fitting and subtracting sources that are little wider than the beam."""

import math
from typing import Any

import numpy as np

from skysift.measures.estimation.gaussian_fit import (
    FIT_RADIUS,
    SAMPLE,
    WITH_LEVEL,
    WITH_SHAPE,
    evaluate_profile,
    get_covariance,
    list_samples,
    set_reference,
    solve_step,
)
from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import Floats, Records, Values

#: A point source in the whole image's pixels. ``amplitude`` is in units of the typical noise, and
#: ``xx``, ``xy``, ``yy`` is the fitted shape's covariance.
POINT = np.dtype([(name, "f8") for name in ("x", "y", "amplitude", "snr", "xx", "xy", "yy")])

#: Radii in the beam's standard deviations: of the largest model, and of the calibration tolerance and its
#: flat core.
_MODEL_RADIUS, _TOLERANCE_RADIUS, _TOLERANCE_CORE = 5.5, 9.0, 3.0
#: A model ends where it falls to this fraction of the noise.
_MODEL_FLOOR = 0.01
#: Every point is refitted this many times with its neighbours subtracted.
_SWEEP_COUNT = 3
#: The narrowest point, in beams.
_MIN_WIDTH = 0.9
#: Noise lowers a fitted curvature by about this figure over the signal-to-noise ratio.
_CURVATURE_BIAS = 0.7


@compile_helper
def _list_model_samples(point: Any, height: int, width: int, samples: Records) -> int:
    depth = math.log(max(point.amplitude / (_MODEL_FLOOR * point.noise), 1.0))
    curvature = (point.uu + point.vv) / 2 - math.sqrt((point.uu - point.vv) ** 2 / 4 + point.uv * point.uv)
    return list_samples(point, min(math.sqrt(2 * depth / curvature), _MODEL_RADIUS), height, width, samples)


@compile_helper
def _add_models(models: Values, points: Records, samples: Records) -> None:
    for index in range(len(points)):
        point = points[index]
        for k in range(_list_model_samples(point, models.shape[0], models.shape[1], samples)):
            sample = samples[k]
            models[sample.y, sample.x] += point.amplitude * evaluate_profile(point, sample.u, sample.v)


@compile_helper
def _clear_models(models: Values, points: Records, samples: Records, values: Values, is_final: bool) -> None:
    """Undo `_add_models`. If ``is_final``, first subtract the models from ``values``."""
    for index in range(len(points)):
        for k in range(_list_model_samples(points[index], models.shape[0], models.shape[1], samples)):
            x, y = samples[k].x, samples[k].y
            if is_final:
                values[y, x] -= models[y, x]
            models[y, x] = 0


@compile_kernel
def subtract_points(
    values: Values, background: Values, tolerance: Values, points: Records, beams: Floats, parameters: Any
) -> Records:
    """Fit the peaks ``points``, each with its own beam, in samples, and subtract them from ``values``.

    The zeros of ``tolerance`` gain the calibration errors around them. Returns a `POINT` for each, whose
    amplitude is 0 unless it is a source.
    """
    (height, width), models = values.shape, tolerance  # The array holds the models until the fits end.
    variance = 0.0
    for index in range(len(points)):
        set_reference(points[index], beams[index, 0], beams[index, 1], beams[index, 2])
        variance = max(variance, beams[index, 0] + beams[index, 2])
    samples = np.empty(int((2 * _TOLERANCE_RADIUS * variance**0.5 + 3) ** 2), SAMPLE)
    work, fitted = np.empty((7, 7)), np.empty(len(points), points.dtype)
    for sweep in range(_SWEEP_COUNT):
        # Every point is refitted against the same residual, so that their order cannot matter.
        _add_models(models, points, samples)
        for index in range(len(points)):
            fitted[index] = points[index]
            point = fitted[index]
            count = list_samples(point, np.float64(FIT_RADIUS), height, width, samples)
            for k in range(count):
                sample = samples[k]
                x, y = sample.x, sample.y
                sample.value = values[y, x] - models[y, x] - max(background[y, x], np.float32(0))
                sample.value += point.amplitude * evaluate_profile(point, sample.u, sample.v)
            # The amplitude is fitted last, above a level, which leaves an extended source's flux in the
            # image.
            for free_count in range(WITH_SHAPE, WITH_LEVEL - 1, WITH_LEVEL - WITH_SHAPE):
                solve_step(
                    point,
                    samples[:count],
                    free_count,
                    np.float64(_MIN_WIDTH),
                    parameters.max_point_width,
                    work,
                )
            if sweep == _SWEEP_COUNT - 1:
                # Subtracting the knots of a thin jet as points would leave nothing of it.
                curvature = point.curvature + _CURVATURE_BIAS * point.noise / point.amplitude
                is_significant = point.amplitude > (parameters.source_snr - 1.5) * point.noise
                point.amplitude *= is_significant * min(
                    max(2 * curvature / parameters.point_curvature - 1, 0.0), 1.0
                )
        _clear_models(models, points, samples, values, sweep < 0)
        points, fitted = fitted, points

    sources = np.empty(len(points), POINT)
    for index in range(len(points)):
        sources[index].amplitude = values[points[index].row, points[index].column]
    _add_models(models, points, samples)
    _clear_models(models, points, samples, values, height > 0)

    for index in range(len(points)):
        point = points[index]
        error = parameters.calibration_error * point.amplitude
        # Further out, the tolerance is under a tenth of the noise.
        radius = min(_TOLERANCE_CORE * (10 * error / point.noise) ** (1 / 6), _TOLERANCE_RADIUS)
        for k in range(list_samples(point, radius, height, width, samples)):
            sample = samples[k]
            squared = (sample.u * sample.u + sample.v * sample.v) / (_TOLERANCE_CORE * _TOLERANCE_CORE)
            local_error = np.float32(error / (1 + squared * squared * squared))
            tolerance[sample.y, sample.x] = max(tolerance[sample.y, sample.x], local_error)

    for index in range(len(points)):
        point, source = points[index], sources[index]
        source.x, source.y, source.snr = point.dx, point.dy, point.amplitude / point.noise
        source.xx, source.xy, source.yy = get_covariance(point)
        # A peak within the errors of a brighter one is no source.
        limit = max(parameters.source_snr * point.noise, 1.5 * tolerance[point.row, point.column])
        source.amplitude = point.amplitude if min(point.amplitude, source.amplitude) > limit else 0.0
    return sources
