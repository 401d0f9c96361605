"""A projection as kernels see it: where its synapses are kept, and what its spikes carry.

A window of steps is no longer than the shortest delay, so every spike that arrives in it is
already known. Before it, each one's terminal works out what it carries to all of its synapses.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipposim import wiring
from hipposim.circuit import Projection
from hipposim.engines.compiled.layout import LAST_SPIKE
from hipposim.engines.generation.writer import Block, Writer
from hipposim.engines.lowering.graph import Leaf, Level, Node, frontier
from hipposim.engines.lowering.synapses import (
    SOURCE,
    SYNAPSE_STEPS,
    TERMINAL_STEPS,
    SynapseProgram,
    lower_synapses,
)
from hipposim.errors import at

# A table is faster than computing while it is small enough to stay in cache.
MAX_LISTED_SYNAPSES = 2_000_000
# A terminal's record: the step of its last spike, where its record before that is kept, variables.
RECORD_HEADER = 2


def pathway_of(projection: Projection) -> "Pathway":
    if (program := projection.derived.get("program")) is None:
        with at(f"projections.{projection.name}"):
            program = projection.derived["program"] = lower_synapses(projection)
    rules = ("fixed",) if program.is_individual else ("fixed", "probability")
    is_computed = projection.rule in rules and projection.expected_synapses > MAX_LISTED_SYNAPSES
    return Pathway(projection, program, not is_computed)


@dataclass(frozen=True)
class Pathway:
    """With a table, synapses are numbered in edge order; without, by source and then by slot."""

    projection: Projection
    program: SynapseProgram
    has_table: bool

    @property
    def name(self) -> str:
        return self.projection.name

    @cached_property
    def payload(self) -> list[Node]:
        """What a spike carries from its terminal to its synapses."""
        return frontier([n for effect in self.program.on_pre for n in effect.nodes], Level.TERMINAL)

    @property
    def record_width(self) -> int:
        return RECORD_HEADER + len(self.program.terminal_variables)

    @property
    def has_terminal_kernel(self) -> bool:
        return bool(self.payload or self.program.terminal_variables)

    @property
    def searches_by_target(self) -> bool:
        return any(effect.nodes for effect in self.program.on_post)

    @cached_property
    def stored(self) -> list[str]:
        """What is kept at each synapse."""
        return self.program.synapse_variables + [LAST_SPIKE] * self.program.reads(SYNAPSE_STEPS)

    def written(self, learning: int) -> set[str]:
        effects = self.program.on_pre[learning], self.program.on_post[learning]
        return {name for e in effects for name in e.synapse} | {LAST_SPIKE} & {*self.stored}

    @property
    def slots(self) -> int:
        return -(-self.projection.target.size // wiring.slot_width(self.projection))

    def numbers(self, edges: wiring.Edges) -> np.ndarray:
        """The number of each synapse."""
        if self.has_table:
            return np.arange(len(edges.sources))
        slots = edges.targets // wiring.slot_width(self.projection)
        return np.asarray(edges.sources.astype(np.int64) * self.slots + slots)

    def rule(self, writer: Writer) -> str:
        numbers, last = writer.array(f"{self.name}/rule", "float64"), len(wiring.Rule._fields) - 1
        whole = ", ".join(f"int64({numbers}[{k}])" for k in range(last))
        return writer.once(f"Rule({whole}, {numbers}[{last}])")

    def arrivals(self, writer: Writer) -> tuple[str, str]:
        """The range of the spikes that arrive at `step`, in their population's log."""
        return self.first_arrival(writer, "step"), self.first_arrival(writer, "step + 1")

    def first_arrival(self, writer: Writer, step: str) -> str:
        starts, lag = self._log(writer)
        return f"{starts}[{step} - {lag}]"

    def open_arrival(self, writer: Writer) -> None:
        """Given `spike`, set its `source`, and `event`, which counts from the window's start."""
        first = writer.once(self.first_arrival(writer, "first_step"))
        cells = writer.array(f"{self.projection.source.name}/cells", "int32")
        writer.line(f"source = int64({cells}[spike])")
        writer.line(f"event = spike - {first}")

    def _log(self, writer: Writer) -> tuple[str, str]:
        lag = f"{writer.integer(f'{self.name}/lag')} + {writer.array('origin', 'int64')}[0]"
        return writer.array(f"{self.projection.source.name}/starts", "int64"), writer.once(lag)

    def carried(self, writer: Writer) -> dict[Node, str]:
        """The places of the payload of `event`."""
        if not self.payload:
            return {}
        payload, count = writer.array(f"{self.name}/payload", "float64"), len(self.payload)
        return {node: f"{payload}[event * {count} + {k}]" for k, node in enumerate(self.payload)}

    def terminal_leaf(self, writer: Writer, leaf: Leaf) -> str:
        """The source of a terminal's value, given `source` and the offset `record`."""
        if leaf == SOURCE.value:
            return "source"
        records = writer.array(f"{self.name}/records", "float64")
        if leaf == TERMINAL_STEPS.value:
            return f"step - {records}[record]"
        column = RECORD_HEADER + self.program.terminal_variables.index(leaf.name)
        return f"{records}[record + {column}]"

    def find_record(self, writer: Writer) -> None:
        """Set `record` to the terminal of `source`, as it was at `step`."""
        if self.program.terminal_variables:
            records = writer.array(f"{self.name}/records", "float64")
            writer.line(f"record = source * {self.record_width}")
            with writer.under(f"while {records}[record] > step"):
                writer.line(f"record = int64({records}[record + 1])")

    def update_terminal(self, writer: Writer) -> None:
        """What the arrival of `spike` does at its terminal."""
        records, width = writer.array(f"{self.name}/records", "float64"), self.record_width

        def leaf(found: Leaf) -> str:
            is_time = found.scope == "time"
            return writer.time("step") if is_time else self.terminal_leaf(writer, found)

        self.open_arrival(writer)
        writer.line(f"record = source * {width}")
        if self.searches_by_target:
            # A target that fires earlier in the window must still find the terminal as it was.
            writer.line(f"kept = ({writer.integer(f'{self.name}/sources')} + event) * {width}")
            for column in range(width):
                writer.line(f"{records}[kept + {column}] = {records}[record + {column}]")
            writer.line(f"{records}[record + 1] = kept")
        values = {place: node for node, place in self.carried(writer).items()}
        for name, node in self.program.on_arrival.items():
            values[self.terminal_leaf(writer, Leaf("terminal", name))] = node
        Block(writer, "float64", leaf).store(values)
        writer.line(f"{records}[record] = step")
