"""The grid of sources to inject."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from astropy.table import Table

from skysift.errors import SkysiftError
from skysift.simulate.morphologies import COMPLEX_KINDS

MAX_SOURCES = 100_000
MAX_SIZE_BEAMS = 300


@dataclass(frozen=True)
class Design:
    """What to inject: ``repeats`` sources for each shape, size and surface brightness.

    Attributes
    ----------
    kinds
        Shapes that the simulator can render.
    sizes_beams
        Largest extents, in beams.
    surface_brightness
        Mean brightness within the half-light contour, in units of the local noise.
    repeats
        Sources for each combination.
    mosaics
        A run with more mosaics than this has this many chosen at random.
    seed
        Fixes every random choice.
    """

    kinds: Sequence[str] = COMPLEX_KINDS
    sizes_beams: Sequence[float] = (4, 8, 16, 32)
    surface_brightness: Sequence[float] = (0.5, 1, 2, 4, 8, 16)
    repeats: int = 10
    mosaics: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(0 < size <= MAX_SIZE_BEAMS for size in self.sizes_beams):
            raise SkysiftError(f"`sizes_beams` must be above 0 and at most {MAX_SIZE_BEAMS} beams")
        if not all(0 < level <= 1e6 for level in self.surface_brightness):
            raise SkysiftError("`surface_brightness` must be above 0 and at most a million times the noise")
        if not 0 < self.source_count <= MAX_SOURCES:
            raise SkysiftError(
                f"the grid has {self.source_count:,} sources; it must have 1 to {MAX_SOURCES:,}"
            )

    @property
    def source_count(self) -> int:
        """The number of sources to inject."""
        return len(self.kinds) * len(self.sizes_beams) * len(self.surface_brightness) * self.repeats

    def to_table(self) -> Table:
        """Return one row for each source to inject."""
        rows = list(product(self.kinds, map(float, self.sizes_beams), map(float, self.surface_brightness)))
        return Table(rows=rows * self.repeats, names=("kind", "size_beams", "surface_brightness"))
