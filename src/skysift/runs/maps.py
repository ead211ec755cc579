"""``maps/NAME.complexity.fits``: the score over the sky."""

import os
from pathlib import Path

from astropy.io import fits

from skysift.io.atomic import write_atomically
from skysift.io.images.reader import Image
from skysift.io.images.writer import make_image_hdu
from skysift.measures.base import ScoreMap
from skysift.search.names import deduplicate_names, get_file_stem, to_portable_stem
from skysift.search.records.metadata import MAP_DIRECTORY

#: Most file systems limit a name to 255 bytes, which includes the suffix and the number of a duplicate.
_MAX_STEM_BYTES = 228


def make_map_prefixes(files: list[str]) -> list[str]:
    """Return the path of each image's maps within a run, less their suffix. Duplicate names get numbers."""
    stems = (os.fsencode(get_file_stem(file))[:_MAX_STEM_BYTES].decode(errors="ignore") for file in files)
    return [f"{MAP_DIRECTORY}/{stem}" for stem in deduplicate_names(map(to_portable_stem, stems))]


def write_map(score_map: ScoreMap, image: Image, unit: str, path: Path) -> None:
    """Write a map with the WCS of its own, binned, grid."""
    hdu = make_image_hdu(
        score_map.values, image.sky, x0=score_map.x0, y0=score_map.y0, step=score_map.step, unit=unit
    )
    hdu.header["MAPSTEP"] = (score_map.step, "image pixels per map pixel")
    hdu.header["MAPX0"] = (score_map.x0, "0-based image x of the first map pixel")
    hdu.header["MAPY0"] = (score_map.y0, "0-based image y of the first map pixel")
    with write_atomically(path) as temporary:
        hdu.writeto(temporary)


def read_map(path: Path) -> ScoreMap | None:
    """Open a map without loading it. None if it is missing or damaged, since it can be made again."""
    try:
        with fits.open(path, memmap=True) as hdus:
            header = hdus[0].header
            return ScoreMap(hdus[0].data, header["MAPSTEP"], header["MAPX0"], header["MAPY0"])
    except OSError, ValueError, TypeError, KeyError:
        return None
