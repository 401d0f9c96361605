"""What the CPU's and the GPU's kernels for a population have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from hipposim.circuit import Population
from hipposim.engines.compiled.layout import LAST_SPIKE, Layout
from hipposim.engines.compiled.pathways import Pathway
from hipposim.engines.generation.writer import Block, Writer
from hipposim.engines.lowering.cells import AWAKE, STEPS_SINCE_SPIKE, CellProgram, stored_variables
from hipposim.engines.lowering.graph import Leaf, Level, Node, frontier, walk
from hipposim.engines.lowering.synapses import SYNAPSE_STEPS, TARGET, Effect

MAX_WINDOW = 32  # a tile's list of spikes begins with an end mark for each step of a window

_KEYS = "shuffle_keys(counter)"
_SERIES_COST = 20  # in simple operations


def is_exponential(node: Node) -> bool:
    return node.operation in ("exp", "exprel") and node.level == Level.STATE


class PopulationKernel(ABC):
    """Advances a tile of cells through a window of steps. `c` is a cell's place in the tile.

    Each step runs in Brian2's order: record, integrate, threshold, on_pre, on_post, reset.
    """

    def __init__(
        self, cells: Population, program: CellProgram, pathways: Sequence[Pathway], real: str
    ) -> None:
        self.cells, self.program, self.pathways, self.real = cells, program, pathways, real
        self.update = dict(program.update)
        self.variables = stored_variables(cells)
        self.variables += [AWAKE] if AWAKE in self.update else []
        for pathway in pathways:
            self.update |= pathway.program.target_update
            self.variables += pathway.program.target_rows.values()
        roots = [*self.update.values(), program.may_fire, *program.reset.values()]
        roots += [program.threshold] if program.threshold else []
        self.per_cell_constants = frontier(roots, Level.PER_CELL)
        self.rows: list[str | Node] = [*self.variables, LAST_SPIKE, *self.per_cell_constants]
        self.layout = self._layout(len(self.rows), np.dtype(real))
        for lowered in (pathway.program for pathway in pathways):
            roots += [n for effect in (*lowered.on_pre, *lowered.on_post) for n in effect.nodes]
            roots += lowered.target_on_spike.values()
        self._time_nodes = frontier(roots, Level.TIME)
        self.writer = self._new_writer()
        self._open_tile()
        self._write()

    @cached_property
    def operations(self) -> int:
        """A rough cost of one step of all cells."""
        nodes = [node for node in walk(self.update.values()) if node.level == Level.STATE]
        draws = sum(isinstance(n.value, Leaf) and n.value.scope == "random" for n in nodes)
        each = len(nodes) + _SERIES_COST * (sum(map(is_exponential, nodes)) + 2 * draws)
        return self.cells.size * each * np.dtype(self.real).itemsize // 4

    @abstractmethod
    def _layout(self, rows: int, dtype: np.dtype) -> Layout: ...

    @abstractmethod
    def _new_writer(self) -> Writer: ...

    @abstractmethod
    def _write(self) -> None: ...

    def _open_tile(self) -> None:
        writer, layout = self.writer, self.layout
        offset = f"tile * {layout.rows * layout.stride * layout.dtype.itemsize}"
        self._state = writer.array("state", self.real, offset)
        self._integers = writer.array("state", layout.integer_dtype.name, offset)
        self._first = writer.once(f"tile * {writer.integer('tile_size')}")
        self._count = writer.once(
            f"min({writer.integer('tile_size')}, {writer.integer('size')} - {self._first})"
        )
        self._fired = writer.array("fired", "int32", f"tile * {writer.integer('fired_bytes')}")

    def _read_clock(self) -> None:
        clock = Block(self.writer, "float64", lambda _: self.writer.time("step"))
        self._time_values = {node: clock.number(node) for node in self._time_nodes}

    def _place(self, row: str | Node) -> str:
        memory = self._integers if row == LAST_SPIKE else self._state
        return f"{memory}[c + {self.rows.index(row) * self.layout.stride}]"

    def _store(self, block: Block, values: Mapping[str, Node]) -> None:
        block.store({self._place(name): node for name, node in values.items()})

    def _block(
        self, pathway: Pathway | None = None, known: Mapping[Node, str] | None = None
    ) -> Block:
        """A block for the cell `c`, and for one of its synapses if `pathway` is given."""
        writer, whole = self.writer, self.layout.integer_dtype.name

        def leaf(found: Leaf) -> str:
            if found.scope == "random":
                return writer.draw(
                    found, "step", f"{self._first} + c", "source" if pathway else None
                )
            if found == STEPS_SINCE_SPIKE.value:
                return f"{whole}({whole}(step) - {self._place(LAST_SPIKE)})"
            if found == TARGET.value:
                return f"{self._first} + c"
            if pathway is None or found.scope == "cell":
                return self._place(found.name)
            if found.scope == "terminal":
                return pathway.terminal_leaf(writer, found)
            if found == SYNAPSE_STEPS.value:
                return f"step - {self._synapse_place(pathway, LAST_SPIKE)}"
            return self._synapse_place(pathway, found.name)

        outer = {**self._time_values, **(known or {})}
        outer |= {node: self._place(node) for node in self.per_cell_constants}
        return Block(writer, self.real, leaf, outer.get)

    def _step_block(self, known: Mapping[Node, str] | None = None) -> Block:
        """A block in which a constant refractory period costs one comparison of integers."""
        block, may_fire = self._block(known=known), self.program.may_fire
        if may_fire.operation == ">=" and may_fire.operands[1].level == Level.CONSTANT:
            period = self.writer.constant(may_fire.operands[1], "float64")
            steps = self.writer.once(f"int64(min(max({period}, 0.0), 2.0**31))")
            due = f"{self.layout.integer_dtype.name}(step - {steps})"
            block.define(may_fire, f"{self._place(LAST_SPIKE)} <= {due}")
        return block

    def _mark_spike(self) -> None:
        self.writer.line(f"{self._place(LAST_SPIKE)} = {self.layout.integer_dtype.name}(step)")
        if AWAKE in self.update:
            self.writer.line(f"{self._place(AWAKE)} = {self.real}(0)")

    def _record(self, offset: str = "0", stride: str = "1") -> None:
        writer = self.writer
        starts, probes = writer.array("probe_starts", "int64"), writer.array("probes", "int64")
        loop = f"for probe in range({starts}[tile] + {offset}, {starts}[tile + 1], {stride})"
        with writer.under(loop):
            samples = writer.array("samples", self.real)
            row = f"(step - {writer.integer('run_start')}) * {writer.integer('probe_count')}"
            writer.line(
                f"{samples}[{row} + {probes}[2*probe]] = {self._state}[{probes}[2*probe + 1]]"
            )

    def _synapse_place(self, pathway: Pathway, variable: str) -> str:
        key = f"{pathway.name}/synapse/{variable}"
        values = self.writer.array(key, "int32" if variable == LAST_SPIKE else self.real)
        if pathway.has_table:
            return f"{values}[synapse]"
        # The mask is 0 while all synapses share one value.
        return f"{values}[synapse & {self.writer.integer(f'{key}/mask')}]"

    def _with_and_without_learning(
        self,
        pathway: Pathway,
        effects: tuple[Effect, Effect],
        write: Callable[[Pathway, Effect], None],
    ) -> None:
        frozen, learning = effects
        if frozen == learning:
            if learning.nodes:
                write(pathway, learning)
            return
        switch = self.writer.once(f"{self.writer.array(f'{pathway.name}/learning', 'int64')}[0]")
        for state, effect in enumerate(effects):
            if effect.nodes:
                with self.writer.under(f"if {switch} == {state}"):
                    write(pathway, effect)

    def _carried(self, pathway: Pathway) -> dict[Node, str]:
        places = pathway.carried(self.writer)
        return {node: self.writer.let(f"{self.real}({place})") for node, place in places.items()}

    def _apply(self, pathway: Pathway, effect: Effect, known: Mapping[Node, str]) -> None:
        places = {self._synapse_place(pathway, name): n for name, n in effect.synapse.items()}
        places |= {self._place(name): node for name, node in effect.cell.items()}
        self._block(pathway, known).store(places)
        if LAST_SPIKE in pathway.stored:
            self.writer.line(f"{self._synapse_place(pathway, LAST_SPIKE)} = step")

    def _slots(self, pathway: Pathway) -> tuple[str, str]:
        """The first slot that reaches into this tile, and the number that do."""
        slots = self.writer.once(
            f"slot_range({pathway.rule(self.writer)}, {self._first}, {self._count})"
        )
        return f"{slots}[0]", f"{slots}[1]"

    def _open_slot(self, pathway: Pathway, slot: str, source: str = "source") -> None:
        given = f"{pathway.rule(self.writer)}, {source}, {slot}, {self._first}"
        self.writer.line(f"edge, counter = {pathway.projection.rule}_slot({given})")

    def _computed_target(self, pathway: Pathway, void: int, keys: str = _KEYS) -> str:
        """The cell that `source` contacts in the open slot, or `void`."""
        projection, rule = pathway.projection, pathway.rule(self.writer)
        own = f"source - {self._first}" if projection.is_recurrent else "-1"
        given = f"source, {keys}" if projection.rule == "fixed" else "counter"
        offset = f"{projection.rule}_offset({rule}, {given})"
        return f"within({rule}, edge, {offset}, {self._count}, {own}, {void})"

    def _computed_synapse(self, pathway: Pathway, slot: str) -> str:
        return f"source * {self.writer.integer(f'{pathway.name}/slots')} + {slot}"

    def _listed_targets(self, pathway: Pathway) -> tuple[str, str, str]:
        """The range of the synapses from `source` into this tile, and the table of their cells."""
        writer = self.writer
        starts = writer.array(f"{pathway.name}/starts", "int32")
        row = writer.let(f"source * {writer.integer('tiles')} + tile")
        targets = writer.array(f"{pathway.name}/targets", "uint16")
        return f"int64({starts}[{row}])", f"int64({starts}[{row} + 1])", targets

    def _listed_inputs(self, pathway: Pathway) -> tuple[str, str]:
        starts = self.writer.array(f"{pathway.name}/incoming_starts", "int32")
        return f"{starts}[{self._first} + c]", f"{starts}[{self._first} + c + 1]"

    def _open_listed_input(self, pathway: Pathway) -> None:
        for name, table in (("synapse", "incoming"), ("source", "incoming_sources")):
            values = self.writer.array(f"{pathway.name}/{table}", "int32")
            self.writer.line(f"{name} = int64({values}[incoming])")

    def _computed_inputs(self, pathway: Pathway) -> str:
        """Set the `slot` of the cell `c`. Returns the source of its input number `incoming`."""
        writer, rule = self.writer, pathway.rule(self.writer)
        writer.line(f"slot = ({self._first} + c) // {rule}.width")
        self._open_slot(pathway, "slot", source="0")
        keys = writer.let(_KEYS)
        return f"fixed_source({rule}, c - edge, incoming, {keys})"

    def _on_post_at(self, pathway: Pathway, effect: Effect) -> None:
        """At one input of the cell `c`: from `source` in `slot`, or the listed `incoming`."""
        if pathway.has_table:
            self._open_listed_input(pathway)
        else:
            if pathway.projection.is_recurrent:
                with self.writer.under(f"if source == {self._first} + c"):
                    self.writer.line("continue")
            self.writer.line(f"synapse = {self._computed_synapse(pathway, 'slot')}")
        pathway.find_record(self.writer)
        self._apply(pathway, effect, {})
