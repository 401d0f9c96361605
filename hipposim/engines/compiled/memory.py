"""How much memory the compiled engine needs. The bytes for each item are measured peaks."""

from typing import NamedTuple

import numpy as np

from hipposim import machine
from hipposim.circuit import Circuit, Population, load_model
from hipposim.circuit.parameters import random_draws
from hipposim.engines.compiled.layout import cached_layout
from hipposim.engines.compiled.pathways import Pathway, pathway_of
from hipposim.errors import HipposimError
from hipposim.protocol.poisson import drawing_bytes

PYTHON_BYTES = 400e6  # with its libraries
_CELL_BYTES, _CELL_VARIABLE_BYTES = 48, 16
_LISTED_BYTES, _LISTED_VARIABLE_BYTES = 16, 24
_LISTING_BYTES = 28  # passing, for one projection at a time


class Needs(NamedTuple):
    """Bytes, without Python's own and without recorded variables."""

    to_start: float
    to_learn: float  # more, for weights that share one value until they first change

    def total(self, learning: bool) -> float:
        return self.to_start + learning * self.to_learn


def needs(circuit: Circuit) -> Needs:
    real = np.dtype(circuit.precision)
    to_start: float = sum(
        cells.size * (_CELL_BYTES + (_CELL_VARIABLE_BYTES + real.itemsize) * len(cells.variables))
        for cells in circuit.populations.values()
    )
    inputs = (cells for cells in circuit.populations.values() if cells.is_input)
    to_start += drawing_bytes(sum(each.size * _mean_rate(each) for each in inputs), circuit.dt)
    to_learn, listed = 0, [0]
    for projection in circuit.projections.values():
        pathway, count = pathway_of(projection), projection.expected_synapses
        to_start += 16 * projection.source.size * pathway.record_width * pathway.has_terminal_kernel
        varied = set(pathway.program.synapse_variables) - set(projection.uniform)
        if pathway.has_table or varied:
            to_start += count * (_LISTED_BYTES + _LISTED_VARIABLE_BYTES * len(pathway.stored))
            listed.append(count)
        if pathway.has_table:
            to_start += 12 * projection.source.size * _tiles(circuit, pathway)
        else:
            each = projection.source.size * pathway.slots * real.itemsize
            always = pathway.written(0) | varied
            to_start += each * len(always)
            to_learn += each * len(pathway.written(1) - always)
    return Needs(to_start + _LISTING_BYTES * max(listed), to_learn)


def _mean_rate(cells: Population) -> float:
    """From a sample, as the whole population may not fit."""
    sample = np.random.default_rng(0).integers(cells.size, size=1000).astype(float)
    values = cells.parameters.values({"i": sample}, random_draws(0, cells.name, len(sample)))
    return float(np.mean(values["rate"]))


def _tiles(circuit: Circuit, pathway: Pathway) -> int:
    cells = pathway.projection.target
    inputs = [p for p in circuit.projections.values() if p.target.name == cells.name]
    rows, real = len(cells.variables) + 2, np.dtype(circuit.precision)
    return cached_layout(cells.size, rows, real, inputs, np.inf).tiles


def describe(circuit: Circuit) -> str:
    try:
        wanted = needs(circuit)
    except HipposimError as error:
        return f"Memory: not predicted, as {error}"
    usual, most = ((PYTHON_BYTES + wanted.total(learning)) / 1e6 for learning in (False, True))
    learning = f", or {most:,.0f} MB once it learns" if wanted.to_learn else ""
    return f"Memory: about {usual:,.0f} MB{learning}, plus recorded variables"


def require(circuit: Circuit, size_bytes: float, learning: bool) -> None:
    """Refuse to take `size_bytes` more, if they are not free, and name a size that would fit."""
    if size_bytes > machine.free_memory():
        purpose = f"the model '{circuit.name}'" + ", while it learns," * learning
        machine.require_memory(size_bytes, purpose, _size_that_fits(circuit, learning))


def _size_that_fits(circuit: Circuit, learning: bool) -> str:
    free = 0.9 * machine.free_memory()
    share = min(free / needs(circuit).total(learning), 0.9)
    scale = circuit.document.get("parameters", {}).get("scale")
    if isinstance(scale, int | float | str):
        try:
            smaller = float(f"{share * float(scale):.2g}")
            if needs(load_model(circuit, {"scale": smaller})).total(learning) < free / 0.9:
                return f"It would fit with --set scale={smaller:g}."
        except (HipposimError, ValueError):
            pass  # in this model, `scale` means something else
    cells = share * circuit.size
    return f"With the same fan-ins, about {float(f'{cells:.2g}'):,.0f} cells in all would fit."
