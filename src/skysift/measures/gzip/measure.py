"""The gzip measure behind the interface that searches use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from skysift.measures.base import (
    Detections,
    Selection,
    Targets,
    Tile,
    TileArrays,
)
from skysift.measures.gzip import grouping, sliding_window
from skysift.measures.gzip.frames import GzipParameters, score_frames
from skysift.measures.gzip.median_filter import Floats, Integers
from skysift.measures.gzip.sliding_window import MeasuredFrames
from skysift.measures.selection.cuts import TwoStageCut

#: The widest frame in a search, where every tile carries a margin of half a frame.
MAX_CROP = 2048
#: The standard deviation of the scores of noise is at most this times the square root of the window and
#: of the number of pixels above the percentile. Measured with beams of 2 to 18 pixels, windows of 1 to 22,
#: percentiles of 50 to 95 and crops of 32 to 128; it stops falling below `_MIN_NOISE_WINDOW`.
_NOISE_SCATTER_BYTES = 0.75
_MIN_NOISE_WINDOW = 5
#: Where most frames smooth to zero the quartiles coincide, and the tail has this fraction of that scatter.
_MIN_SCATTER_FRACTION = 0.75
#: The probability that any frame of a run of pure noise exceeds the noise limit.
_FALSE_ALARM_PROBABILITY = 0.02


@dataclass(frozen=True)
class GzipMeasure(GzipParameters):
    """The paper's apparent complexity, in bytes. It uses neither the beam nor a noise map."""

    name: ClassVar[str] = "gzip"
    unit: ClassVar[str] = "byte"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crop > MAX_CROP:
            raise ValueError(f"crop must be at most {MAX_CROP} pixels, not {self.crop}")

    def get_tile_margin(self) -> int:
        return self.crop // 2 + 1

    def process_tile(self, tile: Tile, image_shape: tuple[int, int], targets: Targets | None) -> TileArrays:
        if targets is None:
            return self._scan_tile(tile, image_shape)
        return self._measure_frames(tile, *self.get_frame_origins(targets, image_shape))._asdict()

    def merge_tiles(
        self, tiles: Sequence[TileArrays], image_shape: tuple[int, int], targets: Targets | None
    ) -> Detections:
        if not tiles:
            empty = np.empty(0)
            return Detections(empty, empty, empty, empty)
        frames = _concatenate_frames(
            [MeasuredFrames(*(tile[name] for name in MeasuredFrames._fields)) for tile in tiles]
        )
        if targets is None:
            noise_scores = np.concatenate([tile["noise_scores"] for tile in tiles])
            return self._find_objects(frames, noise_scores, image_shape)
        x, y = targets.T
        complexity, snr = np.where(frames.blank_fraction < 1, [frames.complexity, frames.snr], np.nan)
        return Detections(x, y, complexity, snr)

    def select_candidates(self, complexity: Floats, snr: Floats) -> Selection:
        return TwoStageCut().apply(complexity, snr, self)

    def estimate_noise_limit(self, complexity: Floats) -> float:
        # The mean and scatter of the scores of noise depend on the beam, so the quartiles estimate them.
        lower, upper = np.quantile(complexity, [0.25, 0.75])
        retained_pixels = self.crop**2 * (1 - self.percentile / 100)
        max_sigma = _NOISE_SCATTER_BYTES * math.sqrt(retained_pixels * max(self.window, _MIN_NOISE_WINDOW))
        # The interquartile range is 1.35σ for a Gaussian, which allows for the longer tail of these scores.
        normal = NormalDist(
            sigma=max(np.clip(upper - lower, _MIN_SCATTER_FRACTION * max_sigma, max_sigma), 1)
        )
        excess = normal.inv_cdf(1 - _FALSE_ALARM_PROBABILITY / len(complexity)) - normal.inv_cdf(0.25)
        return math.ceil(lower + excess)

    def get_frame_origins(
        self, targets: Targets, image_shape: tuple[int, int]
    ) -> tuple[Integers, tuple[int, int]]:
        """Return the first row and column of each target's frame, and the frames' shape."""
        # A cutout smaller than the frame is kept whole; any other frame is padded.
        is_cutout = len(targets) == 1 and (2 * targets[0, ::-1] + 1 == image_shape).all()
        shape = sliding_window.get_frame_shape(image_shape, self) if is_cutout else (self.crop, self.crop)
        # The same rounding as Astropy's Cutout2D, and as the paper's crop for a target at the centre.
        return np.ceil(targets[:, ::-1] - np.divide(shape, 2)).astype(np.int64), shape

    def _measure_frames(self, tile: Tile, origins: Integers, shape: tuple[int, int]) -> MeasuredFrames:
        batches: list[MeasuredFrames] = []
        start = 0
        for scores in score_frames(tile.pixels, origins - tile.origin, shape, self):
            batch_origins = origins[start : start + len(scores.snr)]
            start += len(batch_origins)
            batches.append(
                MeasuredFrames(
                    batch_origins,
                    scores.complexity,
                    scores.snr,
                    scores.blank_fraction,
                    scores.contrast,
                    scores.is_peak_retained,
                    grouping.locate_emission(scores, batch_origins),
                )
            )
        return _concatenate_frames(batches)

    def _scan_tile(self, tile: Tile, image_shape: tuple[int, int]) -> TileArrays:
        shape = sliding_window.get_frame_shape(image_shape, self)
        origins = sliding_window.get_frame_origins(image_shape, self, tile.core)
        negated = 255 - tile.pixels if tile.pixels.dtype == np.uint8 else -tile.pixels
        disjoint = sliding_window.select_disjoint_frames(origins, self)
        noise_scores = [
            scores.complexity[sliding_window.is_noise_only(scores)]
            for scores in score_frames(negated, disjoint - tile.origin, shape, self)
        ]
        frames = self._measure_frames(tile, origins, shape)
        return frames._asdict() | {"noise_scores": np.concatenate(noise_scores)}

    def _find_objects(
        self, frames: MeasuredFrames, noise_scores: Integers, image_shape: tuple[int, int]
    ) -> Detections:
        pixel_count = math.prod(sliding_window.get_frame_shape(image_shape, self))
        significant = sliding_window.select_significant_frames(frames, noise_scores, pixel_count)
        best, bounds = grouping.merge_frames(
            frames.emission[significant],
            frames.complexity[significant],
            image_shape,
            cell_pix=max(1, self.crop // 8),
        )
        x, y = grouping.compute_centres(bounds)
        return Detections(
            x,
            y,
            complexity=frames.complexity[significant[best]].astype(float),
            snr=frames.snr[significant[best]],
            map=sliding_window.build_score_map(frames, image_shape, self),
        )


def _concatenate_frames(batches: Sequence[MeasuredFrames]) -> MeasuredFrames:
    if len(batches) == 1:  # As for every cutout, where copying would cost a tenth of the scoring time.
        return batches[0]
    return MeasuredFrames(*map(np.concatenate, zip(*batches, strict=True)))
