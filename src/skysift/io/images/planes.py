"""Selection of the two image axes of an array, and of one index along each other axis."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from skysift.coordinates.fits_header import LazyHeader
from skysift.coordinates.wcs_header import Axes, find_sky_axes, get_axis_type
from skysift.errors import SkysiftError
from skysift.io import limits

#: One index, or one for each axis with several planes, as a sequence or as text such as "3,0".
type PlaneChoice = int | str | Sequence[int] | None
#: Obit's wide-band images, such as MeerKAT's: the intensity, then its spectral terms and the sub-bands.
_FITTED_SPECTRUM_TYPES = ("SPECLNMF", "SPECLOGF")
_STOKES_I = 1


@dataclass(frozen=True)
class Plane:
    """One image in an array of any number of axes, all in FITS order (the reverse of NumPy's).

    Attributes
    ----------
    lengths
        The length of every axis.
    axes
        The axes that are x and y.
    position
        The index along every axis; 0 along x and y.
    on_sky
        Whether x and y are celestial.
    stokes_axis
        The polarisation axis, if there is one.
    """

    lengths: tuple[int, ...]
    axes: Axes
    position: tuple[int, ...]
    on_sky: bool
    stokes_axis: int | None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.lengths[self.axes[1]], self.lengths[self.axes[0]]

    @property
    def channel(self) -> int:
        """The index along the spectral axis."""
        return max((index for axis, index in enumerate(self.position) if axis != self.stokes_axis), default=0)

    @property
    def polarisation(self) -> int:
        """The index along the polarisation axis."""
        return 0 if self.stokes_axis is None else self.position[self.stokes_axis]

    def get_array_index(self, rows: slice, columns: slice) -> tuple[int | slice, ...]:
        """Return the NumPy index of a region of this plane in the whole array."""
        region = {self.axes[0]: columns, self.axes[1]: rows}
        return tuple(region.get(axis, index) for axis, index in enumerate(self.position))[::-1]


def choose_plane(header: LazyHeader, lengths: tuple[int, ...], choice: PlaneChoice) -> Plane:
    """Select the image in an array. Only total intensity is selected by default; others need ``choice``."""
    if len(lengths) < 2 or 0 in lengths:
        raise SkysiftError(f"data of shape {lengths[::-1]} are not an image")
    sky_axes = find_sky_axes(header, len(lengths))
    long_axes = [axis for axis, length in enumerate(lengths) if length > 1]
    axes = sky_axes or ((long_axes[0], long_axes[1]) if len(long_axes) > 1 else (0, 1))
    limits.check_limit(max(lengths[axes[0]], lengths[axes[1]]), limits.IMAGE_SIDE, "pixels on a side")
    cube_axes = [axis for axis in long_axes if axis not in axes]
    stokes_axis = next((axis for axis in cube_axes if get_axis_type(header, axis) == "STOKES"), None)
    indices = {}
    if cube_axes:
        indices = _resolve_plane_indices(header, lengths, cube_axes, stokes_axis, _parse_indices(choice))
    position = tuple(indices.get(axis, 0) for axis in range(len(lengths)))
    return Plane(lengths, axes, position, sky_axes is not None, stokes_axis)


def describe_plane(header: LazyHeader, plane: Plane) -> Iterator[str]:
    """Describe the selected index along each axis that has several planes."""
    for axis, (length, index) in enumerate(zip(plane.lengths, plane.position, strict=True)):
        if length > 1 and axis not in plane.axes:
            axis_type = get_axis_type(header, axis)
            is_stokes_i = axis_type == "STOKES" and get_axis_value(header, axis, index, 1) == _STOKES_I
            is_intensity = axis_type in _FITTED_SPECTRUM_TYPES and index == 0
            suffix = " (Stokes I)" if is_stokes_i else " (the wide-band intensity)" if is_intensity else ""
            yield f"plane {index} of {length} along {axis_type or 'the cube'}{suffix}"


def get_axis_value(header: LazyHeader, axis: int, index: int, default_reference: float = math.nan) -> float:
    """Return the world coordinate at ``index`` of a linear axis. ``default_reference`` replaces CRVAL."""
    n = axis + 1
    step = header.get_float(
        f"CD{n}_{n}", header.get_float(f"CDELT{n}", 1) * header.get_float(f"PC{n}_{n}", 1)
    )
    offset = index + 1 - header.get_float(f"CRPIX{n}", 1)
    return header.get_float(f"CRVAL{n}", default_reference) + offset * step


def _resolve_plane_indices(
    header: LazyHeader,
    lengths: tuple[int, ...],
    cube_axes: list[int],
    stokes_axis: int | None,
    requested: list[int],
) -> dict[int, int]:
    defaults = {}
    if stokes_axis is not None and len(requested) < len(cube_axes):
        # FITS defines 12 polarisation codes.
        codes = [
            get_axis_value(header, stokes_axis, index, 1) for index in range(min(lengths[stokes_axis], 12))
        ]
        if _STOKES_I in codes:
            defaults[stokes_axis] = codes.index(_STOKES_I)
    if not requested:
        defaults |= {axis: 0 for axis in cube_axes if get_axis_type(header, axis) in _FITTED_SPECTRUM_TYPES}
    axes = [axis for axis in cube_axes if axis not in defaults]
    is_in_range = all(0 <= index < lengths[axis] for axis, index in zip(axes, requested, strict=False))
    if len(requested) != len(axes) or not is_in_range:
        planes = " and ".join(
            f"{lengths[axis]} planes along {get_axis_type(header, axis) or f'axis {axis + 1}'}"
            for axis in axes
        )
        index_format = "N" if len(axes) == 1 else f'"{",".join("N" * len(axes))}"'
        raise SkysiftError(f"this cube has {planes}: choose one with `plane={index_format}`, counting from 0")
    return defaults | dict(zip(axes, requested, strict=True))


def _parse_indices(choice: PlaneChoice) -> list[int]:
    try:
        if isinstance(choice, str):
            return [int(part) for part in choice.split(",")]
        parts: Any = [] if choice is None else choice if isinstance(choice, Sequence) else [choice]
        return [operator.index(part) for part in parts]
    except TypeError, ValueError:
        raise SkysiftError(f"the plane {choice!r} is not a whole number, or several with commas") from None
