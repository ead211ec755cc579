"""What is needed to return from a table's rows to their pixels."""

import json
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Self
from urllib.parse import unquote

from astropy.table import Table

from skysift.errors import SkysiftError
from skysift.measures.base import ScoreMap
from skysift.search.inputs import ImageInput
from skysift.search.records.metadata import ImageMetadata, SearchMode, SkippedImage
from skysift.search.records.objects import ObjectTables
from skysift.search.records.results import ImageResult
from skysift.search.records.schema import ENCODED_COLUMNS_KEY
from skysift.search.settings import Settings, make_settings


@dataclass(frozen=True, eq=False)
class Provenance:
    """The settings and inputs of a search.

    Attributes
    ----------
    get_input
        Returns the input for a value of the ``file`` column. Opening it verifies it against its record.
    images, skipped
        The search's records by ``file``. Both are empty for a table that was read without its run.
    objects
        The outlines of the table's objects, if they are known.
    read_map
        Returns the stored score map at an image record's ``map``, or None if there is none.
    measurements
        A cache of the images that were measured again to draw their rows.
    """

    settings: Settings
    mode: SearchMode
    get_input: Callable[[str], ImageInput]
    images: Mapping[str, ImageMetadata] = field(default_factory=dict)
    skipped: Mapping[str, SkippedImage] = field(default_factory=dict)
    objects: ObjectTables | None = None
    read_map: Callable[[str], ScoreMap | None] = lambda path: None
    measurements: dict[Hashable, ImageResult] = field(default_factory=dict, repr=False)


class CandidateTable(Table):
    """A table that references its search's inputs, which are freed with its last slice or copy.

    The reference cannot be in ``meta``, which Astropy copies and writes to files.
    """

    provenance: Provenance | None = None

    def __getitem__(self, item: Any) -> Any:
        return self._share_provenance(super().__getitem__(item))

    def copy(self, copy_data: bool = True) -> Self:
        return self._share_provenance(super().copy(copy_data))

    def _share_provenance[Derived](self, derived: Derived) -> Derived:
        if isinstance(derived, CandidateTable):
            derived.provenance = self.provenance
        return derived


def get_provenance(table: Table) -> Provenance:
    """Return the provenance of a table from `scan` or `score`, or of one read from ``candidates.fits``."""
    if isinstance(table, CandidateTable) and table.provenance is not None:
        return table.provenance
    if not {"SETTINGS", "MODE"} <= table.meta.keys():
        raise SkysiftError("this table did not come from skysift, or has lost its metadata")
    is_encoded = "file" in json.loads(table.meta.get(ENCODED_COLUMNS_KEY, "[]"))
    return _make_file_provenance(table.meta["SETTINGS"], table.meta["MODE"], is_encoded)


@lru_cache(1)  # Successive plots from one file share its `measurements`.
def _make_file_provenance(settings_json: str, mode: str, is_encoded: bool) -> Provenance:
    settings = make_settings(**json.loads(settings_json))
    return Provenance(settings, SearchMode(mode), partial(get_file_input, is_encoded=is_encoded))


def get_file_input(file: str, *, is_encoded: bool = False) -> ImageInput:
    """Return the input at the path ``file``, which is percent-encoded if ``is_encoded``."""
    path = unquote(file, errors="surrogateescape") if is_encoded else file
    if not os.path.isabs(path):  # noqa: PTH117
        raise SkysiftError(
            f"{file}: was only in memory, so it needs the table that the search returned, or a slice of it"
        )
    return ImageInput(path, path)
