"""A circuit's kernels, bound to their memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit

from hipposim.circuit.units import Numbers
from hipposim.engines.generation.cache import kernel_address
from hipposim.engines.generation.constants import Constants
from hipposim.engines.lowering.graph import Level, Node, evaluate
from hipposim.engines.rate.averaged import MeanCircuit
from hipposim.engines.rate.cells import cell_scope, mean_cells
from hipposim.engines.rate.kernels import Kernel
from hipposim.engines.rate.rows import Rows
from hipposim.engines.rate.stages import RATE_ROW, Pass, refusal
from hipposim.errors import at
from hipposim.native.intrinsics import call_kernel, flush_denormals, pointer


class Program:
    """For runs in which the parameters `per_cell`, by population, differ between cells.

    As in Brian2, a step forms the sums, advances the cells, and then advances the synapses.
    """

    def __init__(self, mean: MeanCircuit, per_cell: Mapping[str, frozenset[str]]) -> None:
        circuit, self._mean, self._per_cell = mean.circuit, mean, per_cell
        sizes = {name: cells.size for name, cells in circuit.populations.items()}
        sizes |= {name: each.source.size for name, each in circuit.projections.items()}
        self.rows = {name: Rows(name, size, circuit.precision) for name, size in sizes.items()}
        for name, cells in circuit.populations.items():
            for row in (RATE_ROW, *cells.variables):
                self.rows[name].offset(row)
        self._gaps: dict[str, tuple[Node, set[str]]] = {}
        sums, plasticity = [], []
        for synapses in mean.continuous.values():
            sums.append(self._kernel(synapses.projection.target.name))
            sums[-1].sum_over_synapses(synapses)
            if synapses.update:
                plasticity.append(self._kernel(synapses.projection.target.name))
                plasticity[-1].advance_synapses(synapses)
        exports, cell_kernels = self._exports(), [self._cell_kernel(name) for name in mean.cells]
        self._order = [
            *exports,
            *sums,
            *cell_kernels,
            *(exports if plasticity else ()),
            *plasticity,
        ]
        self._constants = {kernel: _constants_of(kernel) for kernel in self._order}
        self._addresses = [kernel_address(kernel.writer.source()) for kernel in self._order]

    def _kernel(self, population: str) -> Kernel:
        return Kernel(self.rows[population], self.rows)

    def _exports(self) -> list[Kernel]:
        """Kernels that store the subexpressions which synapses read."""
        wanted = [pair for each in self._mean.continuous.values() for pair in each.subexpressions]
        kernels = []
        for name in dict(wanted):
            scope = cell_scope(self._mean.cells[name], self._per_cell[name], "export")
            kernels.append(self._kernel(name))
            stage = {row: scope.read(row) for owner, row in wanted if owner == name}
            kernels[-1].cell_passes([Pass([stage])])
        return kernels

    def _cell_kernel(self, name: str) -> Kernel:
        kernel, incoming, cells = (
            self._kernel(name),
            self._mean.incoming(name),
            self._mean.cells[name],
        )
        with at(f"populations.{name}"):
            lowered = mean_cells(cells, self._per_cell[name], incoming)
        if lowered.gap.level <= Level.PER_CELL:
            self._gaps[name] = lowered.gap, {"dt", *(found.name for found in lowered.gap.leaves())}
        for synapses in incoming:
            kernel.receive(synapses, self._mean.lag(synapses.projection))
        kernel.cell_passes([*lowered.passes, Pass([each.at_targets for each in incoming])])
        if cells.fires:
            kernel.count_spikes()
        for synapses in incoming:
            kernel.learn(synapses)
        return kernel

    def bind(self, arguments: Mapping[str, np.ndarray | int], seed: int) -> None:
        known: dict[str, np.ndarray | int] = {"zero": 0, **arguments}
        for rows in self.rows.values():
            known |= {rows.key: rows.memory, f"{rows.key}/size": rows.size}
        self._alive = (
            known,
            [
                kernel.writer.table(known | {"constants": self._constants[kernel].table}, seed)
                for kernel in self._order
            ],
        )
        tables = [table.ctypes.data for table in self._alive[1]]
        self.calls = np.array([self._addresses, tables], np.int64).T.copy()

    def set_parameters(self, values: Mapping[str, Numbers], changed: set[str]) -> None:
        for constants in self._constants.values():
            constants.update(values, changed)
        for name, (gap, parameters) in self._gaps.items():
            if parameters & changed and np.min(evaluate(gap, {}, values)) <= 0:
                with at(f"populations.{name}"):
                    raise refusal("a reset that is at or above the threshold")


def _constants_of(kernel: Kernel) -> Constants:
    def write_row(node: Node, values: Numbers) -> None:
        kernel.rows[node][:] = values

    return Constants(kernel.writer, kernel.per_cell_constants, write_row, kernel.rows.real)


@njit(cache=True, nogil=True)
def advance(calls: Any, edges: Any, bins: Any, probed: Any, samples: Any) -> None:
    """Step from each of `edges` to the next, and sample the words `probed` before each step."""
    flush_denormals(True)
    for number in range(len(bins)):
        for probe in range(len(probed)):
            samples[number, probe] = pointer(probed[probe], np.int32)[0]
        start, stop = edges[number], edges[number + 1]
        for call in range(len(calls)):
            call_kernel(calls[call, 0], calls[call, 1], bins[number], start, stop - start)
    flush_denormals(False)
