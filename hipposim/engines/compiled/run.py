"""The memory of one run, and the course that it takes on a CPU or a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from hipposim.circuit import Population
from hipposim.engines.base import Plan
from hipposim.engines.compiled.logs import SpikeLog
from hipposim.engines.compiled.state import State, at_synapses, is_one_value
from hipposim.engines.compiled.tiles import Tiles
from hipposim.engines.generation.constants import Constants, PhaseParameters
from hipposim.engines.generation.writer import Writer
from hipposim.protocol import Segment
from hipposim.results.spikes import Spikes, Spool

if TYPE_CHECKING:
    from hipposim.engines.compiled.simulator import CompiledSimulator

Arguments = dict[str, np.ndarray | int]

_MAX_STRETCH_STEPS = 2**16


class Run(ABC):
    """Binds kernels to memory for one plan. Kernels hold bare addresses, so this keeps it alive."""

    # Cell updates between returns to Python, which checks for NaN and for Ctrl+C.
    _stretch_updates = 2**27

    def __init__(self, simulator: "CompiledSimulator", state: State, plan: Plan) -> None:
        self._simulator, self._state, self._plan = simulator, state, plan
        self._program, self._circuit = simulator.program, simulator.circuit
        populations = self._circuit.populations
        cells, window = self._circuit.size, self._program.window_steps
        longest = min(self._stretch_updates // cells, _MAX_STRETCH_STEPS, plan.stop - plan.start)
        self._stretch_steps = window * max(1, longest // window)
        self._logs = {
            name: SpikeLog(
                population.size,
                self._program.history_steps(name),
                self._stretch_steps,
                state.in_flight[name],
                plan.start,
            )
            for name, population in populations.items()
        }
        self._tiles = {
            name: self._tiles_of(population)
            for name, population in populations.items()
            if not population.is_input
        }
        self._origin = np.zeros(1, np.int64)
        self._learning = {name: np.zeros(1, np.int64) for name in self._program.pathways}
        self._shared = self._shared_arguments()
        self._constants: list[Constants] = []
        self._parameters = PhaseParameters(simulator.defaults, self._circuit.dt)

    @abstractmethod
    def _simulate(self, start: int, stop: int) -> None:
        """Take the cells through a stretch, and leave their spikes in the logs."""

    def _tiles_of(self, cells: Population) -> Tiles:
        per_cell = self._simulator._per_cell(self._plan, cells.name)
        return Tiles(
            self._program.tile_kernel(cells, per_cell),
            self._state.cells[cells.name],
            [probe for probe in self._plan.traces if probe.part == cells.name],
            range(self._plan.start, self._plan.stop),
            self._program.window_steps,
        )

    def _shared_arguments(self) -> Arguments:
        arguments: Arguments = {"origin": self._origin, "zero": 0}
        for name, log in self._logs.items():
            arguments |= {f"{name}/starts": log.starts, f"{name}/cells": log.cells}
        for name, pathway in self._program.pathways.items():
            projection = pathway.projection
            own: Arguments = {
                **self._program.wiring_arrays(pathway, self._tiles[projection.target.name].kernel),
                "lag": projection.delay_steps - self._program.history_steps(projection.source.name),
                "sources": projection.source.size,
                "slots": pathway.slots,
                "learning": self._learning[name],
            }
            for variable, values in self._state.synapses[name].items():
                own[f"synapse/{variable}"] = values[:1] if is_one_value(values) else values
                own[f"synapse/{variable}/mask"] = 0 if is_one_value(values) else -1
            if pathway.has_terminal_kernel:
                size = projection.source.size
                most_arrivals = size * self._program.window_steps
                kept = most_arrivals * pathway.searches_by_target
                own["records"] = records = np.empty((size + kept, pathway.record_width))
                records[:size] = self._state.terminals[name]
                self._state.terminals[name] = records[:size]
                own["payload"] = np.empty((most_arrivals, len(pathway.payload)))
            arguments |= {f"{name}/{key}": value for key, value in own.items()}
        return arguments

    def _arguments(self, writer: Writer, tiles: Tiles | None) -> Arguments:
        """All that a kernel may ask for, with constants that follow the phases from now on."""
        per_cell = tiles.kernel.per_cell_constants if tiles else []
        write_row = tiles.write_constant if tiles else lambda *_: None
        constants = Constants(writer, per_cell, write_row, self._circuit.precision)
        self._constants.append(constants)
        return {**self._shared, **(tiles.arguments if tiles else {}), "constants": constants.table}

    def log_rows(self, address: Callable[[np.ndarray], int]) -> list[tuple[int, ...]]:
        """For each population: where its log's starts and cells are, and its tiles' lists of
        spikes; then the bytes in each list, and their number."""
        rows = []
        for name, tiles in self._tiles.items():
            log = self._logs[name]
            arrays: list[np.ndarray] = [log.starts[log.history :], log.cells, tiles.fired]
            rows.append((*map(address, arrays), tiles.fired.strides[0], len(tiles.fired)))
        return rows

    def execute(self) -> tuple[dict[str, Spikes | Spool], dict[str, np.ndarray]]:
        plan = self._plan
        samples = plan.follow(self._stretch_steps, self._enter, self._advance, self._snapshot)
        self._simulator._check_synapses(self._state.synapses, plan.stop)
        self._state.in_flight = {name: log.in_flight(plan.stop) for name, log in self._logs.items()}
        for tiles in self._tiles.values():
            samples |= tiles.samples
        return {name: log.spool.settled() for name, log in self._logs.items()}, samples

    def _enter(self, segment: Segment) -> None:
        """Give the kernels this segment's parameters."""
        changed = self._parameters.enter(segment.changes)
        for constants in self._constants:
            constants.update(self._parameters.values, changed)
        for name, switch in self._learning.items():
            switch[0] = self._parameters.values[f"{name}.learning"]

    def _advance(self, segment: Segment, start: int, stop: int) -> None:
        simulator = self._simulator
        for name, source in simulator._inputs.items():
            spikes = source.spikes(simulator._value(segment, name, "rate"), start, stop)
            self._logs[name].add_input(start, stop, *spikes)
        self._origin[0] = start
        self._simulate(start, stop)
        for log in self._logs.values():
            log.finish_stretch(start, stop)
        self._check_cells(stop)
        simulator._report(stop - start)

    def _check_cells(self, step: int) -> None:
        for name, tiles in self._tiles.items():
            if (variable := tiles.first_not_finite()) is not None:
                key = variable if "." in variable else f"{name}.{variable}"
                raise self._simulator._not_finite(key, step)

    def _snapshot(self) -> dict[str, np.ndarray]:
        """Bring the state up to date, and read the synaptic probes from it."""
        for name, tiles in self._tiles.items():
            self._state.cells[name] |= tiles.rows()
        return {
            probe.key: at_synapses(
                self._state,
                self._program.pathways[probe.part],
                probe.variable,
                self._simulator.edges(probe.part),
            ).astype(self._circuit.precision, copy=False)
            for probe in self._plan.synapse_probes
        }
