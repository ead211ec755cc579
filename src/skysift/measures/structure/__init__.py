"""The default measure: the bits of what neither the noise nor the beam explains, object by object."""

from skysift.measures.structure.measure import Segmentation, Segmenter, StructureMeasure

__all__ = ["Segmentation", "Segmenter", "StructureMeasure"]
