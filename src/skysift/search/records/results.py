"""The result of measuring images, and the interface through which a run checkpoints it."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from skysift.io.images.reader import Image
from skysift.measures.base import ScoreMap, TileArrays
from skysift.search.records.footprint import Footprint
from skysift.search.records.metadata import ImageMetadata, ImageRecord, SkippedImage
from skysift.search.records.objects import ObjectTables
from skysift.search.records.rows import Rows


@dataclass
class ImageResult:
    """The rows and the one record of a mosaic, or of a batch of cutouts with a row and a record for each."""

    rows: Rows
    records: list[ImageRecord]
    objects: ObjectTables = field(default_factory=ObjectTables, repr=False)
    map: ScoreMap | None = field(default=None, repr=False)
    footprint: Footprint = field(default_factory=Footprint, repr=False)

    def to_arrays(self) -> TileArrays:
        """Serialise everything but the map and the footprint."""
        # msgspec's encoder rejects the lone surrogates in a file name that is not UTF-8.
        text = json.dumps(msgspec.to_builtins(self.records))
        is_skipped = np.array([isinstance(record, SkippedImage) for record in self.records])
        return {
            "rows": self.rows,
            "records": np.frombuffer(text.encode(), np.uint8),
            "is_skipped": is_skipped,
            **self.objects.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: TileArrays) -> Self:
        """Invert `to_arrays`."""
        stored = zip(json.loads(arrays["records"].tobytes()), arrays["is_skipped"], strict=True)
        records: list[ImageRecord] = [
            msgspec.convert(fields, SkippedImage) if is_skipped else msgspec.convert(fields, ImageMetadata)
            for fields, is_skipped in stored
        ]
        return cls(
            arrays["rows"],
            records,
            ObjectTables(*(arrays[table.name] for table in dataclasses.fields(ObjectTables))),
        )


def compute_cache_key(*parts: object) -> str:
    """Return a key that changes whenever the ``repr`` of one of ``parts`` does."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


class CheckpointStore:
    """Receives work as it is finished. This base class stores nothing; a run's subclass writes it to disk."""

    def load(self, key: str) -> TileArrays | None:
        """Return the arrays saved under ``key``, or None."""
        return None

    def save(self, key: str, arrays: TileArrays) -> None:
        """Store finished work under ``key``."""

    def discard(self, key: str) -> None:
        """Delete a checkpoint that a later one supersedes."""

    def has_map(self, path: str) -> bool:
        """Return whether a map was saved at ``path``, which is relative to the store."""
        return False

    def save_map(self, path: str, score_map: ScoreMap, image: Image, unit: str) -> None:
        """Store an image's map at ``path``. The search then releases the map."""

    def report_progress(self, done: float, total: int) -> None:
        """Receive the number of finished images, with a fraction for the one in progress."""
