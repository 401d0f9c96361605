"""One population's memory during a run."""

from collections.abc import Mapping, Sequence

import numpy as np

from hipposim.circuit.units import Numbers
from hipposim.engines.compiled.layout import LAST_SPIKE
from hipposim.engines.compiled.population import MAX_WINDOW, PopulationKernel
from hipposim.engines.lowering.graph import Node
from hipposim.protocol import Probe


class Tiles:
    """`arguments` holds what the population's kernel reads, by the names that it uses."""

    def __init__(
        self,
        kernel: PopulationKernel,
        rows: Mapping[str, np.ndarray],
        probes: Sequence[Probe],
        run: range,
        window_steps: int,
    ) -> None:
        self.kernel, layout = kernel, kernel.layout
        self.memory = layout.allocate()
        for name in (*kernel.variables, LAST_SPIKE):
            layout.write(self._view(name), kernel.rows.index(name), rows[name])
        self.fired = np.empty(
            (layout.tiles, MAX_WINDOW + layout.tile_size * window_steps), np.int32
        )

        chosen = [np.asarray(probe.cells) for probe in probes]
        counts = [len(cells) for cells in chosen]
        tile, cell = np.divmod(np.concatenate([np.arange(0), *chosen]), layout.tile_size)
        row = np.repeat(np.array([kernel.rows.index(p.variable) for p in probes], int), counts)
        by_tile = np.argsort(tile, kind="stable")
        self.recorded = samples = np.empty((len(run), len(tile)), layout.dtype)
        columns = np.split(samples, np.cumsum(counts, dtype=int), axis=1)
        self.samples = {probe.key: part for probe, part in zip(probes, columns, strict=False)}
        self.arguments: dict[str, np.ndarray | int] = {
            "state": self.memory,
            "size": layout.size,
            "tile_size": layout.tile_size,
            "tiles": layout.tiles,
            "fired": self.fired,
            "fired_bytes": self.fired.strides[0],
            "probes": np.column_stack([by_tile, (row * layout.stride + cell)[by_tile]]),
            "probe_starts": np.searchsorted(tile[by_tile], np.arange(layout.tiles + 1)),
            "probe_count": len(tile),
            "samples": samples,
            "run_start": run.start,
        }

    def _view(self, row: str) -> np.ndarray:
        is_whole = row == LAST_SPIKE
        return self.memory.view(self.kernel.layout.integer_dtype) if is_whole else self.memory

    def write_constant(self, node: Node, values: Numbers) -> None:
        layout = self.kernel.layout
        layout.write(self.memory, self.kernel.rows.index(node), np.full(layout.size, values))

    def rows(self) -> dict[str, np.ndarray]:
        return {
            name: self.kernel.layout.read(self._view(name), self.kernel.rows.index(name))
            for name in (*self.kernel.variables, LAST_SPIKE)
        }

    def first_not_finite(self) -> str | None:
        """The name of a variable that holds NaN or infinity, if any does."""
        if np.isfinite(self.memory[:, : len(self.kernel.variables)]).all():
            return None
        return next((name for name, row in self.rows().items() if not np.isfinite(row).all()), None)
