"""Finding the catalogue rows that fall on an image, without projecting the others."""

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from skysift.coordinates.spherical import to_unit_vectors
from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.measures.base import Targets

#: Points along each side of the grid that samples an image's footprint. It is odd, so it has a centre.
FOOTPRINT_GRID_SIZE = 9
#: The footprint's radius is multiplied by this, since its sides may bulge between the samples.
FOOTPRINT_SAFETY_FACTOR = 1.1
#: The grid is too coarse for a footprint with a larger radius: the chord of 45 degrees.
MAX_FOOTPRINT_CHORD = 0.765


class PositionIndex:
    """A k-d tree of sky positions."""

    def __init__(self, ra: NDArray[np.float64], dec: NDArray[np.float64]) -> None:
        self.ra, self.dec = ra, dec
        self._valid_indices = np.flatnonzero(np.isfinite(ra) & np.isfinite(dec))
        vectors = to_unit_vectors(ra[self._valid_indices], dec[self._valid_indices])
        # There is one query per image, so the tree is tuned for construction time.
        self._tree = KDTree(vectors, leafsize=256, compact_nodes=False, balanced_tree=False)

    def query_image(self, image: Image) -> tuple[NDArray[np.intp], Targets]:
        """Return the sorted indices of the rows whose nearest pixel is in ``image``, and their positions."""
        if image.sky is None:
            raise SkysiftError(
                f"{image.file}: has no sky coordinates, so catalogue rows cannot be placed on it"
            )
        height, width = image.shape
        grid = np.meshgrid(*(np.linspace(-0.5, side - 0.5, FOOTPRINT_GRID_SIZE) for side in (width, height)))
        footprint = to_unit_vectors(*image.sky.to_icrs(grid[0].ravel(), grid[1].ravel()))
        centre = footprint[len(footprint) // 2]
        chord = FOOTPRINT_SAFETY_FACTOR * np.linalg.norm(footprint - centre, axis=1).max()
        indices = self._valid_indices
        if chord < MAX_FOOTPRINT_CHORD:  # False for NaN, as when the image has corners off the sky.
            indices = indices[self._tree.query_ball_point(centre, chord, return_sorted=True)]
        if not len(indices):
            return indices, np.empty((0, 2))
        x, y = image.sky.to_pixel(self.ra[indices], self.dec[indices])
        is_inside = (x >= -0.5) & (x + 0.5 < width) & (y >= -0.5) & (y + 0.5 < height)
        return indices[is_inside], np.column_stack([x[is_inside], y[is_inside]])
