"""The visits of the remapping experiment: where the animal is, and what EC makes of that."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from hipposim import analysis, machine, seeds
from hipposim.analysis.places import RateMaps
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.context_input import ContextSettings
from hipposim.experiments.memory_task import REGIONS, MemoryTask, lasting
from hipposim.experiments.requirements import frozen, storing
from hipposim.inputs.attachments import attach
from hipposim.protocol import Phase
from hipposim.space.grid_cells import GridCells
from hipposim.space.path_files import read_path
from hipposim.space.paths import Trajectory, sargolini, simulated_walk

NAMED_PATHS = ("walk", "sargolini")
SAMPLE_S = 0.05  # the position is held for this long
SWITCH_SAMPLES = 31  # between switches; no multiple of a theta cycle, so they fall on all phases


def _named_or_read(path: Any) -> Any:
    return path if isinstance(path, str) and path in NAMED_PATHS else attach(path, "position")


class RemappingSettings(ContextSettings):
    path: Annotated[Any, BeforeValidator(_named_or_read)] = Field(
        "walk", description="walk (simulated), sargolini, or a CSV, .npy or NWB file"
    )
    columns: str | None = Field(
        None, alias="path.columns", description="A file's headings for time, x and y, with commas"
    )
    seconds_per_unit: float | None = Field(
        None, alias="path.seconds_per_unit", gt=0, description="For a file's times"
    )
    metres_per_unit: float | None = Field(
        None, alias="path.metres_per_unit", gt=0, description="For a file's positions"
    )
    visit_s: float = Field(150, ge=1, le=1800, description="Of each visit; at most half the path")
    contexts: int = Field(2, ge=2, le=20, description="Environments, each visited twice")
    realign: bool = Field(
        False, alias="grid.realign", description="Turn and shift the grids in each environment"
    )
    peak_hz: float = Field(40, alias="grid.rate_hz", ge=0, description="At the centre of a field")
    learning: bool = Field(True, description="Whether synapses learn during the visits")
    switches: int = Field(20, ge=1, le=200, description="Abrupt changes of context, at the end")
    bin_cm: float = Field(5, ge=0.5, description="The side of a map's bins")
    smoothing_cm: float = Field(5, ge=0, le=100, description="The SD of the maps' smoothing")


class Journey:
    """`positions` is by visit, sample and axis. `edges` is the maps' bins on each axis."""

    def __init__(self, settings: RemappingSettings, circuit: Circuit, seed: int) -> None:
        self._settings, rng = settings, seeds.stream(seed, "remapping", "grids")
        self._task = MemoryTask.like(settings, circuit, seed, {"item.rate_hz": settings.peak_hz})
        self.path = trajectory(settings, seeds.stream(seed, "remapping", "walk"))
        samples = int(min(settings.visit_s, self.path.duration / 2) / SAMPLE_S + 1e-6)
        if samples * SAMPLE_S < 1:
            raise HipposimError(f"the path lasts {self.path.duration:g} s; give at least 2 s")
        self.positions = self.path.at(SAMPLE_S * (0.5 + np.arange(2 * samples).reshape(2, -1)))
        side = settings.bin_cm / 100
        self.edges = [
            x.min() + side * np.arange(np.ptp(x) // side + 2)
            for x in self.positions.reshape(-1, 2).T
        ]
        cells = sum(circuit.populations[n].size for n in REGIONS if n in circuit.populations)
        maps = (2 * settings.contexts + 4) * cells * len(self.edges[0]) * len(self.edges[1])
        machine.require_memory(8 * maps, "the rate maps", "Raise bin_cm, or use fewer contexts.")
        grids = GridCells.random(circuit.populations["ec"].size, rng)
        self._grids = [
            grids.realigned(rng) if settings.realign else grids for _ in range(settings.contexts)
        ]

    def phases(
        self, simulator: Simulator, context: int, positions: np.ndarray, learning: bool
    ) -> list[Phase]:
        bias = self._task.carrier.values(simulator, self._task.recall_biases()[context])
        held = bias | (storing if learning else frozen)(simulator)
        activity = self._grids[context].activity(positions)
        return [lasting(SAMPLE_S, held | self._task.driven(simulator, row)) for row in activity]

    def switching(self) -> tuple[np.ndarray, np.ndarray]:
        """By stay: the context, and the positions. It retraces the second visit, to and fro."""
        stays, mapped = self._settings.switches + 1, self.positions[1]
        looped = np.resize(np.vstack([mapped[::-1], mapped]), (stays, SWITCH_SAMPLES, 2))
        return np.arange(stays) % 2, looped

    def maps(self, counts: Any, positions: np.ndarray) -> RateMaps:
        smoothing = self._settings.smoothing_cm / self._settings.bin_cm
        return analysis.rate_maps(counts, positions, SAMPLE_S, self.edges, smoothing)


def trajectory(settings: RemappingSettings, rng: np.random.Generator) -> Trajectory:
    if settings.path not in NAMED_PATHS:
        return read_path(
            settings.path, settings.seconds_per_unit, settings.metres_per_unit, settings.columns
        )
    if settings.seconds_per_unit or settings.metres_per_unit or settings.columns:
        raise HipposimError(
            f"path={settings.path} has its own units and columns; leave those keys out"
        )
    return simulated_walk(2 * settings.visit_s, rng) if settings.path == "walk" else sargolini()
