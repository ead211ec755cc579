"""The background level and noise of a stamp."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def estimate_background_and_noise(pixels: NDArray[Any], noise: float | None = None) -> tuple[float, float]:
    """Return a stamp's background level and noise. The noise is 0 where it has been clipped away.

    ``noise`` is the whole image's typical noise, if known. It bounds the answer for a stamp that is
    filled with emission, which would otherwise be taken for noise.
    """
    stride = max(1, len(pixels) // 32)
    sample = pixels[::stride, ::stride]
    sample = np.sort(sample[np.isfinite(sample)])
    if not sample.size:
        return 0.0, 0.0
    # Emission only adds, so the lower half of the values is the better guide to the noise.
    low, middle = float(sample[int(0.16 * sample.size)]), float(sample[sample.size // 2])
    spread = min(middle - low, 4 * noise) if noise and noise > 0 else middle - low
    return low + spread, spread
