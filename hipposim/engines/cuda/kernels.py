"""Generates the GPU's kernels. A block holds a tile, and each thread a cell, in registers.

To deliver spikes, all threads look up the targets of a batch of arrivals, which may span many
steps, and set a bit for each hit in the block's `inbox`. Each then applies what its own cell got,
at its step and in the order of arrival. Runs therefore repeat exactly.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from hipposim.engines.compiled.layout import Layout
from hipposim.engines.compiled.pathways import Pathway
from hipposim.engines.compiled.population import MAX_WINDOW, PopulationKernel
from hipposim.engines.cuda import window_end
from hipposim.engines.cuda.writer import DeviceWriter
from hipposim.engines.lowering.graph import Node
from hipposim.engines.lowering.synapses import Effect
from hipposim.errors import HipposimError

THREADS = window_end.THREADS

_SHIFT = 5  # a word of the inbox has 2**5 bits
_MAIL_WORDS = 40  # for each cell, among all its projections: 48 kB holds few more
_LANES = 8  # threads that share the listed synapses of one spike


def _word(bit: str) -> str:
    """Python's // and % would cost several instructions, for the sake of negative numbers."""
    return f"({bit} >> {_SHIFT})"


def _within_word(bit: str) -> str:
    return f"({bit} & {2**_SHIFT - 1})"


def _words_per_step() -> int:
    return -(-THREADS >> _SHIFT)


def inbox_words() -> int:
    """Rows of mail, with a word for each cell; then for each step, a bit for each that fires."""
    return _MAIL_WORDS * THREADS + MAX_WINDOW * _words_per_step()


def terminal_kernel(pathway: Pathway) -> DeviceWriter:
    writer = DeviceWriter()
    first, last = pathway.arrivals(writer)
    with writer.under("for step in range(first_step, first_step + steps)"):
        with writer.under(f"for spike in range({first} + thread, {last}, {THREADS})"):
            pathway.update_terminal(writer)
        writer.barrier()  # a source may fire again in the next step
    return writer


