"""A circuit's kernels and tables: all that is built once and then only read."""

from collections.abc import Callable, Mapping

import numpy as np

from hipposim import wiring
from hipposim.circuit import Circuit, Population
from hipposim.engines.compiled.pathways import Pathway, pathway_of
from hipposim.engines.compiled.population import MAX_WINDOW, PopulationKernel
from hipposim.engines.compiled.tables import backward_table, forward_table
from hipposim.engines.lowering.cells import AWAKE, cell, lower_cells
from hipposim.errors import at


class Program:
    def __init__(
        self,
        circuit: Circuit,
        seed: int,
        edges: Callable[[str], wiring.Edges],
        kind: type[PopulationKernel],
    ) -> None:
        self._circuit, self._seed, self._edges, self._kind = circuit, seed, edges, kind
        self.pathways = {name: pathway_of(each) for name, each in circuit.projections.items()}
        self._kernels: dict[tuple[str, frozenset[str]], PopulationKernel] = {}
        self._wiring: dict[tuple[str, int], dict[str, np.ndarray]] = {}

    @property
    def window_steps(self) -> int:
        return min([MAX_WINDOW, *(p.delay_steps for p in self._circuit.projections.values())])

    def history_steps(self, population: str) -> int:
        """How long the population's spikes can be in flight."""
        outgoing = (p for p in self._circuit.projections.values() if p.source.name == population)
        return max((projection.delay_steps for projection in outgoing), default=0)

    @property
    def terminals(self) -> list[Pathway]:
        return [pathway for pathway in self.pathways.values() if pathway.has_terminal_kernel]

    def incoming(self, cells: Population) -> list[Pathway]:
        return [p for p in self.pathways.values() if p.projection.target.name == cells.name]

    def tile_kernel(self, cells: Population, per_cell: frozenset[str]) -> PopulationKernel:
        """The kernel for a run in which the parameters `per_cell` differ between cells."""
        if (cells.name, per_cell) not in self._kernels:
            pathways = self.incoming(cells)
            with at(f"populations.{cells.name}"):
                keep_awake = any(pathway.program.reads(cell(AWAKE)) for pathway in pathways)
                program = lower_cells(cells, per_cell, keep_awake)
            kernel = self._kind(cells, program, pathways, self._circuit.precision)
            self._kernels[cells.name, per_cell] = kernel
        return self._kernels[cells.name, per_cell]

    def wiring_arrays(self, pathway: Pathway, kernel: PopulationKernel) -> Mapping[str, np.ndarray]:
        key, projection = (pathway.name, kernel.layout.tile_size), pathway.projection
        if key not in self._wiring:
            arrays = {"rule": np.array(wiring.rule_of(projection, self._seed), float)}
            with at(f"projections.{pathway.name}"):
                if pathway.has_table:
                    edges = self._edges(pathway.name)
                    arrays |= forward_table(edges, projection.source.size, kernel.layout)
                if pathway.has_table and pathway.searches_by_target:
                    arrays |= backward_table(edges, projection.source.size, projection.target.size)
            self._wiring[key] = arrays
        return self._wiring[key]
