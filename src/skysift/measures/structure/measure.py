"""The five stages in order: image model, detection, segmentation, association, and score."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from skysift.measures.base import Detections, MeasurementError, Reader, ScoreMap, Selection, Targets, Tile
from skysift.measures.estimation.model import ImageModel
from skysift.measures.parameters import PARAMETERS, StructureParameters
from skysift.measures.resampling import Floats, Indices, Mask
from skysift.measures.structure.beam_scale import TileDetection, detect_in_tile
from skysift.measures.structure.multiscale import Mapper
from skysift.measures.structure.objects.records import ObjectImage
from skysift.measures.structure.objects.targets import assign_targets, find_candidate_objects
from skysift.measures.structure.objects.tracer import ObjectTracer
from skysift.measures.structure.sampling import Sampling
from skysift.measures.structure.scene import build_scene, join_tiles

#: The widest beam, in pixels. A tile's margin, and so its memory, grows with the beam.
MAX_BEAM_PIX = 64


@dataclass(frozen=True)
class StructureMeasure:
    """The bits needed for what is neither noise nor a lone point source. It has no settings."""

    name: ClassVar[str] = "structure"
    unit: ClassVar[str] = "bit"

    def select_candidates(self, complexity: Floats, snr: Floats) -> Selection:
        description = f"{PARAMETERS.cut_bits:g} bits or more, which noise and lone points seldom reach"
        return Selection(complexity >= PARAMETERS.cut_bits, description)

    def estimate_noise_limit(self, complexity: Floats) -> float:
        return PARAMETERS.cut_bits


class Segmentation[Description](NamedTuple):
    """The scores of an image, and the objects that they belong to.

    Attributes
    ----------
    object_indices
        For each detection, the index of its object in ``descriptions``, or -1.
    is_artefact
        For each detection, whether its object was probably made by the imaging.
    """

    detections: Detections
    object_indices: Indices
    is_artefact: Mask
    descriptions: list[Description]


@dataclass(frozen=True)
class Segmenter:
    """Finds, outlines and scores the objects of one image."""

    model: ImageModel
    parameters: StructureParameters = PARAMETERS

    def __post_init__(self) -> None:
        if (width := self.model.beam.central_beam.major_pix) > MAX_BEAM_PIX:
            raise MeasurementError(
                f"the beam is {width:.0f} pixels wide, and the limit is {MAX_BEAM_PIX}: "
                "check the beam's unit, or bin the image"
            )

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling.from_model(self.model)

    def get_tile_margin(self) -> int:
        """Return the pixels of context that a tile needs on each side of its core."""
        return self.sampling.get_margin_pix(self.parameters)

    def process_tile(self, tile: Tile) -> TileDetection:
        """Detect at the beam's scale. This is a pure function, so it may run on any worker."""
        return detect_in_tile(tile, self.model, self.sampling, self.parameters)

    def merge_tiles[Description](
        self,
        tiles: Iterable[TileDetection],
        targets: Targets | None,
        read: Reader,
        describe: Callable[[ObjectImage], Description],
        mapper: Mapper = map,
    ) -> Segmentation[Description]:
        """Score ``targets``, or without them list the objects, and call ``describe`` on each object's pixels.

        ``mapper`` shares out strips of the image and batches of objects, and does not affect the result.
        """
        detection = join_tiles(tiles, self.model, self.sampling, self.parameters, mapper)
        scene = build_scene(detection, self.model, self.sampling, self.parameters, mapper)
        del detection
        score_map = ScoreMap(scene.bits, self.sampling.cell_pix, *self.sampling.cell_origin)
        tracer = ObjectTracer(scene, self.model, self.sampling, self.parameters, read)
        if targets is None:
            floor = self.parameters.floor_bits
            indices = np.flatnonzero(scene.objects["bits"] >= floor)
            outlines, descriptions = tracer.trace_objects(indices, floor, describe, mapper)
            detections = Detections(outlines["x"], outlines["y"], outlines["bits"], map=score_map)
            return Segmentation(detections, np.arange(len(outlines)), outlines["is_artefact"], descriptions)

        x, y = np.ascontiguousarray(targets.T)
        candidates = find_candidate_objects(x, y, scene, self.sampling, self.parameters)
        outlines, descriptions = tracer.trace_objects(candidates.objects, -math.inf, describe, mapper)
        indices = assign_targets(x, y, candidates, outlines, self.sampling)
        # The index -1, of a target with no object, selects the appended element.
        complexity = np.where(
            candidates.is_blank & (indices < 0), np.nan, np.append(outlines["bits"], 0)[indices]
        )
        is_artefact = np.append(outlines["is_artefact"], False)[indices]
        return Segmentation(Detections(x, y, complexity, map=score_map), indices, is_artefact, descriptions)
