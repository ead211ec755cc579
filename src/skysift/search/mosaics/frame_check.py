"""Detection of a catalogue that holds an image's Galactic coordinates under the names RA and Dec."""

from collections import defaultdict
from contextlib import suppress
from itertools import filterfalse

import numpy as np

from skysift.coordinates.frames import Frame
from skysift.errors import SkysiftError
from skysift.io.catalogues.frames import is_equatorial
from skysift.io.catalogues.reader import Catalogue, read_catalogue
from skysift.io.images.reader import Image, open_image
from skysift.search.inputs import ImageInput
from skysift.search.mosaics.spatial_index import PositionIndex
from skysift.search.settings import Settings

#: Rows of a wide-area catalogue fall on an image by chance in any frame, but fewer than this fraction do.
MIN_INSIDE_FRACTION = 0.01
#: The image's frame must put more than this many times as many rows on the images as the catalogue's does.
MIN_INSIDE_RATIO = 10


def check_catalogue_frame(
    catalogue: Catalogue, positions: PositionIndex, inputs: list[ImageInput], settings: Settings
) -> None:
    """Raise SkysiftError if the rows fall on the images only when read in the images' non-equatorial frame.

    PyBDSF and Aegean name their position columns RA and Dec whatever the image's axes are.
    """
    if not is_equatorial(catalogue.frame):
        return
    images_by_frame: dict[Frame, list[Image]] = defaultdict(list)
    for item in inputs:
        with suppress(SkysiftError, OSError):  # The search reports each unusable image.
            image = open_image(item.source, hdu=settings.hdu, plane=settings.plane, name=item.file)
            if image.sky is not None:
                images_by_frame[image.sky.frame].append(image)
    ra_column, dec_column = catalogue.ra_column, catalogue.dec_column
    for frame in filterfalse(is_equatorial, images_by_frame):
        all_images = [image for images in images_by_frame.values() for image in images]
        inside_count = _count_rows_inside(positions, all_images)
        if MIN_INSIDE_RATIO * inside_count >= len(catalogue.ra):
            return
        columns = catalogue.table[ra_column, dec_column]
        other = read_catalogue(columns, ra_column=ra_column, dec_column=dec_column, catalog_frame=str(frame))
        other_count = _count_rows_inside(PositionIndex(other.ra, other.dec), images_by_frame[frame])
        if other_count > max(MIN_INSIDE_RATIO * inside_count, MIN_INSIDE_FRACTION * len(catalogue.ra)):
            raise SkysiftError(
                f"{catalogue.file}: {ra_column} and {dec_column} appear to hold {frame.system} longitude and "
                f"latitude, as PyBDSF writes them for such an image: {other_count:,} rows are on the images "
                f"in that frame, and {inside_count:,} in {catalogue.frame}. "
                f'Name the frame, as in `catalog_frame="{str(frame).lower()}"`'
            )


def _count_rows_inside(positions: PositionIndex, images: list[Image]) -> int:
    return len(np.unique(np.concatenate([positions.query_image(image)[0] for image in images])))
