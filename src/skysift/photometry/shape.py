"""An object's shape, independent of its position, orientation, scale and flux unit."""

import math

import numpy as np

from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import Mask, Records, Values
from skysift.measures.structure.objects.outlines import label_islands

#: A template has this many cells on a side, whose centres reach this many rms radii from the centroid.
TEMPLATE_SIDE, TEMPLATE_RADIUS = 16, 2.2
#: Pixels are weighted by this power of their brightness, so that a core does not hide faint emission.
_WEIGHT_POWER = 0.8
#: The template is smoothed by the quadrature sum of these fractions of a cell and of a pixel.
_BLUR_CELLS, _BLUR_PIX = 0.7, 0.4

#: The scalar features and their descriptions. Lengths are in beam FWHMs, and x is along the major axis.
SHAPE_FEATURES = {
    "structure_bits": "Score under the structure measure; 0 for an artefact",
    "peak_snr": "Peak over the local noise",
    "island_count": "Separate islands in the outline",
    "radius": "Rms distance from the centroid, in beams",
    "width": "Mean distance from the major axis, in beams",
    "area": "Effective area, in square beam FWHMs",
    "uniformity": "Effective area over the outline's area",
    "bend": "Rms of the parabola fitted about the major axis, in beams",
    "skewness": "Absolute skewness along the major axis",
    "kurtosis": "Kurtosis along the major axis",
    "peak_offset": "Distance of the brightest parts from the centroid, in radii",
    "axial_gradient": "Fraction of the squared gradient that is along the major axis",
}
#: ``template[j, i]`` is the square root of the weight at ``(x_i, y_j)``, scaled to a peak of 255. Its x axis
#: lies at ``angle`` radians from the image's +x towards +y.
SHAPE = np.dtype(
    [(name, "f4") for name in (*SHAPE_FEATURES, "angle")]
    + [("template", "u1", (TEMPLATE_SIDE, TEMPLATE_SIDE))]
)


def measure_shape(values: Values, mask: Mask, *, noise: float, beam_pix: float) -> Records:
    """Return an array of one `SHAPE` record for the pixels inside ``mask``, which is not empty.

    ``structure_bits`` is left at 0, for the search to fill in.
    """
    return compute_shape(values, mask, noise, beam_pix, label_islands(mask)[1])


@compile_kernel
def compute_shape(values: Values, mask: Mask, noise: float, beam: float, island_count: int) -> Records:
    """Return the result of `measure_shape` for a mask whose islands have been counted."""
    shapes = np.zeros(1, SHAPE)
    shape, (row_count, column_count) = shapes[0], values.shape
    weights = np.empty((row_count, column_count))
    total = squares = count = peak = mean_x = mean_y = xx = xy = yy = gxx = gxy = gyy = 0.0
    for j in range(row_count):
        for i in range(column_count):
            if mask[j, i]:
                snr = values[j, i] / noise if values[j, i] > 0.01 * noise else 0.01
                weights[j, i] = w = math.exp(np.float32(_WEIGHT_POWER * math.log(np.float32(snr)))) + 0.0
                total, squares, count, peak = total + w, squares + w * w, count + 1, max(peak, snr)
                mean_x, mean_y = mean_x + w * i, mean_y + w * j
                xx, xy, yy = xx + w * i * i, xy + w * i * j, yy + w * j * j
                if 0 < i < column_count - 1 and 0 < j < row_count - 1:
                    gx = (values[j, i + 1] - values[j, i - 1]) / noise
                    gy = (values[j + 1, i] - values[j - 1, i]) / noise
                    if math.isfinite(gx + gy):
                        w = 1 / (snr + 3)
                        gxx, gxy, gyy = gxx + w * gx * gx, gxy + w * gx * gy, gyy + w * gy * gy
    # A pixel's own variance of 1/12 keeps a single pixel or row finite.
    mean_x, mean_y = mean_x / total, mean_y / total
    xx, yy = xx / total - mean_x * mean_x + 1 / 12, yy / total - mean_y * mean_y + 1 / 12
    xy = xy / total - mean_x * mean_y
    angle, radius = math.atan2(2 * xy, xx - yy) / 2, math.sqrt(xx + yy)
    cos, sin = math.cos(angle), math.sin(angle)
    length = math.sqrt(xx * cos * cos + 2 * xy * cos * sin + yy * sin * sin)

    cell, middle = 2 * TEMPLATE_RADIUS * radius / (TEMPLATE_SIDE - 1), (TEMPLATE_SIDE - 1) / 2
    sigma = math.hypot(_BLUR_CELLS, _BLUR_PIX / cell)
    exponent = -0.5 / sigma**2
    template, kernel = np.zeros((TEMPLATE_SIDE, TEMPLATE_SIDE)), np.empty(TEMPLATE_SIDE)
    width = skewness = kurtosis = curvature = bright_total = bright_offset = maximum = 0.0
    for j in range(row_count):
        for i in range(column_count):
            if mask[j, i]:
                w = weights[j, i] / total
                x, y = (i - mean_x) * cos + (j - mean_y) * sin, (j - mean_y) * cos - (i - mean_x) * sin
                t, bright = x / length, (w * w) * (w * w)
                width, curvature = width + w * math.sqrt(y * y + 1 / 48), curvature + w * t * t * y
                skewness, kurtosis = skewness + w * t * t * t, kurtosis + w * t * t * t * t
                bright_total, bright_offset = (
                    bright_total + bright,
                    bright_offset + bright * math.sqrt(x * x + y * y),
                )
                u, v = x / cell + middle, y / cell + middle
                start, stop = max(math.ceil(u - 4 * sigma), 0), min(math.ceil(u + 4 * sigma), TEMPLATE_SIDE)
                for column in range(start, stop):
                    kernel[column] = w * math.exp(np.float32(exponent * (column - u) ** 2))
                for row in range(
                    max(math.ceil(v - 4 * sigma), 0), min(math.ceil(v + 4 * sigma), TEMPLATE_SIDE)
                ):
                    factor = math.exp(np.float32(exponent * (row - v) ** 2))
                    for column in range(start, stop):
                        template[row, column] += factor * kernel[column]
    for row in range(TEMPLATE_SIDE):
        for column in range(TEMPLATE_SIDE):
            maximum = max(maximum, template[row, column])
    for row in range(TEMPLATE_SIDE):
        for column in range(TEMPLATE_SIDE):
            shape.template[row, column] = int(255 * math.sqrt(template[row, column] / maximum) + 0.5)

    shape.peak_snr, shape.angle, shape.island_count = peak, angle, island_count
    shape.radius, shape.width = radius / beam, width / beam
    shape.area, shape.uniformity = total * total / (squares * beam * beam), total * total / (squares * count)
    # The denominator is the variance of the part of t² that no shift or tilt can mimic.
    shape.bend = abs(curvature) / math.sqrt(max(kurtosis - 1 - skewness * skewness, 0.01)) / beam
    shape.skewness, shape.kurtosis = abs(skewness), kurtosis
    shape.peak_offset = bright_offset / (bright_total * radius)
    shape.axial_gradient = (gxx * cos * cos + 2 * gxy * cos * sin + gyy * sin * sin + 0.5) / (gxx + gyy + 1)
    return shapes
