"""Experiments: each is a protocol, a measure and a figure, and runs on any engine."""

from hipposim.experiments.base import Bench, Experiment, Outcome
from hipposim.experiments.running import EXPERIMENTS, run

__all__ = ["EXPERIMENTS", "Bench", "Experiment", "Outcome", "run"]
