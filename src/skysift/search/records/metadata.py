"""Typed records of what a search read. Their field names are keys of ``run.json``, so they cannot change."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta, Struct

from skysift.coordinates.beam import PixelBeam
from skysift.execution.failures import TaskFailure

#: The directory of a run that holds its maps, and the suffixes of score maps and segmentation maps.
MAP_DIRECTORY, MAP_SUFFIX, SEGMENTATION_SUFFIX = "maps", ".complexity.fits", ".segmentation.fits"
#: Values of ``beam_source`` and ``noise_source``. A beam may also come from a named part of the header.
MEASURED, FROM_OPTION, FROM_NOISE_MAP = "measured", "option", "noise map"

PathText = Annotated[str, Meta(pattern=r"^[^\x00]*\Z")]
Finite = Annotated[float, Meta(gt=-1e300, lt=1e300)]
Positive = Annotated[float, Meta(gt=0, lt=1e300)]
AxisLength = Annotated[int, Meta(ge=1, le=2**53)]
#: The fields of a `PixelBeam`.
BeamValues = tuple[Positive, Positive, Finite]


class SearchMode(StrEnum):
    """What a search scores: every object in mosaics, the centre of each cutout, or each catalogue row."""

    SCAN = "scan"
    CUTOUTS = "cutouts"
    CATALOGUE = "catalogue"


class ImageMetadata(Struct, frozen=True, omit_defaults=True, gc=False):
    """An image that was searched: the beam and noise that were used, and the source of each.

    ``docs/outputs.md`` defines the fields. One that does not apply is None, and is not stored.
    """

    file: PathText
    shape: tuple[AxisLength, AxisLength]
    unit: str
    pixel_arcsec: float | None = None
    beam_pix: BeamValues | None = None
    beam_source: str | None = None
    rejected_beam_pix: BeamValues | None = None
    noise: Finite | None = None
    noise_source: str | None = None
    noise_map: PathText | None = None
    remarks: tuple[str, ...] = ()
    map: PathText | None = None
    segmentation_map: PathText | None = None
    fingerprint: str | None = None
    noise_map_fingerprint: str | None = None
    no_flux_reason: str | None = None

    def __post_init__(self) -> None:
        # Replacing a run deletes its maps, so the path must not lead out of their directory.
        for name, path, suffix in (
            ("map", self.map, MAP_SUFFIX),
            ("segmentation_map", self.segmentation_map, SEGMENTATION_SUFFIX),
        ):
            if path is not None and not (Path(path).parent == Path(MAP_DIRECTORY) and path.endswith(suffix)):
                raise ValueError(f"{name} must be {MAP_DIRECTORY}/NAME{suffix}, not {path!r}")

    @property
    def beam(self) -> PixelBeam | None:
        """The beam that was used, or None if the measure needed none."""
        return None if self.beam_pix is None else PixelBeam(*self.beam_pix)


class SkippedImage(Struct, frozen=True, gc=False):
    """An image that could not be used."""

    file: PathText
    reason: str

    @classmethod
    def from_failure(cls, file: str, failure: TaskFailure) -> Self:
        """Record a failure on one line, without repeating the file's name in the reason."""
        prefix, separator, cause = failure.reason.partition(": ")
        reason = cause if separator and file.endswith(prefix.lstrip("./")) else failure.reason
        return cls(file, " ".join(reason.split()))


class CatalogueMetadata(Struct, frozen=True, omit_defaults=True):
    """A catalogue whose rows were scored."""

    file: PathText
    rows: int
    rows_on_images: int
    ra_column: str | None
    dec_column: str | None
    name_column: str | None
    #: The frame that the positions were converted from. None in runs that predate it.
    frame: str | None = None


type ImageRecord = ImageMetadata | SkippedImage
