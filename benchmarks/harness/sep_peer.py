"""From a mosaic to a segmented catalogue with SEP. As a script: ``python sep_peer.py MOSAIC OUTPUT``.

It imports nothing of skysift's, so that the script's time is SEP's and Astropy's alone.
"""

import sys

import numpy as np
import sep
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

THRESHOLD_SIGMA = 2.5


def extract_sources(mosaic: object, threshold_sigma: float = THRESHOLD_SIGMA) -> tuple[Table, np.ndarray]:
    """Return the sources with their sky positions, and the segmentation map. Nothing is deblended."""
    data, header = fits.getdata(mosaic, header=True)
    pixels = np.squeeze(data).astype(np.float32)
    is_blank = np.isnan(pixels)
    mask = is_blank if is_blank.any() else None
    background = sep.Background(pixels, mask=mask)
    background.subfrom(pixels)
    sep.set_extract_pixstack(max(sep.get_extract_pixstack(), pixels.size // 10))
    sources, segmentation = sep.extract(
        pixels,
        threshold_sigma,
        err=background.rms(),
        mask=mask,
        deblend_nthresh=1,
        deblend_cont=1.0,
        segmentation_map=True,
    )
    table = Table(sources)
    table["ra"], table["dec"] = WCS(header, fix=False).celestial.pixel_to_world_values(table["x"], table["y"])
    return table, segmentation


if __name__ == "__main__":
    extract_sources(sys.argv[1])[0].write(sys.argv[2], overwrite=True)
