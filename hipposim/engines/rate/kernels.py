"""Generates the rate engine's kernels. Each does its part of one step.

A kernel is given the step's start and length in units of dt, and the bin that it is counted in.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from hipposim.engines.generation.writer import Block, Writer
from hipposim.engines.lowering.calculus import formula, substituting
from hipposim.engines.lowering.graph import ONE, ZERO, Leaf, Level, Node, frontier, leaf
from hipposim.engines.lowering.synapses import SOURCE, TARGET
from hipposim.engines.rate import siegert, transmission
from hipposim.engines.rate.continuous import ContinuousSynapses
from hipposim.engines.rate.rows import BLOCK, Rows
from hipposim.engines.rate.stages import RATE_ROW, STEP, Pass, Stage
from hipposim.engines.rate.synapses import ARRIVING_ROW, PENDING_ROW, Channel, MeanSynapses

# Expected spikes. A cell's synapses learn once it has so many; fewer wait for a later bin.
LEARNING_QUANTUM = 0.1

_SHARE = leaf("share", "#share", Level.STATE)


class Kernel:
    """Code for the cells `rows`. `c` is one of them, and `source` a cell that contacts it."""

    def __init__(self, rows: Rows, all_rows: Mapping[str, Rows]) -> None:
        self.writer = Writer("bin", [siegert, transmission])
        self.rows, self._all_rows, self._real = rows, all_rows, rows.real
        self.per_cell_constants: list[Node] = []
        self._commons: dict[str, str] = {}
        self._projection = self._source = ""

    def cell_passes(self, passes: Sequence[Pass]) -> None:
        for each in passes:
            with ExitStack() as around:
                if each.is_noise:
                    around.enter_context(self._when_noise_is_renewed())
                if each.turns > 1:
                    around.enter_context(self.writer.under(f"for turn in range({each.turns})"))
                self._loop(self.rows, "c", each)

    def _when_noise_is_renewed(self) -> AbstractContextManager[None]:
        return self.writer.under(f"if first_step % {self.writer.integer('noise_steps')} == 0")

    def count_spikes(self) -> None:
        writer, size = self.writer, self.rows.count(self.writer)
        counts = writer.array(f"{self.rows.key}/counts", "float32")
        step = self._block({}).number(STEP)
        with writer.under(f"for c in range({size})"):
            writer.line(
                f"{counts}[bin * {size} + c] += {self.rows.place(writer, RATE_ROW, 'c')} * {step}"
            )

    def receive(self, synapses: MeanSynapses, lag: int) -> None:
        """Take the sources' rates from `lag` steps ago, through the terminals, to the targets."""
        writer, terminals = self.writer, self._enter(synapses)
        if lag:
            rate = self._all_rows[self._source].place(writer, RATE_ROW, "source")
            arriving = terminals.place(writer, ARRIVING_ROW, "source")
            self._delay(rate, arriving, terminals.count(writer))
        flows = [channel.flow(1) for channel in synapses.channels]
        self._loop(terminals, "source", Pass([*synapses.at_terminals, *flows]))
        for channel in synapses.channels:
            self._transmit(channel, 1, terminals, synapses.is_dense)
            if 2 in channel.powers:
                with self._when_noise_is_renewed():
                    self._loop(terminals, "source", Pass([channel.flow(2)]))
                    self._transmit(channel, 2, terminals, synapses.is_dense)

    def learn(self, synapses: MeanSynapses) -> None:
        """At the end of each bin, apply the spikes that are expected to have come in it."""
        writer, terminals, name = self.writer, self._enter(synapses), synapses.projection.name
        bin_steps, stop = writer.integer("bin_steps"), f"{writer.array('phase_stop', 'int64')}[0]"
        switch = writer.constant(leaf("parameter", f"{name}.learning", Level.CONSTANT), "float64")
        is_on = "True" if synapses.changes_while_frozen else f"{switch} != 0"
        sides = (
            (synapses.on_pre, terminals, "source", PENDING_ROW, self._outgoing),
            (synapses.on_post, self.rows, "c", f"{name}.{PENDING_ROW}", self._incoming),
        )
        for effect, rows, index, row, each_synapse in (side for side in sides if side[0]):
            pending = rows.place(writer, row, index)
            with (
                writer.under(
                    f"if (first_step + steps) % {bin_steps} == 0 or first_step + steps == {stop}"
                ),
                writer.under(f"for {index} in range({rows.count(writer)})"),
            ):
                with writer.under(f"if not ({is_on})"):
                    writer.line(f"{pending} = 0")
                with writer.under(f"if {pending} >= {LEARNING_QUANTUM}"):
                    # At most one spike at a time, so that a weight keeps within its bounds.
                    writer.line(f"portions = int64({pending}) + 1")
                    writer.line(f"share = {pending} / portions")
                    writer.line(f"{pending} = 0")
                    with each_synapse():
                        self._change(synapses, effect, terminals)

    def sum_over_synapses(self, synapses: ContinuousSynapses) -> None:
        self._enter(synapses)
        self._loop(self.rows, "c", Pass([dict.fromkeys(synapses.sums, ZERO)]))
        with self._each_synapse(synapses.sums) as block:
            for row, term in synapses.sums.items():
                self.writer.line(
                    f"{self.rows.place(self.writer, row, 'c')} += {block.number(term)}"
                )

    def advance_synapses(self, synapses: ContinuousSynapses) -> None:
        self._enter(synapses)
        with self._each_synapse(synapses.update) as block:
            block.store({self._at_synapse(name): node for name, node in synapses.update.items()})

    def _enter(self, synapses: MeanSynapses | ContinuousSynapses) -> Rows:
        self._projection, self._source = synapses.projection.name, synapses.projection.source.name
        return self._all_rows[self._projection]

    def _block(self, known: Mapping[Node, str], index: str = "c", real: str = "") -> Block:
        """`index` is what the loop counts, and so what random numbers differ by."""
        writer = self.writer

        def source_of(found: Leaf) -> str:
            if found in (SOURCE.value, TARGET.value):
                return "source" if found == SOURCE.value else "c"
            match found.scope:
                case "cell":
                    return self.rows.place(writer, found.name, "c")
                case "terminal" | "source":
                    owner = self._projection if found.scope == "terminal" else self._source
                    return self._all_rows[owner].place(writer, found.name, "source")
                case "local":
                    return self.rows.place(writer, found.name, "lane")
                case "synapse":
                    return self._at_synapse(found.name)
                case "random":
                    return writer.draw(found, "first_step", index)
                case "time":
                    return writer.time("first_step")
                case "step":
                    return writer.time(
                        "steps" if found == STEP.value else writer.integer(found.name)
                    )
                case "common":
                    return self._commons[found.name]
            return found.scope  # turn and share

        return Block(writer, real or self._real, source_of, known.get)

    def _before_loop(self, nodes: Sequence[Node]) -> dict[Node, str]:
        """What is the same for all cells, and the rows of the constants that are not."""
        block = self._block({}, real="float64")
        known = {node: block.number(node) for node in frontier(nodes, Level.TIME)}
        for node in frontier(nodes, Level.PER_CELL):
            self.per_cell_constants += [] if node in self.per_cell_constants else [node]
            known[node] = self.rows.place(self.writer, node, "c")
        return known

    def _loop(self, rows: Rows, index: str, work: Pass) -> None:
        """Short loops over whole blocks vectorise best. The spare cells do no harm."""
        writer = self.writer
        nodes = [node for stage in (*work.stages, *work.if_awake) for node in stage.values()]
        if not nodes:
            return
        outside = self._before_loop([*nodes, work.wakes])

        def each_cell(stages: Sequence[Stage], wakes: Node) -> None:
            for stage in filter(None, stages):
                with writer.under(f"for lane in range({BLOCK})"):
                    writer.line(f"{index} = block + lane")
                    places = {
                        rows.place(writer, row, "lane" if row[0] == "~" else index): node
                        for row, node in stage.items()
                    }
                    self._block(outside, index).store(places)
            if wakes is not ZERO:
                with writer.under(f"for lane in range({BLOCK})"):
                    writer.line(f"{index} = block + lane")
                    writer.line(f"awake |= {self._block(outside, index).truth(wakes)}")

        with writer.under(f"for block in range(0, {rows.count(writer)}, {BLOCK})"):
            writer.line("awake = False")
            each_cell(work.stages, work.wakes)
            if work.if_awake:
                with writer.under("if awake"):
                    each_cell(work.if_awake, ZERO)

    def _array(self, name: str, dtype: str) -> str:
        return self.writer.array(f"{self._projection}/{name}", dtype)

    def _at_synapse(self, variable: str) -> str:
        return f"{self._array(f'synapse/{variable}', self._real)}[synapse]"

    @contextmanager
    def _outgoing(self) -> Iterator[None]:
        starts = self._array("starts", "int64")
        with self.writer.under(f"for synapse in range({starts}[source], {starts}[source + 1])"):
            self.writer.line(f"c = int64({self._array('targets', 'int32')}[synapse])")
            yield

    @contextmanager
    def _incoming(self) -> Iterator[None]:
        starts = self._array("incoming_starts", "int32")
        with self.writer.under(f"for incoming in range({starts}[c], {starts}[c + 1])"):
            self.writer.line(f"synapse = int64({self._array('incoming', 'int32')}[incoming])")
            self.writer.line(
                f"source = int64({self._array('incoming_sources', 'int32')}[incoming])"
            )
            yield

    @contextmanager
    def _each_synapse(self, stage: Stage) -> Iterator[Block]:
        nodes = list(stage.values())
        block = self._block(self._before_loop(nodes), "synapse")
        with self.writer.under(
            f"for source in range({self._all_rows[self._source].count(self.writer)})"
        ):
            for node in frontier(nodes, Level.TERMINAL):
                block.number(node)
            with self._outgoing():
                yield block

    def _delay(self, rate: str, arriving: str, sources: str) -> None:
        """A ring holds the mean rate in each whole step, to which a cut step adds its part."""
        writer, ring = self.writer, self._array("ring", self._real)
        whole, slots = writer.integer("rate_steps"), writer.integer(f"{self._projection}/slots")
        newest, oldest = (
            writer.let(f"(first_step // {whole} + {ahead}) % {slots} * {sources}")
            for ahead in (0, 1)
        )
        kept = writer.let(f"{self._real}(first_step % {whole} != 0)")
        with writer.under(f"for source in range({sources})"):
            slot = f"{ring}[{newest} + source]"
            writer.line(f"{slot} = {kept} * {slot} + {rate} * {self._real}(steps / {whole})")
            writer.line(f"{arriving} = {ring}[{oldest} + source]")

    def _transmit(self, channel: Channel, power: int, terminals: Rows, is_dense: bool) -> None:
        writer, due = self.writer, self._array("due", "int32")
        flow, size, sent, error, common, changes = (
            terminals.pointer(writer, channel.row(kind, power))
            for kind in ("flow", "size", "sent", "error", "common", "change")
        )
        self._commons[channel.row("common", power)] = f"{common}[0]"
        arguments = (terminals.count(writer), flow, size, sent, error, common, due, changes)
        count = writer.let(f"send({', '.join(arguments)})")
        with writer.under(f"for place in range({count})"):
            writer.line(f"source = int64({due}[place])")
            factors = [writer.let(f"{changes}[place]")]
            if channel.weight is ONE and is_dense:
                each_target = self._whole_row()
                factors.append(f"{self._real}(contacts[c])")
            else:
                each_target = self._outgoing()
                factors += (
                    [] if channel.weight is ONE else [self._at_synapse(channel.weight_key)] * power
                )
            with each_target:
                received = self.rows.place(writer, channel.row("received", power), "c")
                writer.line(f"{received} += {' * '.join(factors)}")

    @contextmanager
    def _whole_row(self) -> Iterator[None]:
        writer, size = self.writer, self.rows.count(self.writer)
        matrix = writer.integer(f"{self._projection}/matrix")
        writer.line(f"contacts = pointer({matrix} + source * {size}, np.uint8)")
        with writer.under(f"for c in range({size})"):
            yield

    def _change(self, synapses: MeanSynapses, effect: Stage, terminals: Rows) -> None:
        """Let one synapse learn, and correct the sums that its target keeps."""
        writer = self.writer
        weighted = [channel for channel in synapses.channels if channel.weight is not ONE]
        before = [writer.let(self._at_synapse(channel.weight_key)) for channel in weighted]
        own = {name: leaf("synapse", name, Level.STATE) for name in effect}
        after = {n: formula("y + s*(z - y)", y=own[n], s=_SHARE, z=z) for n, z in effect.items()}
        updated = substituting({own[name]: node for name, node in after.items()})
        after |= {channel.weight_key: updated(channel.weight) for channel in weighted}
        with writer.under("for _ in range(portions)"):
            self._block({}).store({self._at_synapse(name): n for name, n in after.items()})
        for channel, old in zip(weighted, before, strict=True):
            new = writer.let(self._at_synapse(channel.weight_key))
            with writer.under(f"if {new} != {old}"):
                for power, change in ((1, f"{new} - {old}"), (2, f"{new} * {new} - {old} * {old}")):
                    change = writer.let(change)
                    sent = terminals.place(writer, channel.row("sent", power), "source")
                    for kind, added in (("received", f"{change} * {sent}"), ("weights", change)):
                        writer.line(
                            f"{self.rows.place(writer, channel.row(kind, power), 'c')} += {added}"
                        )
