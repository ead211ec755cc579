"""The measure on one image or a stack of them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skysift.measures.base import Pixels
from skysift.measures.gzip.frames import FrameScores, GzipParameters, get_batch_size, score_frames


def apparent_complexity(
    images: ArrayLike, *, window: int = 10, percentile: float = 90, crop: int = 64, workers: int | None = None
) -> Any:
    """Return the gzip size, in bytes, of each image after its faint pixels and fine detail are removed.

    Parameters
    ----------
    images
        One image ``(h, w)`` or a stack ``(n, h, w)``. ``uint8`` is used as it is; other types are
        scaled to 8 bits over the crop. NaN, infinite and masked pixels are blank.
    window
        Side of the median filter in pixels; 1 means no smoothing.
    percentile
        Values below this percentile of the crop are set to 0.
    crop
        Side of the central square that is scored. A shorter axis is kept whole.
    workers
        Threads to use on a stack. The default is one per core.

    Returns
    -------
    int or ndarray
        An ``int`` for one image, or ``n`` integers for a stack.

    Examples
    --------
    >>> y, x = np.mgrid[-32:32, -32:32]
    >>> point, ring = np.exp(-(x**2 + y**2) / 4), np.exp(-((np.hypot(x, y) - 10) ** 2) / 20)
    >>> apparent_complexity(point) < apparent_complexity(ring)
    True
    """
    parameters = GzipParameters(window, percentile, crop)
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    array = _validate_images(images)
    stack = crop_centre(array, crop)
    if array.ndim == 2:
        return int(score_stack(stack[None], parameters).complexity[0])

    batch_size = get_batch_size(stack.shape[1:])
    batches = (stack[start : start + batch_size] for start in range(0, len(stack), batch_size))
    sizes = map_batches(lambda batch: score_stack(batch, parameters).complexity, batches, workers)
    return np.concatenate([np.empty(0, np.int64), *sizes])


def map_batches[Batch, Result](
    function: Callable[[Batch], Result], batches: Iterable[Batch], workers: int | None
) -> list[Result]:
    """Apply a function to each batch on ``workers`` threads, by default one for each usable core."""
    with ThreadPoolExecutor(workers or os.process_cpu_count() or 1) as pool:
        return list(pool.map(function, batches))


def crop_centre(images: Pixels, crop: int) -> Pixels:
    """Return the central ``crop`` pixels of the last two axes. A shorter axis is kept whole."""
    top, left = (max((length - crop) // 2, 0) for length in images.shape[-2:])
    return images[..., top : top + crop, left : left + crop]


def score_stack(stack: Pixels, parameters: GzipParameters) -> FrameScores:
    """Score every image of an ``(n, h, w)`` stack that is already cropped."""
    if np.ma.isMaskedArray(stack):
        stack = (
            np.ma.filled(stack, 0) if stack.dtype == np.uint8 else np.ma.filled(stack.astype(float), np.nan)
        )
    count, height, width = stack.shape
    origins = np.arange(count, dtype=np.int64)[:, None] * np.array([height, 0])
    batches = score_frames(stack.reshape(-1, width), origins, (height, width), parameters)
    return FrameScores(*map(np.concatenate, zip(*batches, strict=True)))


def _validate_images(images: Any) -> Pixels:
    # NumPy's masked arrays, Astropy's and NDData all keep their blanks in ``mask``.
    data = images if isinstance(images, np.ndarray) else getattr(images, "data", images)
    array = np.ma.asarray(data) if isinstance(data, list | tuple) else np.asarray(data)
    if getattr(images, "mask", None) is not None:
        array = np.ma.masked_array(array, images.mask)
    if array.dtype.kind not in "buif":
        raise ValueError(f"images must be an array of real numbers, not of {array.dtype}")
    if array.ndim not in (2, 3) or 0 in array.shape[-2:]:
        raise ValueError(f"expected one image (h, w) or a stack (n, h, w), not shape {array.shape}")
    return array
