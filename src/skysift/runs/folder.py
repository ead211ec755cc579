"""A finished run, as the other commands read it."""

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from astropy.io import fits
from astropy.table import Table

from skysift.coordinates.wcs import CelestialWcs
from skysift.errors import SkysiftError
from skysift.measures.base import ScoreMap
from skysift.objects.grouping import RowGroups, group_rows
from skysift.runs.candidates import read_candidates
from skysift.runs.maps import read_map
from skysift.runs.metadata import RunMetadata, format_run_metadata, parse_stored_path, read_run_metadata
from skysift.runs.object_file import read_objects
from skysift.search.inputs import ImageInput
from skysift.search.provenance import CandidateTable, Provenance
from skysift.search.records.metadata import MAP_DIRECTORY, MAP_SUFFIX, SEGMENTATION_SUFFIX, ImageMetadata
from skysift.search.records.objects import ObjectTables
from skysift.search.settings import SettingKeywords, Settings, make_settings
lazy from skysift.visualization.stamp_reader import StampReader

CANDIDATES_FILE, GALLERY_FILE, METADATA_FILE, LABELS_FILE = (
    "candidates.fits",
    "review.html",
    "run.json",
    "labels.csv",
)
OBJECTS_FILE, MATCH_DIRECTORY = "objects.fits", "matches"
#: Holds the checkpoints, and the new run until it is complete.
WORK_DIRECTORY = ".skysift-work"
CHECKPOINT_DIRECTORY = f"{WORK_DIRECTORY}/done"


class Run:
    """A run directory.

    Attributes
    ----------
    path
        The directory.
    table
        The candidates, best first.
    metadata
        The contents of ``run.json``, as typed records.
    objects
        The tables of ``objects.fits``. None for a run of format version 1.
    """

    def __init__(
        self, path: Path, metadata: RunMetadata, table: Table, objects: ObjectTables | None = None
    ) -> None:
        self.path, self.metadata, self.objects = path, metadata, objects
        self.table = CandidateTable(table, copy=False)
        with suppress(SkysiftError):  # Invalid settings are reported only where they are needed.
            self.table.provenance = self.provenance

    @cached_property
    def record(self) -> dict[str, Any]:
        """The contents of ``run.json``, as `json.load` gives them."""
        return json.loads(format_run_metadata(self.metadata))

    @property
    def settings(self) -> SettingKeywords:
        """Keywords with which `skysift.scan` or `skysift.score` measures and cuts as this run did."""
        return {
            name: str(self.locate(str(value))) if name in ("region", "exclude") else value
            for name, value in self.metadata.settings.items()
        }

    @cached_property
    def provenance(self) -> Provenance:
        """The run's settings and inputs, from which its candidates' pixels can be read."""
        skipped = {image.file: image for image in self.metadata.skipped}
        return Provenance(
            self.parse_settings(),
            self.metadata.mode,
            self.get_input,
            self._images,
            skipped,
            self.objects,
            self._read_map,
        )

    def parse_settings(self) -> Settings:
        """Return the run's measure, beam and cut, validated."""
        try:
            return make_settings(**self.settings)
        except (SkysiftError, TypeError, AttributeError) as error:
            raise SkysiftError(f"{self.path / METADATA_FILE}: its settings are not valid ({error})") from None

    def locate(self, file: str) -> Path:
        """Return an input's current path. One that moved along with the run is found relative to it."""
        stored_path, stored_directory = parse_stored_path(file), parse_stored_path(self.metadata.directory)
        paths = [Path(file)]
        with suppress(ValueError):  # There is no relative path from one Windows drive to another.
            stored_directory = type(stored_directory)(stored_directory.parser.normpath(stored_directory))
            relative_parts = stored_path.relative_to(stored_directory, walk_up=True).parts
            moved_path = Path(os.path.normpath(self.path.absolute().joinpath(*relative_parts)))
            paths.insert(0 if stored_path.is_relative_to(stored_directory) else 1, moved_path)
        return next((path for path in paths if path.exists()), Path(file))

    def get_input(self, file: str) -> ImageInput:
        """Return an image of this run, with its noise map. Opening it verifies it against its record."""
        image = self._images.get(file)
        noise_path = self.locate(image.noise_map) if image and image.noise_map else None
        return ImageInput(file, self.locate(file), noise_path, image)

    def list_input_files(self) -> list[Path]:
        """Return every file that the search read or tried to: images, noise maps, catalogue and regions."""
        files = [image.file for image in self.metadata.skipped]
        files += [file for image in self._images.values() for file in (image.file, image.noise_map) if file]
        files += [self.metadata.catalogue.file] if self.metadata.catalogue else []
        files += [str(self.settings[name]) for name in ("region", "exclude") if name in self.settings]
        return [self.locate(file) for file in files]

    def make_stamp_reader(self) -> StampReader:
        """Return a reader of the pixels and score maps round this run's candidates."""
        return StampReader(self.provenance)

    def read_wcs(self, file: str) -> CelestialWcs | None:
        """Return an image's WCS. Its segmentation map has a copy, so a mosaic itself need not be present."""
        image = self._images[file]
        if image.pixel_arcsec is None:
            return None
        if image.segmentation_map:
            with suppress(OSError, IndexError, SkysiftError):
                return CelestialWcs.from_header(fits.getheader(self.path / image.segmentation_map, 1))
        return self.get_input(file).open(self.provenance.settings).image.sky

    @cached_property
    def row_groups(self) -> RowGroups:
        """The rows of `table` that share each object."""
        return group_rows(self.table)

    def _read_map(self, map_path: str) -> ScoreMap | None:
        return read_map(self.path / map_path)

    @cached_property
    def _images(self) -> dict[str, ImageMetadata]:
        return {image.file: image for image in self.metadata.images}


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run, given its directory or one of the files in it."""
    directory = Path(path)
    if directory.is_file() and directory.name in (CANDIDATES_FILE, GALLERY_FILE, METADATA_FILE, OBJECTS_FILE):
        directory = directory.parent
    if not (directory / METADATA_FILE).is_file():
        if (directory / WORK_DIRECTORY).is_dir():
            raise SkysiftError(f"{directory}: the run is not finished; repeat the command that started it")
        cause = (
            f"is not a run directory: it has no {METADATA_FILE}"
            if directory.exists()
            else "no such run directory"
        )
        raise SkysiftError(f"{directory}: {cause}")
    metadata, table = (
        read_run_metadata(directory / METADATA_FILE),
        read_candidates(directory / CANDIDATES_FILE),
    )
    objects = read_objects(directory / OBJECTS_FILE) if metadata.format_version > 1 else None
    return Run(directory, metadata, table, objects)


def is_run_output(path: Path) -> bool:
    """Return whether ``path`` is part of a run. A directory or glob of images may include such files."""
    if path.name.endswith((MAP_SUFFIX, SEGMENTATION_SUFFIX)) or path.parent.name == MATCH_DIRECTORY:
        return _is_run(path.parent.parent)
    return path.name in (
        CANDIDATES_FILE,
        GALLERY_FILE,
        METADATA_FILE,
        OBJECTS_FILE,
        LABELS_FILE,
        MAP_DIRECTORY,
        MATCH_DIRECTORY,
    ) and _is_run(path.parent)


def _is_run(directory: Path) -> bool:
    return (directory / METADATA_FILE).exists() or (directory / WORK_DIRECTORY).exists()
