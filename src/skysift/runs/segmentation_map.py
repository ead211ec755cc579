"""``maps/NAME.segmentation.fits``: the ``object_id`` of each pixel of a mosaic, as a tile-compressed image.

PLIO_1 (FITS standard 4.0, section 10.4.3) is a run-length code, so the outlines' runs translate directly to
it. Astropy's writer needs the whole image as an array: 830 MB for 14,400² pixels.
"""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from numpy.typing import NDArray

from skysift.coordinates.wcs import CelestialWcs
from skysift.io.atomic import write_atomically
from skysift.measures.resampling import Records
from skysift.search.records.objects import ObjectTables

type Integers = NDArray[np.int64]

#: The greatest pixel value that PLIO_1 allows.
MAX_OBJECT_ID = 2**24 - 1
#: An instruction is one 16-bit word: an opcode, then a 12-bit operand.
_OPERAND_BITS, _MAX_OPERAND = 12, 4095
_WRITE_ZEROS, _SET_VALUE, _WRITE_VALUES = (opcode << _OPERAND_BITS for opcode in (0, 1, 4))
#: A row's header. Words 3 and 4 are the low 15 bits and the high bits of the row's length in words.
_ROW_HEADER = (0, 7, -100, 0, 0, 0, 0)
_BLOCK_BYTES = 2880


def group_outlines_by_file(table: Table, objects: ObjectTables) -> dict[str, Records]:
    """Return the outlines of the objects on each image that has any."""
    row_by_id = np.zeros(objects.count + 1, np.intp)
    row_by_id[table["object_id"].value] = np.arange(len(table))
    files: dict[str, int] = {}
    file_indices = [
        files.setdefault(file, len(files)) for file in table["file"].value[row_by_id[1:]].tolist()
    ]
    run_files = np.array(file_indices, np.intp)[objects.outlines["object_id"] - 1]
    ends = np.bincount(run_files, minlength=len(files)).cumsum()
    groups = np.split(objects.outlines[run_files.argsort(kind="stable")], ends)
    return dict(zip(files, groups, strict=False))


def write_segmentation_map(
    outlines: Records, shape: tuple[int, int], sky: CelestialWcs | None, path: Path
) -> None:
    """Write an image of this ``shape`` that holds the ``object_id`` of each run of ``outlines``, else 0."""
    words, row_lengths = _encode_rows(outlines, shape)
    descriptors = np.column_stack([row_lengths, words.itemsize * (row_lengths.cumsum() - row_lengths)])
    header = fits.Header(
        {
            "XTENSION": "BINTABLE",
            "BITPIX": 8,
            "NAXIS": 2,
            "NAXIS1": 8,
            "NAXIS2": shape[0],
            "PCOUNT": words.nbytes,
            "GCOUNT": 1,
            "TFIELDS": 1,
            "TTYPE1": "COMPRESSED_DATA",
            "TFORM1": f"1PI({row_lengths.max()})",
            "ZIMAGE": True,
            "ZTENSION": "IMAGE",
            "ZBITPIX": 32,
            "ZNAXIS": 2,
            "ZNAXIS1": shape[1],
            "ZNAXIS2": shape[0],
            "ZPCOUNT": 0,
            "ZGCOUNT": 1,
            "ZTILE1": shape[1],
            "ZTILE2": 1,
            "ZCMPTYPE": "PLIO_1",
            "EXTNAME": "SEGMENTATION",
            "CREATOR": "skysift",
        }
    )
    if sky is not None:
        header.extend(sky.to_header(0, 0, 1), unique=True)
    data = descriptors.astype(">i4").tobytes() + words.tobytes()
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode("ascii"))
        file.write(data + bytes(-len(data) % _BLOCK_BYTES))


def _encode_rows(outlines: Records, shape: tuple[int, int]) -> tuple[NDArray[np.int16], Integers]:
    """Return the PLIO_1 words of all rows, and how many each row has. Trailing zeros need no instruction."""
    height, width = shape
    ids, starts, stops = _sort_runs(outlines, shape)
    rows = starts // width
    zero_runs, zero_counts = _split_counts(starts - np.maximum(np.append(0, stops[:-1]), rows * width))
    value_runs, value_counts = _split_counts(stops - starts)
    run_indices = np.concatenate([zero_runs, np.arange(len(ids)).repeat(2), value_runs])
    set_value = np.column_stack([_SET_VALUE | (ids & _MAX_OPERAND), ids >> _OPERAND_BITS])
    words = np.concatenate(
        [_WRITE_ZEROS | zero_counts, set_value.ravel(), _WRITE_VALUES | value_counts], dtype=np.int16
    )[run_indices.argsort(kind="stable")]
    word_counts = np.bincount(rows[run_indices], minlength=height)
    row_lengths = word_counts + len(_ROW_HEADER)
    headers = np.tile(_ROW_HEADER, (height, 1))
    headers[:, 4], headers[:, 3] = np.divmod(row_lengths, 2**15)
    header_indices = (word_counts.cumsum() - word_counts).repeat(len(_ROW_HEADER))
    return np.insert(words, header_indices, headers.ravel()).astype(">i2"), row_lengths


def _sort_runs(outlines: Records, shape: tuple[int, int]) -> tuple[Integers, Integers, Integers]:
    """Return the ``object_id``, start and stop of disjoint runs in the flattened image, in order."""
    height, width = shape
    outlines = outlines[(outlines["y"] >= 0) & (outlines["y"] < height)]
    offsets = outlines["y"].astype(np.int64) * width
    starts = offsets + outlines["x_min"].clip(0, width)
    order = starts.argsort(kind="stable")
    stops = np.maximum.accumulate((offsets + (outlines["x_max"] + 1).clip(0, width))[order])
    starts = np.maximum(starts[order], np.append(0, stops[:-1]))
    has_pixels = starts < stops
    return outlines["object_id"][order][has_pixels], starts[has_pixels], stops[has_pixels]


def _split_counts(counts: Integers) -> tuple[Integers, Integers]:
    """Split ``counts`` into operands of at most `_MAX_OPERAND`. Return each one's index, and its value."""
    part_counts = -(-counts // _MAX_OPERAND)
    indices = np.arange(len(counts)).repeat(part_counts)
    part_numbers = np.arange(len(indices)) - (part_counts.cumsum() - part_counts)[indices]
    return indices, np.minimum(counts[indices] - part_numbers * _MAX_OPERAND, _MAX_OPERAND)
