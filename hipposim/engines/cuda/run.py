"""One run on the GPU. The host keeps the inputs and the logs, and seldom sees the cells."""

from typing import Any

import numpy as np

from hipposim.engines.base import Plan
from hipposim.engines.compiled.run import Run
from hipposim.engines.compiled.simulator import CompiledSimulator
from hipposim.engines.compiled.state import State
from hipposim.engines.cuda import kernels, window_end
from hipposim.engines.cuda.launching import Launch, Replay
from hipposim.engines.cuda.memory import DTYPES, Mirror
from hipposim.engines.cuda.writer import kernel_source
from hipposim.engines.generation.cache import compiled_kernel
from hipposim.protocol import Segment

# Room that kernels fill before they read it, or that is sent stretch by stretch.
_UNSENT = ("fired", "samples", "cells", "payload", "records")


class DeviceRun(Run):
    _stretch_updates = 2**29

    def __init__(self, simulator: CompiledSimulator, state: State, plan: Plan) -> None:
        super().__init__(simulator, state, plan)
        self._fault = self._shared["fault"] = np.zeros(1, np.int64)
        tiles = list(self._tiles.values())
        terminals = [kernels.terminal_kernel(pathway) for pathway in self._program.terminals]
        writers = [*(each.kernel.writer for each in tiles), *terminals]
        owners = [*tiles, *[None] * len(terminals)]
        known = [self._arguments(*pair) for pair in zip(writers, owners, strict=True)]
        arrays = [(k, v) for each in known for k, v in each.items() if isinstance(v, np.ndarray)]
        tables = [np.zeros(len(writer.arguments), np.int64) for writer in writers]
        blocks = [
            (number, tile)
            for number, owner in enumerate(owners)
            for tile in range(owner.kernel.layout.tiles if owner else 1)
        ]
        work, logs = np.zeros((len(blocks), 3), np.int64), np.zeros((len(tiles), 5), int)
        self._clock = np.zeros(4, np.int64)
        lists = [*tables, work, logs, self._clock]
        self._mirror = mirror = Mirror([self._fault, *(array for _, array in arrays), *lists])
        for table, writer, arguments in zip(tables, writers, known, strict=True):
            table[:] = writer.table(arguments, simulator.seed, mirror.address)
        work[:] = np.reshape([(n, mirror.address(tables[n]), tile) for n, tile in blocks], (-1, 3))
        logs[:] = np.reshape(self.log_rows(mirror.address), (-1, 5))
        sent = {id(v): v for key, v in arrays if key.rpartition("/")[2] not in _UNSENT}
        mirror.upload(*sent.values(), *state.terminals.values(), *lists)
        if tiles:
            source = kernel_source(writers, kernels.inbox_words())  # type: ignore[arg-type]
            stages = np.split(work, [len(work) - len(terminals)])[::-1]  # terminals go first
            self._next_window = Replay(self._launches(compiled_kernel(source), stages, logs))

    @property
    def _cells(self) -> list[np.ndarray]:
        return [tiles.memory for tiles in self._tiles.values()]

    def _launches(self, kernel: Any, stages: list[np.ndarray], logs: np.ndarray) -> list[Launch]:
        """What makes up one window."""
        views, address, threads = self._mirror.views, self._mirror.address, kernels.THREADS
        as_int32, as_int64 = (views[DTYPES.index(dtype)] for dtype in ("int32", "int64"))
        clock, grid = address(self._clock), (len(logs), self._program.window_steps)
        return [
            *(
                Launch(kernel, len(work), threads, (*views, address(work), clock))
                for work in stages
                if len(work)
            ),
            Launch(window_end.gather, grid, threads, (as_int32, as_int64, address(logs), clock)),
            Launch(window_end.tick, 1, 1, (as_int64, clock)),
        ]

    def _enter(self, segment: Segment) -> None:
        self._mirror.download(*self._cells)  # as they hold the constants of each cell
        super()._enter(segment)
        constants = (each.table for each in self._constants)
        self._mirror.upload(*self._cells, *constants, *self._learning.values())

    def _simulate(self, start: int, stop: int) -> None:
        if not self._tiles:
            return
        mirror, window = self._mirror, self._program.window_steps
        self._clock[:] = start, min(window, stop - start), start, stop
        mirror.upload(self._origin, self._clock)
        for name, log in self._logs.items():
            known = log.history + (stop - start) * (name not in self._tiles)
            mirror.upload(log.starts[: known + 1], log.cells[: log.starts[known]])
        for _ in range(start, stop, window):
            self._next_window()
        for log in map(self._logs.__getitem__, self._tiles):
            filled = log.starts[: log.history + stop - start + 1]
            mirror.download(filled)
            mirror.download(log.cells[: filled[-1]])

    def _check_cells(self, step: int) -> None:
        self._mirror.download(self._fault)
        if self._fault[0]:
            self._mirror.download(*self._cells)
            super()._check_cells(step)

    def _snapshot(self) -> dict[str, np.ndarray]:
        synapses = (values for own in self._state.synapses.values() for values in own.values())
        self._mirror.download(
            *self._cells,
            *self._state.terminals.values(),
            *(values for values in synapses if values.flags.writeable),
            *(tiles.recorded for tiles in self._tiles.values()),
        )
        return super()._snapshot()
