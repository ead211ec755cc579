"""``run.json``: the inputs, settings and library versions of a search."""

import dataclasses
import json
import platform
import sys
import zlib
from datetime import UTC, datetime
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Annotated

import msgspec

from skysift import __version__
from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.measures import MEASURES
from skysift.search.records.metadata import (
    CatalogueMetadata,
    Finite,
    ImageMetadata,
    PathText,
    SearchMode,
    SkippedImage,
)
lazy from skysift.measures.parameters import PARAMETERS
lazy from skysift.search.pipeline import SearchResult

FORMAT = "skysift run"
FORMAT_VERSION = 2
#: A run of ten million cutouts is smaller than this.
MAX_BYTES = 2**32


class RunMetadata(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of ``run.json``, whose keys ``docs/outputs.md`` defines."""

    format: str = FORMAT
    format_version: Annotated[int, msgspec.Meta(ge=1)]
    mode: SearchMode = msgspec.field(name="command")
    created: str
    directory: PathText = msgspec.field(name="folder")
    settings: dict[str, str | int | Finite | bool | None]
    parameters: dict[str, Finite] | msgspec.UnsetType = msgspec.UNSET
    area_digest: str | msgspec.UnsetType | None = msgspec.UNSET
    cut: str
    candidate_count: int = msgspec.field(name="candidates")
    selected_count: int = msgspec.field(name="selected")
    versions: dict[str, str]
    catalogue: CatalogueMetadata | None
    inputs: list[PathText]
    skipped: list[SkippedImage]
    images: Annotated[list[ImageMetadata], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if not parse_stored_path(self.directory).is_absolute():
            raise ValueError(f"folder must be an absolute path, not {self.directory!r}")
        if (measure := self.settings.get("measure")) not in MEASURES:
            raise ValueError(f"settings.measure must be {' or '.join(MEASURES)}, not {measure!r}")


def parse_stored_path(text: str) -> PurePath:
    """Parse an absolute path in the syntax of the system that wrote it, which may not be this one."""
    return PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)


def make_run_metadata(result: SearchResult, directory: Path, inputs: list[str]) -> RunMetadata:
    """Describe a finished search that is to be stored in ``directory``."""
    return RunMetadata(
        format_version=FORMAT_VERSION,
        mode=result.mode,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        directory=str(directory.absolute()),
        settings=result.settings.keywords,
        parameters=dataclasses.asdict(PARAMETERS),
        area_digest=result.area_digest,
        cut=result.table.meta["CUT"],
        candidate_count=len(result.table),
        selected_count=int(result.table["is_complex"].sum()),
        versions=_get_versions(),
        catalogue=result.catalogue,
        inputs=inputs,
        skipped=result.skipped,
        images=result.images,
    )


def _get_versions() -> dict[str, str]:
    """Return the versions of the libraries that this run loaded. The gzip scores depend on zlib's."""
    versions = {
        "skysift": __version__,
        "python": platform.python_version(),
        "zlib": zlib.ZLIB_RUNTIME_VERSION,
    }
    for name in ("numpy", "numba", "astropy", "scipy", "PIL", "distributed"):
        if version := getattr(sys.modules.get(name), "__version__", None):
            versions[name] = version
    return versions


def format_run_metadata(metadata: RunMetadata) -> str:
    """Return JSON with one line per image, which keeps a large run's file small and easy to search."""
    # msgspec's own JSON codec rejects the lone surrogates in a file name that is not UTF-8.
    entries = []
    for key, value in msgspec.to_builtins(metadata).items():
        if isinstance(value, list) and value:
            text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        else:
            text = json.dumps(value)
        entries.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def write_run_metadata(metadata: RunMetadata, path: Path) -> None:
    """Write ``run.json``."""
    with write_atomically(path) as temporary:
        temporary.write_text(format_run_metadata(metadata), encoding="utf-8")


def read_run_metadata(path: Path) -> RunMetadata:
    """Read and validate ``run.json``."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise SkysiftError(f"{path}: has {size:,} bytes, and the limit for a run's metadata is {MAX_BYTES:,}")
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SkysiftError(f"{path}: is damaged ({error})") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise SkysiftError(f"{path}: was not written by skysift")
    if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
        raise SkysiftError(f"{path}: has format version {version}, which needs a newer skysift")
    try:
        return msgspec.convert(fields, RunMetadata)
    except (ValueError, msgspec.ValidationError) as error:
        raise SkysiftError(f"{path}: is damaged ({error})") from None
