"""A Zooniverse subject set: a directory of JPEG images with a manifest."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from astropy.table import Row, Table
from PIL import Image, ImageDraw

from skysift.io.csv_escaping import escape_formula, unescape_formula
from skysift.runs.exports.output_paths import make_file_names, stage_directory
from skysift.runs.exports.stamps import ProgressCallback, iter_stamps
from skysift.runs.folder import Run
from skysift.runs.label_matching import MATCH_KEY_FORMATS, format_match_keys
from skysift.visualization.overlays import OverlaySet
from skysift.visualization.stamp_reader import Stamp
from skysift.visualization.thumbnails import render_overlay_thumbnail, render_thumbnail

MANIFEST = "manifest.csv"
#: Even uncompressed, an image of this side is under Zooniverse's 1,000 KB.
IMAGE_SIDE = 512
#: With this many more panels, a JPEG of pure noise is still under that limit.
MAX_OVERLAY_PANELS = 2
# Volunteers do not see a column whose heading starts with #.
_HIDDEN_COLUMNS = (*(column for column in MATCH_KEY_FORMATS if column != "name"), "rank", "complexity")
# The uploader looks for a file wherever a cell ends like one, so such text gets a _ at its end.
_FILE_NAME_PATTERN = re.compile(r"\.[A-Za-z]\w{1,3}_*$")


def write_subjects(
    run: Run,
    table: Table,
    directory: Path,
    *,
    width_pix: int | None = None,
    overlay: Any = None,
    overwrite: bool = False,
    on_progress: ProgressCallback | None = None,
) -> None:
    """Write one image for each row of ``table``, and the manifest. Neither reveals a score or a rank.

    ``overlay`` is as for `skysift.plot`. The first two images that cover a row each add a panel on the right.
    """
    if overlay is not None and not isinstance(overlay, OverlaySet):
        overlay = OverlaySet(overlay)
        overlay.check_coverage(table)
    names = make_file_names(table["name"].tolist(), ".jpg")
    with stage_directory(directory, MANIFEST, names, run, overwrite) as staging_directory:
        for index, _, stamp in iter_stamps(run, table, width_pix, on_progress, frame_object=True):
            image = _render_subject(stamp, overlay) if stamp else _render_placeholder()
            image.save(staging_directory / names[index], quality=92, subsampling=0)
        with (staging_directory / MANIFEST).open("w", newline="", encoding="utf-8", errors="replace") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "name", *(f"#{column}" for column in _HIDDEN_COLUMNS)])
            writer.writerows(
                [name, *_format_manifest_row(row)] for name, row in zip(names, table, strict=True)
            )


def parse_subject_keys(subject: Mapping[str, Any]) -> dict[str, str]:
    """Return the match keys in a subject's data from a classification export."""
    cells = {
        key.lstrip("#!/\ufeff").strip().lower(): str(value)
        for key, value in subject.items()
        if value is not None
    }
    for column in cells.keys() & {"name", "file"}:
        text = unescape_formula(cells[column])
        cells[column] = text.removesuffix("_") if _FILE_NAME_PATTERN.search(text) else text
    return cells


def _format_manifest_row(row: Row) -> list[str]:
    cells = format_match_keys(row) | {"rank": str(row["rank"]), "complexity": f"{row['complexity']:.6g}"}
    # Hidden columns are still public, and the directories of a user's machine should not be.
    cells["file"] = Path(cells["file"]).name
    for column in ("name", "file"):
        cells[column] = escape_formula(cells[column] + "_" * bool(_FILE_NAME_PATTERN.search(cells[column])))
    return [cells[column] for column in ("name", *_HIDDEN_COLUMNS)]


def _render_subject(stamp: Stamp, overlays: OverlaySet | None) -> Image.Image:
    covering = overlays.find_covering(stamp)[:MAX_OVERLAY_PANELS] if overlays else []
    image = Image.new("RGB", (IMAGE_SIDE * (1 + len(covering)), IMAGE_SIDE))
    image.paste(render_thumbnail(stamp, size=IMAGE_SIDE))
    for index, overlay in enumerate(covering, 1):
        panel = render_overlay_thumbnail(stamp, overlay.reproject_onto(stamp).pixels, size=IMAGE_SIDE)
        image.paste(panel, (index * IMAGE_SIDE, 0))
    return image


def _render_placeholder() -> Image.Image:
    image = Image.new("RGB", (IMAGE_SIDE, IMAGE_SIDE))
    centre = IMAGE_SIDE / 2
    ImageDraw.Draw(image).text((centre, centre), "No image covers this position", anchor="mm", font_size=24)
    return image
