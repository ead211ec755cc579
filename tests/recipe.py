"""The paper's measure in plain NumPy, SciPy and gzip: the tests' oracle and the benchmarks' baseline."""

import gzip

import numpy as np
from scipy.ndimage import median_filter


def smooth_with_recipe(image, window=10, percentile=90, crop=64):
    top, left = (max((length - crop) // 2, 0) for length in image.shape)
    frame = image[top : top + crop, left : left + crop]
    if frame.dtype != np.uint8:
        values, finite = frame.astype(np.float64), np.isfinite(frame)
        frame = np.zeros(values.shape, np.uint8)
        if finite.any() and (high := values[finite].max()) > (low := values[finite].min()):
            frame[finite] = np.rint((values[finite] - low) / (high - low) * 255)
    frame = np.where(frame < np.percentile(frame, percentile), np.uint8(0), frame)
    if window >= 8 * min(frame.shape):
        # SciPy reads outside an axis that it must reflect four times over, so NumPy does the reflecting.
        padded = np.pad(frame, window, mode="symmetric")
        return median_filter(padded, size=window)[window:-window, window:-window]
    return median_filter(frame, size=window, mode="reflect")


def score_with_recipe(image, window=10, percentile=90, crop=64):
    return len(gzip.compress(smooth_with_recipe(image, window, percentile, crop).tobytes(), 9, mtime=0))


def compute_recipe_snr(image, window=10, percentile=90, crop=64):
    frame = smooth_with_recipe(image, window, percentile, crop)
    return frame.mean() / frame.std() if frame.std() else 0.0
