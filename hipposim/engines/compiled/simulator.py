"""The compiled engine's side of the `Simulator` interface."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hipposim.engines.base import Plan, Simulator
from hipposim.engines.compiled import memory
from hipposim.engines.compiled.kernels import TileKernel, terminal_kernel
from hipposim.engines.compiled.layout import useful_threads
from hipposim.engines.compiled.population import PopulationKernel
from hipposim.engines.compiled.program import Program
from hipposim.engines.compiled.run import Run
from hipposim.engines.compiled.scheduler import Scheduler
from hipposim.engines.compiled.state import State, initial_state, is_one_value, numbered
from hipposim.engines.compiled.tiles import Tiles
from hipposim.engines.generation.cache import kernel_address
from hipposim.engines.generation.writer import Writer, host_address
from hipposim.results.spikes import Spikes, Spool


class CompiledSimulator(Simulator):
    name = "compiled"
    saves_checkpoints = True
    kernel_kind: type[PopulationKernel] = TileKernel

    def _require_room(self) -> None:
        memory.require(self.circuit, memory.needs(self.circuit).to_start, learning=False)

    def _initial_state(self) -> State:
        self.program = Program(self.circuit, self.seed, self._edges, self.kernel_kind)
        return initial_state(self.circuit, self.seed, self.program.pathways, self.edges)

    @cached_property
    def terminal_kernels(self) -> list[Writer]:
        return [terminal_kernel(pathway) for pathway in self.program.terminals]

    def _set_synapses(self, projection: str, variable: str, values: np.ndarray) -> None:
        self._state.synapses[projection][variable] = numbered(
            self.program.pathways[projection],
            self.edges(projection),
            values,
            self.circuit.precision,
        )

    def _prepare(self, plan: Plan) -> None:
        """Take an own copy of each shared array of synapses that the plan will change."""
        synapses = self._state.synapses
        shared = {
            (name, variable): values
            for name, pathway in self.program.pathways.items()
            for switch in {int(self._value(each, name, "learning")) for each in plan.segments}
            for variable, values in synapses[name].items()
            if (variable in pathway.written(switch) and not values.flags.writeable)
            or (pathway.has_table and is_one_value(values))  # a table has no mask
        }
        if shared:
            memory.require(self.circuit, sum(each.nbytes for each in shared.values()), True)
        for (name, variable), values in shared.items():
            is_zero = is_one_value(values) and values[0] == 0
            synapses[name][variable] = (
                np.zeros(len(values), values.dtype) if is_zero else values.copy()
            )

    def _new_run(self, plan: Plan) -> Run:
        return _ThreadedRun(self, self._state, plan)

    def _run(self, plan: Plan) -> tuple[Mapping[str, Spikes | Spool], Mapping[str, np.ndarray]]:
        with self._timed("build_s"):
            run = self._new_run(plan)
        with self._timed("simulate_s"):
            return run.execute()


class _ThreadedRun(Run):
    def __init__(self, simulator: CompiledSimulator, state: State, plan: Plan) -> None:
        super().__init__(simulator, state, plan)
        self._tables: list[np.ndarray] = []
        work, window = [], self._program.window_steps
        for tiles in self._tiles.values():
            addresses = self._bind(tiles.kernel.writer, tiles)
            work += [(*addresses, tile) for tile in range(tiles.kernel.layout.tiles)]
        terminals = [(*self._bind(writer, None), 0) for writer in simulator.terminal_kernels]
        operations = window * sum(tiles.kernel.operations for tiles in self._tiles.values())
        threads = min(simulator.threads, int(useful_threads(operations)))
        self._scheduler = Scheduler(work, terminals, self.log_rows(host_address), window, threads)

    def _bind(self, writer: Writer, tiles: Tiles | None) -> tuple[int, int]:
        """The addresses of a kernel and of its table of arguments."""
        self._tables.append(writer.table(self._arguments(writer, tiles), self._simulator.seed))
        return kernel_address(writer.source()), self._tables[-1].ctypes.data

    def execute(self) -> tuple[dict[str, Spikes | Spool], dict[str, np.ndarray]]:
        with self._scheduler.helpers():
            return super().execute()

    def _simulate(self, start: int, stop: int) -> None:
        self._scheduler.advance(start, stop)
