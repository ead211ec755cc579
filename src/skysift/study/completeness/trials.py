"""Inject sources, repeat the search, and apply the run's cut."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from math import prod
from operator import itemgetter

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.measures.base import MeasurementError
from skysift.runs.folder import Run
from skysift.search.pipeline import SearchResult, run_search
from skysift.search.records.metadata import ImageMetadata, SearchMode
from skysift.search.search_area import SearchArea
from skysift.search.settings import make_settings
from skysift.search.tables import apply_cut
from skysift.search.tasks import ImageTask, make_flux_scale, make_segmenter
from skysift.study.completeness.grid import Design
from skysift.study.completeness.injection import InjectedImage, InjectionField, OccupiedSky
from skysift.study.completeness.matching import Outcome, SourceMatches, match_sources

# A cut that is fitted to the run's scores hardly moves when this fraction of them is new.
_INJECTED_FRACTION = 0.01


def plant_and_search(
    run: Run,
    design: Design | None = None,
    *,
    workers: int | None = None,
    on_progress: Callable[[float, int], None] | None = None,
) -> Table:
    """Inject simulated sources into a run's mosaics, and repeat its search.

    Parameters
    ----------
    run
        A blind scan, or a catalogue's scores. In the second case every source is taken to be catalogued.
    design
        What to inject.
    workers
        Threads to use; by default one for each core.
    on_progress
        Called with the number of completed sources and the total.

    Returns
    -------
    astropy.table.Table
        One row for each source that fitted: ``kind``, ``size_beams``, ``surface_brightness``,
        ``x``, ``y``, ``size`` (pixels), the local ``noise``, ``peak_snr``, ``flux``, ``file``,
        ``size_arcsec``, the ``complexity``, ``measured_flux`` and ``measured_size`` that it got (NaN if it
        was not listed), ``recovered`` and ``outcome``.
    """
    if run.metadata.mode is SearchMode.CUTOUTS:
        raise SkysiftError(f"{run.path}: scored cutouts, so it has no mosaics to inject sources into")
    design = design or Design()
    rng = np.random.default_rng(design.seed)
    requested = design.to_table()[rng.permutation(design.source_count)]
    batches, done_count, area = [], 0, _read_search_area(run)
    for mosaic, rows in _partition_sources(run, area, design, rng):
        for attempted_count, injected in _run_trials(run, mosaic, area, requested[rows], rng, workers):
            batches += [injected] if len(injected) else []
            done_count += attempted_count
            if on_progress:
                on_progress(done_count, design.source_count)
    if not batches:
        raise SkysiftError(f"{run.path}: its mosaics have no free sky for sources of these sizes")
    trials = vstack(batches)
    trials["recovered"] = _apply_run_cut(run, trials)
    trials["outcome"] = np.select(
        [trials["recovered"].value, np.isfinite(trials["complexity"].value), trials["is_joined"].value],
        [Outcome.RECOVERED.value, Outcome.BELOW_CUT.value, Outcome.JOINED.value],
        Outcome.UNDETECTED.value,
    )
    trials.remove_columns(["snr", "flags", "is_joined"])
    return trials


def _read_search_area(run: Run) -> SearchArea | None:
    settings = run.parse_settings()
    area = SearchArea.from_files(settings.region, settings.exclude)
    if area is not None and area.digest != run.metadata.area_digest:
        files = " or ".join(filter(None, (settings.region, settings.exclude)))
        raise SkysiftError(f"{files}: has changed since the search; restore it, or search again")
    return area


def _partition_sources(
    run: Run, area: SearchArea | None, design: Design, rng: np.random.Generator
) -> Iterator[tuple[ImageMetadata, slice]]:
    """Choose mosaics, and divide the sources among them by the number of pixels that were searched."""
    mosaics, order = run.metadata.images, rng.permutation(len(run.metadata.images)).tolist()
    counts = ((index, _count_searched_pixels(run, mosaics[index], area)) for index in order)
    chosen = sorted(islice(filter(itemgetter(1), counts), design.mosaics))
    mosaics = [mosaics[index] for index, _ in chosen]
    cumulative = np.cumsum([0, *map(itemgetter(1), chosen)])
    edges = np.rint(cumulative / (cumulative[-1] or 1) * design.source_count).astype(int)
    for mosaic, start, stop in zip(mosaics, edges, edges[1:], strict=False):
        if stop > start:
            yield mosaic, slice(start, stop)


def _count_searched_pixels(run: Run, mosaic: ImageMetadata, area: SearchArea | None) -> float:
    if area is None:
        return prod(mosaic.shape)
    return (
        prod(mosaic.shape) * area.find_blocks(run.make_stamp_reader().open_image(mosaic.file)).blocks.mean()
    )


def _run_trials(
    run: Run,
    mosaic: ImageMetadata,
    area: SearchArea | None,
    requested: Table,
    rng: np.random.Generator,
    workers: int | None,
) -> Iterator[tuple[int, Table]]:
    """Inject into one mosaic in batches. Yield the number attempted, and the sources that fitted."""
    image = run.make_stamp_reader().open_image(mosaic.file)
    if image.read(slice(1), slice(1)).dtype == np.uint8:
        raise SkysiftError(f"{image.file}: is an 8-bit image, which has no flux scale for injected sources")
    options = {**run.settings, "noise_map": run.get_input(mosaic.file).noise, "workers": workers}
    # The run's own outlines lack the objects that it lists under another mosaic, and version 1 has none.
    before = run_search(SearchMode.SCAN, image, **options)
    field = replace(_make_field(run, image, before), area=area)
    while len(requested):
        count = field.get_batch_size(np.asarray(requested["size_beams"]))
        (injected, sources), requested = field.inject_sources(requested[:count], rng), requested[count:]
        if sources:
            if not (injected["noise"] > 0).all():
                raise SkysiftError(f"{mosaic.file}: its noise is clipped away, so brightness has no scale")
            mode, positions = SearchMode.SCAN, None
            if run.metadata.mode is SearchMode.CATALOGUE and image.sky is not None:
                positions = Table(image.sky.to_icrs(injected["x"], injected["y"]), names=("ra", "dec"))
                mode = SearchMode.CATALOGUE
                before = run_search(mode, image, catalog=positions, **options)
            after = run_search(mode, InjectedImage.from_image(image, sources), catalog=positions, **options)
            matches = match_sources(injected, sources, before, after, field.beam_pix)
            _add_measurements(injected, after.table, matches, image)
        yield count, injected


def _make_field(run: Run, image: Image, scan: SearchResult) -> InjectionField:
    task = ImageTask(image, make_settings(beam=run.settings["beam"]))
    try:
        segmenter = make_segmenter(task)
    except MeasurementError as error:
        raise SkysiftError(f"{image.file}: {error}") from None
    assert segmenter is not None
    beam, outlines = segmenter.model.beam.central_beam, scan.objects.outlines
    selected = outlines[np.isin(outlines["object_id"], scan.table["object_id"][scan.table["is_complex"]])]
    return InjectionField(
        image, beam, OccupiedSky(selected, beam.mean_fwhm_pix), make_flux_scale(task, segmenter)
    )


def _add_measurements(injected: Table, candidates: Table, matches: SourceMatches, image: Image) -> None:
    injected["file"] = image.file
    injected["size_arcsec"] = injected["size"] * (image.sky.pixel_arcsec if image.sky else np.nan)
    columns = {"complexity": "complexity", "snr": "snr", "measured_flux": "flux", "measured_size": "size"}
    for name, column in columns.items():
        injected[name] = np.append(candidates[column].value, np.nan)[matches.rows]
    injected["flags"] = np.append(candidates["flags"].value, 0)[matches.rows]
    injected["is_joined"] = matches.is_joined


def _apply_run_cut(run: Run, trials: Table) -> NDArray[np.bool_]:
    """Apply the run's cut to small batches of the injected sources, among the run's own candidates.

    A cut such as "the top 10%" depends on its sample, and the injected sources are far commoner
    than real ones, so cutting them all at once would measure another cut.
    """
    settings, is_selected = run.parse_settings(), np.zeros(len(trials), bool)
    listed = np.flatnonzero(np.isfinite(trials["complexity"]))
    batch_size = max(1, int(_INJECTED_FRACTION * len(run.table)))
    columns = [
        (np.asarray(run.table[name]), np.asarray(trials[name])) for name in ("complexity", "snr", "flags")
    ]
    for start in range(0, len(listed), batch_size):
        rows = listed[start : start + batch_size]
        complexity, snr, flags = (np.concatenate([new[rows], old]) for old, new in columns)
        is_selected[rows] = apply_cut(complexity, snr, flags, settings).is_complex[: len(rows)]
    return is_selected