class BlockKernel(PopulationKernel):
    writer: DeviceWriter
    _in_registers = True

    def _layout(self, rows: int, dtype: np.dtype) -> Layout:
        return Layout(self.cells.size, rows, dtype, THREADS)

    def _new_writer(self) -> DeviceWriter:
        return DeviceWriter()

    def _place(self, row: str | Node) -> str:
        return f"row{self.rows.index(row)}" if self._in_registers else super()._place(row)

    @contextmanager
    def _in_memory(self) -> Iterator[None]:
        self._in_registers = False
        yield
        self._in_registers = True

    def _spill(self) -> None:
        """Write the registers back, for other threads or for the next window."""
        for row in self.rows[: len(self.variables) + 1]:
            self.writer.line(f"{super()._place(row)} = {self._place(row)}")

    def _lines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.writer.line(line)

    def _write(self) -> None:
        writer = self.writer
        if len(self.pathways) > _MAIL_WORDS:
            raise HipposimError(
                f"'{self.cells.name}' gets {len(self.pathways)} projections, and the engine 'cuda' "
                f"takes at most {_MAIL_WORDS}; use --engine compiled"
            )
        self._lines(["c = thread", f"total = {MAX_WINDOW}"])
        self._lines(f"seen{number} = 0" for number in range(len(self.pathways)))
        firing = f"range({_MAIL_WORDS * THREADS} + thread, {inbox_words()}, {THREADS})"
        with writer.under(f"for word in {firing}"):
            writer.line("words[word] = 0")
        writer.barrier()
        for row in self.rows:
            writer.line(f"{self._place(row)} = {super()._place(row)}")
        with writer.under("for step in range(first_step, first_step + steps)"):
            self._read_clock()
            probes = writer.array("probe_starts", "int64")
            with writer.under(f"if {writer.once(f'{probes}[tile + 1] > {probes}[tile]')}"):
                self._spill()
                writer.barrier()
                with writer.section():
                    self._record("thread", str(THREADS))
            self._integrate()
            for number, pathway in enumerate(self.pathways):
                self._deliver(number, pathway)
            with writer.under("if total > before"):
                for pathway in self.pathways:
                    effects = pathway.program.on_post
                    with writer.section():
                        self._with_and_without_learning(pathway, effects, self._on_post)
                    with writer.under("if fires"):
                        self._store(self._block(), pathway.program.target_on_spike)
                with writer.under("if fires"):
                    self._store(self._block(), self.program.reset)
        self._spill()
        finite = " and ".join(f"math.isfinite({self._place(name)})" for name in self.variables)
        with writer.under(f"if c < {self._count} and not ({finite or True})"):
            writer.line(f"{writer.array('fault', 'int64')}[0] = 1")

    def _integrate(self) -> None:
        writer, program = self.writer, self.program
        writer.line("fires = False")
        with writer.under(f"if c < {self._count}"):
            block = self._step_block()
            may_fire = block.truth(program.may_fire)
            self._store(block, self.update)
            if program.threshold is not None:
                writer.line(f"fires = {may_fire} & {self._block().truth(program.threshold)}")
        first = f"{_MAIL_WORDS * THREADS} + (step - first_step) * {_words_per_step()}"
        own, bit = f"{first} + {_word('c')}", f"(1 << {_within_word('c')})"
        with writer.under("if fires"):
            writer.line(f"cuda.atomic.or_(inbox, {own}, uint32({bit}))")
        self._lines(["before = total", "total += int64(cuda.syncthreads_count(int32(fires)))"])
        with writer.under("if fires"):
            writer.line(f"place = before + int64(cuda.popc(uint32(words[{own}] & ({bit} - 1))))")
            with writer.under(f"for word in range({first}, {own})"):
                writer.line("place += int64(cuda.popc(words[word]))")
            writer.line(f"{self._fired}[place] = {self._first} + c")
            self._mark_spike()
        with writer.under("if c == 0"):
            writer.line(f"{self._fired}[step - first_step] = total")

    def _deliver(self, number: int, pathway: Pathway) -> None:
        """`seen` counts the arrivals since the window began. They are read a word at a time."""
        writer, seen = self.writer, f"seen{number}"
        rows = 2 ** int(math.log2(_MAIL_WORDS // len(self.pathways)))
        first = writer.once(pathway.first_arrival(writer, "first_step"))
        own = f"{number * rows * THREADS} + thread"
        writer.line(f"due = {pathway.first_arrival(writer, 'step + 1')} - {first}")
        with writer.under(f"while {seen} < due"):
            self._lines([f"batch = {first} + {seen}", f"bit = {seen} & {(rows << _SHIFT) - 1}"])
            with writer.under("if bit == 0"), writer.section():
                last = pathway.first_arrival(writer, "first_step + steps")
                writer.line(f"count = min({rows << _SHIFT}, {last} - batch)")
                with writer.under(f"for word in range({_word('count - 1')} + 1)"):
                    writer.line(f"words[{own} + word * {THREADS}] = 0")
                writer.barrier()
                self._post(pathway, number * rows)
                writer.barrier()
            writer.line(f"taken = min({2**_SHIFT} - {_within_word('bit')}, due - {seen})")
            writer.line(f"mail = int64(words[{own} + {_word('bit')} * {THREADS}])")
            writer.line(f"mail = uint32(mail >> {_within_word('bit')} & (1 << taken) - 1)")
            writer.line(f"{seen} += taken")
            self._with_and_without_learning(pathway, pathway.program.on_pre, self._on_pre)

    def _on_pre(self, pathway: Pathway, effect: Effect) -> None:
        writer = self.writer
        with writer.under("while mail"):
            writer.line("spike = batch + int64(cuda.ffs(mail)) - 1")
            writer.line("mail = uint32(int64(mail) & int64(mail) - 1)")
            pathway.open_arrival(writer)
            self._find_synapse(pathway)
            self._apply(pathway, effect, self._carried(pathway))

    def _post(self, pathway: Pathway, row: int) -> None:
        """Set bit `k` in the mail of each target of arrival `k` of the batch."""
        writer = self.writer
        slot, lanes = ("", str(_LANES)) if pathway.has_table else self._slots(pathway)
        with writer.under(f"for item in range(thread, count * {lanes}, {THREADS})"):
            writer.line(f"k = int64(uint32(item) // uint32({lanes}))")
            self._lines([f"lane = item - k * {lanes}", "spike = batch + k"])
            pathway.open_arrival(writer)
            if pathway.has_table:
                first, last, targets = self._listed_targets(pathway)
                header = f"for synapse in range({first} + lane, {last}, {_LANES})"
                target = f"{targets}[synapse]"
            else:
                self._open_slot(pathway, f"{slot} + lane")
                target = writer.let(self._computed_target(pathway, void=-1))
                header = f"if {target} >= 0"
            with writer.under(header):
                word = f"uint32(({row} + {_word('k')}) * {THREADS} + int64({target}))"
                writer.line(f"cuda.atomic.or_(inbox, {word}, uint32(1 << {_within_word('k')}))")

    def _find_synapse(self, pathway: Pathway) -> None:
        """Set `synapse` to the one from `source` to the cell `c`."""
        writer = self.writer
        if pathway.stored and pathway.has_table:
            first, last, targets = self._listed_targets(pathway)
            writer.line(f"synapse, beyond = {first}, {last}")
            with writer.under("while beyond - synapse > 1"):
                writer.line("middle = (synapse + beyond) // 2")
                halves = f"(synapse, middle) if {targets}[middle] > c else (middle, beyond)"
                writer.line(f"synapse, beyond = {halves}")
        elif pathway.stored:
            slot = writer.once(f"({self._first} + thread) // {pathway.rule(writer)}.width")
            writer.line(f"synapse = {self._computed_synapse(pathway, slot)}")

    def _on_post(self, pathway: Pathway, effect: Effect) -> None:
        """All threads share a cell's synapses, unless those change the cell one after another."""
        writer = self.writer
        with writer.under("if fires"):
            if effect.cell:
                return self._each_input(pathway, effect, "0", 1)
            self._spill()
        writer.barrier()
        with writer.under("for spike in range(before, total)"), self._in_memory():
            writer.line(f"c = {self._fired}[spike] - {self._first}")
            self._each_input(pathway, effect, "thread", THREADS)
        writer.line("c = thread")
        return writer.barrier()

    def _each_input(self, pathway: Pathway, effect: Effect, offset: str, stride: int) -> None:
        if pathway.has_table:
            source, (first, last) = "", self._listed_inputs(pathway)
        else:
            source = self._computed_inputs(pathway)
            first, last = "0", f"{pathway.rule(self.writer)}.fan_in"
        with self.writer.under(f"for incoming in range({first} + {offset}, {last}, {stride})"):
            if source:
                self.writer.line(f"source = int64({source})")
            self._on_post_at(pathway, effect)
