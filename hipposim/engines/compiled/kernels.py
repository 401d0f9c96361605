"""Generates the CPU's kernels, whose loops over cells and over slots the compiler vectorises."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hipposim import wiring
from hipposim.engines.compiled.layout import BLOCK, LAST_SPIKE, Layout, cached_layout
from hipposim.engines.compiled.pathways import Pathway
from hipposim.engines.compiled.population import MAX_WINDOW, PopulationKernel, is_exponential
from hipposim.engines.generation.writer import Writer
from hipposim.engines.lowering.cells import AWAKE, cell
from hipposim.engines.lowering.graph import Node, walk
from hipposim.engines.lowering.synapses import Effect

_FILL_MULTIPLE = 8
_INPUTS_AT_ONCE = 64
_PREFETCH_DISTANCE = 24  # synapses


def terminal_kernel(pathway: Pathway) -> Writer:
    writer = Writer("tile", [wiring])
    first, last = pathway.arrivals(writer)
    with (
        writer.under("for step in range(first_step, first_step + steps)"),
        writer.under(f"for spike in range({first}, {last})"),
    ):
        pathway.update_terminal(writer)
    return writer


class TileKernel(PopulationKernel):
    def _layout(self, rows: int, dtype: np.dtype) -> Layout:
        inputs = [pathway.projection for pathway in self.pathways]
        return cached_layout(self.cells.size, rows, dtype, inputs, self.operations)

    def _new_writer(self) -> Writer:
        return Writer("tile", [wiring])

    def _write(self) -> None:
        writer = self.writer
        computed = [p for p in self.pathways if not p.has_table and p.projection.rule == "fixed"]
        self._keys = {pathway.name: self._shuffle_keys(pathway) for pathway in computed}
        writer.line(f"total = {MAX_WINDOW}")
        with writer.under("for step in range(first_step, first_step + steps)"):
            self._read_clock()
            self._record()
            writer.line("before = total")
            self._integrate()
            writer.line(f"{self._fired}[step - first_step] = total")
            for pathway in self.pathways:
                self._with_and_without_learning(pathway, pathway.program.on_pre, self._on_pre)
            with writer.under("for spike in range(before, total)"):
                writer.line(f"c = {self._fired}[spike] - {self._first}")
                for pathway in self.pathways:
                    self._with_and_without_learning(pathway, pathway.program.on_post, self._on_post)
                    self._store(self._block(), pathway.program.target_on_spike)
                self._store(self._block(), self.program.reset)

    def _scratch(self, name: str, size: int, dtype: str) -> str:
        return self.writer.once(f"scratch({size}, {dtype})  # {name}")

    def _integrate(self) -> None:
        writer, program = self.writer, self.program
        with writer.under(f"for block in range(0, {self._count}, {BLOCK})"):
            staged = self._stage_exponentials()
            writer.line("crossed = False")
            with writer.under(f"for lane in range({BLOCK})"):
                writer.line("c = block + lane")
                block = self._step_block(staged)
                may_fire = block.truth(program.may_fire)
                self._store(block, self.update)
                if program.threshold is None:
                    return
                # A reset ends a crossing. Without one, refractory cells must be left out.
                is_reset = not set(walk([program.threshold])).isdisjoint(map(cell, program.reset))
                crossed = self._block().truth(program.threshold)
                writer.line(f"crossed |= {crossed}" + f" & {may_fire}" * (not is_reset))
            with writer.under("if crossed"), writer.under(f"for lane in range({BLOCK})"):
                writer.line("c = block + lane")
                with writer.under(f"if {self._block().truth(program.threshold)}"):
                    self._fire_if_awake()

    def _stage_exponentials(self) -> dict[Node, str]:
        """In a loop of its own, the processor can overlap the long series of many cells."""
        found = [node for node in walk(self.update.values()) if is_exponential(node)]
        staged: dict[Node, str] = {}
        for node in sorted(found, key=lambda node: len(list(walk([node])))):  # inner ones first
            with self.writer.under(f"for lane in range({BLOCK})"):
                self.writer.line("c = block + lane")
                place = f"{self._scratch(f'stage {len(staged)}', BLOCK, self.real)}[lane]"
                self._step_block(staged).store({place: node})
            staged[node] = place
        return staged

    def _fire_if_awake(self) -> None:
        writer = self.writer
        if AWAKE in self.update:
            awake = f"{self._place(AWAKE)} != 0"
        else:
            awake = self._step_block().truth(self.program.may_fire)
        with writer.under(f"if {awake} and c < {self._count}"):
            writer.line(f"{self._fired}[total] = {self._first} + c")
            writer.line("total += 1")
            self._mark_spike()

    @contextmanager
    def _each_slot(self, pathway: Pathway, source: str = "source") -> Iterator[None]:
        """Over this tile's slots, and a few more: whole vectors are quicker than a remainder."""
        writer, (first, count) = self.writer, self._slots(pathway)
        filled = writer.once(f"({count} + {_FILL_MULTIPLE - 1}) & -{_FILL_MULTIPLE}")
        self._open_slot(pathway, first, source)
        with writer.under(f"for k in range({filled})"):
            yield
            writer.line(f"edge, counter = next_slot({pathway.rule(writer)}, edge, counter)")

    @property
    def _most_slots(self) -> int:
        return self.layout.capacity + 2 * _FILL_MULTIPLE

    def _shuffle_keys(self, pathway: Pathway) -> str:
        """Work out each slot's keys once for the window. Returns the places of slot `k`'s."""
        writer, label = self.writer, f"keys {self.pathways.index(pathway)}"
        memory = self._scratch(label, 4 * self._most_slots, "uint32")
        keys = ", ".join(f"{memory}[k + {row * self._most_slots}]" for row in range(4))
        with self._each_slot(pathway, source="0"):
            writer.line(f"{keys} = shuffle_keys(counter)")
        return f"({keys})"

    def _on_pre(self, pathway: Pathway, effect: Effect) -> None:
        writer = self.writer
        with writer.under("for spike in range({}, {})".format(*pathway.arrivals(writer))):
            pathway.open_arrival(writer)
            carried = self._carried(pathway)
            if pathway.has_table:
                first, last, targets = self._listed_targets(pathway)
                with writer.under(f"for synapse in range({first}, {last})"):
                    writer.line(f"c = int64({targets}[synapse])")
                    self._apply(pathway, effect, carried)
            else:
                self._scatter(pathway, effect, carried)

    def _scatter(self, pathway: Pathway, effect: Effect, carried: dict[Node, str]) -> None:
        """Hash into a buffer in one loop, which vectorises; scatter in a second, which cannot."""
        writer, void, (first, count) = self.writer, self.layout.capacity, self._slots(pathway)
        buffer = self._scratch("targets", self._most_slots, "int32")
        if pathway.stored:
            with writer.under(f"for k in range(0, {count} + 8, 8)"):
                self._prefetch(pathway, self._computed_synapse(pathway, f"{first} + k"))
        with self._each_slot(pathway):
            target = self._computed_target(pathway, void, self._keys.get(pathway.name, ""))
            writer.line(f"{buffer}[k] = {target}")
        with writer.under(f"for k in range({count})"):
            writer.line(f"c = int64(uint32({buffer}[k]))")
            if pathway.stored:  # the synapse of a void slot may be another tile's
                with writer.under(f"if c == {void}"):
                    writer.line("continue")
                writer.line(f"synapse = {self._computed_synapse(pathway, f'{first} + k')}")
            self._apply(pathway, effect, carried)

    def _prefetch(self, pathway: Pathway, synapse: str) -> None:
        for variable in pathway.stored:
            key = f"{pathway.name}/synapse/{variable}"
            size = 4 if variable == LAST_SPIKE else self.layout.dtype.itemsize
            number = f"({synapse}) & {self.writer.integer(f'{key}/mask')}"
            self.writer.line(f"prefetch({self.writer.integer(key)} + {size} * ({number}))")

    def _on_post(self, pathway: Pathway, effect: Effect) -> None:
        writer = self.writer
        if pathway.has_table:
            first, last = self._listed_inputs(pathway)
            table = writer.array(f"{pathway.name}/incoming", "int32")
            with writer.under(f"for incoming in range({first}, {last})"):
                ahead = f"min(incoming + {_PREFETCH_DISTANCE}, {last} - 1)"
                self._prefetch(pathway, f"int64({table}[{ahead}])")
                self._on_post_at(pathway, effect)
            return
        source, fan_in = self._computed_inputs(pathway), f"{pathway.rule(writer)}.fan_in"
        buffer = self._scratch("sources", _INPUTS_AT_ONCE, "int32")
        with writer.under(f"for done in range(0, {fan_in}, {_INPUTS_AT_ONCE})"):
            each = f"for k in range(min({_INPUTS_AT_ONCE}, {fan_in} - done))"
            with writer.under(each):
                writer.line("incoming = done + k")
                writer.line(f"{buffer}[k] = {source}")
            with writer.under(each):  # a target's synapses lie far apart
                writer.line(f"source = int64({buffer}[k])")
                self._prefetch(pathway, self._computed_synapse(pathway, "slot"))
            with writer.under(each):
                writer.line(f"source = int64({buffer}[k])")
                self._on_post_at(pathway, effect)
