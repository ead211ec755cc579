"""The validated settings that determine how images are measured and cut."""

import os
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

from skysift.coordinates.beam import Beam, parse_beam
from skysift.errors import SkysiftError
from skysift.io.files import to_absolute_path
from skysift.measures import DEFAULT_MEASURE, MEASURES, make_measure
from skysift.measures.base import Measure, TileMeasure
from skysift.measures.selection.cuts import Cut, parse_cut
from skysift.search.tiling import BLOCK_PIX

#: Keywords of `make_settings` with JSON values. Their names depend on the measure.
SettingKeywords = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """Validated settings. ``keywords`` holds them as JSON values that `make_settings` accepts again."""

    measure: Measure
    beam: Beam | None
    cut: Cut | None
    hdu: Any
    plane: Any
    tile_size: int | None
    keywords: SettingKeywords
    #: Absolute paths of the files that restrict the search.
    region: str | None = None
    exclude: str | None = None

    @cached_property
    def tile_measure(self) -> TileMeasure | None:
        """The measure, if it scores the pixels itself instead of taking the segmentation's scores."""
        return self.measure if isinstance(self.measure, TileMeasure) else None

    @property
    def cache_key(self) -> str:
        """The settings that affect an image's rows. The cut is applied later, so checkpoints survive it."""
        return repr((self.measure, self.beam, self.hdu, self.plane))


def make_settings(
    *,
    measure: str = DEFAULT_MEASURE,
    beam: Any = None,
    cut: str | None = None,
    hdu: Any = None,
    plane: Any = None,
    tile_size: int | None = None,
    region: str | os.PathLike[str] | None = None,
    exclude: str | os.PathLike[str] | None = None,
    **measure_settings: Any,
) -> Settings:
    """Validate the keywords that `scan` and `score` share. A measure's setting of None keeps its default."""
    overrides = {name: value for name, value in measure_settings.items() if value is not None}
    if tile_size is not None and tile_size < BLOCK_PIX:
        raise SkysiftError(f"`tile_size` must be at least {BLOCK_PIX} pixels, not {tile_size}")
    try:
        if unknown := set(overrides) - _get_setting_names(measure):
            names = " or ".join(f"`{name}`" for name in sorted(unknown))
            if (other_measure := find_measure_for_settings(unknown)) is None:
                raise ValueError(f"there is no option called {names}")
            raise ValueError(
                f"the {measure} measure has no setting {names}: "
                f"choose the {other_measure} measure, or omit it"
            )
        parsed_measure: Any = make_measure(measure, **overrides)
        parsed_cut = None if cut is None else parse_cut(cut)
        if parsed_cut:
            parsed_cut.check_unit(parsed_measure)
    except ValueError as error:
        raise SkysiftError(str(error)) from None
    parsed_beam = None if beam is None else parse_beam(beam)
    keywords = {
        "measure": measure,
        **asdict(parsed_measure),
        "beam": None if parsed_beam is None else str(parsed_beam),
        "cut": cut,
        "hdu": hdu,
        "plane": ",".join(map(str, plane)) if isinstance(plane, list | tuple) else plane,
    }
    keywords = {name: value.item() if hasattr(value, "item") else value for name, value in keywords.items()}
    area_files = {}
    for name, file in {"region": region, "exclude": exclude}.items():
        if isinstance(file, str | os.PathLike):
            area_files[name] = str(to_absolute_path(file))
        elif file is not None:
            raise SkysiftError(
                f"`{name}` must be the path of a region or MOC file, not {type(file).__name__}"
            )
    return Settings(
        parsed_measure, parsed_beam, parsed_cut, hdu, plane, tile_size, keywords | area_files, **area_files
    )


def find_measure_for_settings(setting_names: set[str]) -> str | None:
    """Return the name of the first measure that has all of ``setting_names``."""
    return next((name for name in MEASURES if setting_names <= _get_setting_names(name)), None)


def _get_setting_names(measure_name: str) -> set[str]:
    measure: Any = make_measure(measure_name)
    return {setting.name for setting in fields(measure)}
