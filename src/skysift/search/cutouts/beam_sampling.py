"""Statistics of a sample of the cutouts, computed before they are all scored."""

from collections import defaultdict
from hashlib import blake2b
from itertools import islice
from math import prod
from os.path import basename
from typing import NamedTuple

from skysift.coordinates.beam import PixelBeam
from skysift.execution.failures import TaskFailure, call_capturing_errors
from skysift.io.images.reader import Image
from skysift.search.inputs import ImageInput
from skysift.search.settings import Settings
from skysift.search.tasks import make_segmenter

#: The number of usable cutouts in the sample, and the number that are opened at most to find them.
SAMPLE_SIZE, MAX_ATTEMPTS = 64, 1000
#: A group needs this many sampled cutouts to get a pooled beam.
MIN_GROUP_SIZE = 8
#: Below this median axis ratio, the measured position angles are noise and the pooled beam is circular.
MIN_ELLIPTICAL_AXIS_RATIO = 1.3

#: A shape, and a pixel scale to three significant figures.
GroupKey = tuple[tuple[int, int], str]


class CutoutStatistics(NamedTuple):
    """The cutouts' mean number of pixels, and the pooled beam of each group whose headers state none."""

    mean_pixels: float
    beams: dict[GroupKey, PixelBeam]


def get_group_key(image: Image) -> GroupKey:
    """Cutouts of the same shape and pixel scale are assumed to come from the same survey."""
    return image.shape, f"{image.sky.pixel_arcsec:.3g}" if image.sky else ""


def sample_cutouts(inputs: list[ImageInput], settings: Settings) -> CutoutStatistics:
    """Open a sample of ``inputs`` and pool their beams, which one small image constrains poorly."""
    # Sampling by a hash of the name is independent of the list's order and of its unusable files.
    candidates = sorted(inputs, key=_hash_file_name)[:MAX_ATTEMPTS]
    results = (
        call_capturing_errors(_inspect_cutout, item, settings, len(inputs) >= MIN_GROUP_SIZE, file=item.file)
        for item in candidates
    )
    sample = list(islice((result for result in results if not isinstance(result, TaskFailure)), SAMPLE_SIZE))
    beams_by_group = defaultdict(list)
    for key, beam in sample:
        if beam:
            beams_by_group[key].append(beam)
    return CutoutStatistics(
        sum(prod(shape) for (shape, _), _ in sample) / max(len(sample), 1),
        {
            key: _get_median_beam(beams)
            for key, beams in beams_by_group.items()
            if len(beams) >= MIN_GROUP_SIZE
        },
    )


def _hash_file_name(item: ImageInput) -> bytes:
    name = basename(item.file)  # noqa: PTH119 (a Path for each of 100,000 cutouts is slow)
    return blake2b(name.encode(errors="replace"), digest_size=8).digest()


def _inspect_cutout(
    item: ImageInput, settings: Settings, may_pool: bool
) -> tuple[GroupKey, PixelBeam | None]:
    """Return a cutout's group, and its measured beam if ``may_pool`` and none is stated."""
    task = item.open(settings)
    needs_beam = may_pool and not settings.beam and not task.image.beam
    segmenter = make_segmenter(task) if needs_beam else None
    return get_group_key(task.image), segmenter.model.beam.central_beam if segmenter else None


def _get_median_beam(beams: list[PixelBeam]) -> PixelBeam:
    """Return the beam of median area, made circular unless most of ``beams`` are elliptical."""
    middle = len(beams) // 2
    median = sorted(beams, key=lambda beam: beam.major_pix * beam.minor_pix)[middle]
    if sorted(beam.major_pix / beam.minor_pix for beam in beams)[middle] > MIN_ELLIPTICAL_AXIS_RATIO:
        return median
    width = (median.major_pix * median.minor_pix) ** 0.5
    return PixelBeam(width, width)
