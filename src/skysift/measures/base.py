"""The interface of a measure: its inputs and its results.

Positions are 0-based ``(x, y)`` pixels of the whole image; arrays are indexed ``[y, x]``.

Every search segments its images with `skysift.measures.structure.Segmenter`, whose objects carry the scores
of ``structure``. A `TileMeasure` gives positions and scores of its own, which take the objects that they lie
on. A cutout is an image of one tile, with one target at its centre.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

#: ``uint8`` for 8-bit pictures; otherwise ``float32`` or ``float64`` with NaN for blanks.
Pixels = NDArray[Any]
#: Returns the pixels in the given rows and columns.
Reader = Callable[[slice, slice], Pixels]
#: Positions to score, as an ``(n, 2)`` array of ``(x, y)``, all inside the image.
Targets = NDArray[np.float64]
#: The result of processing a tile. Only arrays, so that it can be checkpointed and sent between machines.
TileArrays = dict[str, NDArray[Any]]


class MeasurementError(ValueError):
    """A measure cannot process an image. A search skips that image; any other exception ends the search."""


@dataclass(frozen=True)
class Tile:
    """A part of an image, with a margin wherever the image has one.

    Attributes
    ----------
    pixels
        The core and its margin.
    origin
        Row and column of ``pixels[0, 0]`` in the image.
    core
        The rows and columns of the image whose results this tile provides. Cores cover the image once.
    noise
        The user's noise map over the same pixels, if there is one.
    """

    pixels: Pixels
    origin: tuple[int, int]
    core: tuple[slice, slice]
    noise: Pixels | None = None


@dataclass(frozen=True)
class ScoreMap:
    """The score over an image, binned: ``values[j, i]`` is centred on ``(x0 + i step, y0 + j step)``."""

    values: NDArray[np.float32]
    step: float
    x0: float
    y0: float


@dataclass(frozen=True)
class Detections:
    """One entry per target, at its position and in the targets' order, or one per object of a blind scan.

    ``complexity`` is NaN for a target that cannot be scored. ``snr`` is None unless the measure defines
    its own signal-to-noise ratio.
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    complexity: NDArray[np.float64]
    snr: NDArray[np.float64] | None = None
    map: ScoreMap | None = None


@dataclass(frozen=True)
class Selection:
    """The result of a cut, with a sentence that says how it was made, or why it could not be."""

    is_complex: NDArray[np.bool_]
    description: str


class Measure(Protocol):
    """A way to score complexity. Measures are frozen dataclasses whose fields are their settings."""

    name: ClassVar[str]
    unit: ClassVar[str]

    def select_candidates(self, complexity: NDArray[np.float64], snr: NDArray[np.float64]) -> Selection:
        """Apply the automatic cut to a whole run. NaN is never selected."""
        ...

    def estimate_noise_limit(self, complexity: NDArray[np.float64]) -> float:
        """Return a score that pure noise seldom reaches, in a run with these finite scores."""
        ...


@runtime_checkable
class TileMeasure(Measure, Protocol):
    """A measure that scores the pixels itself, one tile at a time, in any order and on any machine."""

    def get_tile_margin(self) -> int:
        """Return the pixels of context that a tile needs on each side of its core."""
        ...

    def process_tile(self, tile: Tile, image_shape: tuple[int, int], targets: Targets | None) -> TileArrays:
        """Reduce a tile. ``targets`` are those whose nearest pixel is in its core; None in a blind scan."""
        ...

    def merge_tiles(
        self, tiles: Sequence[TileArrays], image_shape: tuple[int, int], targets: Targets | None
    ) -> Detections:
        """Merge an image's tiles. ``targets`` are in the tiles' order."""
        ...
