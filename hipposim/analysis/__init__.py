"""Measures on plain arrays. They need no simulator, so they suit real recordings too."""

from hipposim.analysis.assemblies import (
    HALF_A_SPIKE,
    MemoryRecall,
    completion,
    correlations,
    identify,
    identify_memory,
    paired_correlations,
    recruitment,
)
from hipposim.analysis.places import RateMaps, map_correlations, rate_maps, spatial_information
from hipposim.analysis.potentials import potential_shape
from hipposim.analysis.sequences import Replay, score_replay
from hipposim.analysis.statistics import mean_and_margin
from hipposim.analysis.timing import takeover_time

__all__ = [
    "HALF_A_SPIKE",
    "MemoryRecall",
    "RateMaps",
    "Replay",
    "completion",
    "correlations",
    "identify",
    "identify_memory",
    "map_correlations",
    "mean_and_margin",
    "paired_correlations",
    "potential_shape",
    "rate_maps",
    "recruitment",
    "score_replay",
    "spatial_information",
    "takeover_time",
]
