"""The rate engine's side of the `Simulator` interface."""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from hipposim import machine
from hipposim.engines.base import Plan, Simulator
from hipposim.engines.compiled.tables import backward_table
from hipposim.engines.generation.constants import PhaseParameters
from hipposim.engines.rate.averaged import MeanCircuit
from hipposim.engines.rate.program import Program, advance
from hipposim.engines.rate.rhythms import warn_of_rhythms
from hipposim.engines.rate.stages import RATE_ROW
from hipposim.engines.rate.state import State, at_synapses, initial_state, start_sums
from hipposim.errors import SimulationError
from hipposim.protocol import Segment
from hipposim.results.recording import ExpectedSpikes

# Updates of cells and synapses between returns to Python, which checks for NaN and for Ctrl+C.
_STRETCH_UPDATES = 2**29
_MAX_STRETCH_STEPS = 2**14
_BYTES_PER_CELL, _BYTES_PER_SYNAPSE = 400, 12


class RateSimulator(Simulator):
    name = "rate"

    def _initial_state(self) -> State:
        circuit = self.circuit
        self.mean = mean = MeanCircuit(circuit)
        cells = circuit.size
        synapses = [(p.expected_synapses, len(p.recordable)) for p in circuit.projections.values()]
        machine.require_memory(
            cells * _BYTES_PER_CELL
            + sum(n * (_BYTES_PER_SYNAPSE + 24 * own) for n, own in synapses),
            f"the model '{circuit.name}', with every synapse listed for the rate engine,",
            "Use fewer cells, or --engine compiled.",
        )
        updates = cells + sum(count for count, _ in synapses)
        self.stretch_steps = self.mean.rate_steps * min(
            max(_STRETCH_UPDATES // updates, 1), _MAX_STRETCH_STEPS
        )
        self.program = cache(lambda per_cell: Program(mean, dict(per_cell)))
        self.tables = {name: self._tables(name) for name in circuit.projections}
        self._state = initial_state(self.mean, self.seed, self.edges)
        for name in self.mean.spiking:
            self._start_sums(name)
        return self._state

    def _tables(self, name: str) -> dict[str, np.ndarray]:
        projection, edges = self.circuit.projections[name], self.edges(name)
        sources = np.arange(projection.source.size + 1, dtype=np.int32)
        tables = {
            "starts": np.searchsorted(edges.sources, sources),
            "targets": edges.targets,
            "due": sources,
        }
        spiking = self.mean.spiking.get(name)
        if spiking and spiking.is_dense:
            tables["matrix"] = np.zeros((projection.source.size, projection.target.size), np.uint8)
            tables["matrix"][edges] = 1
        if spiking and spiking.on_post:
            tables |= backward_table(edges, projection.source.size, projection.target.size)
        return tables

    def _start_sums(self, name: str) -> None:
        start_sums(self._state, self.mean.spiking[name], self.edges(name), self.circuit.precision)

    def _set_synapses(self, projection: str, variable: str, values: np.ndarray) -> None:
        self._state.synapses[projection][variable][:] = values
        if projection in self.mean.spiking:
            self._start_sums(projection)

    def _sampled_steps(self, plan: Plan) -> np.ndarray:
        return self.grid(plan, self.mean.rate_steps, plan.snapshots)[:-1]

    def grid(self, plan: Plan, spacing: int, also: range = range(0)) -> np.ndarray:
        """Multiples of `spacing` in the plan, with the edges of its phases."""
        regular = np.arange(spacing * -(-plan.start // spacing), plan.stop, spacing)
        return np.union1d(regular, [plan.start, *also, *(each.stop for each in plan.segments)])

    def _run(self, plan: Plan) -> tuple[Mapping[str, ExpectedSpikes], Mapping[str, np.ndarray]]:
        with self._timed("build_s"):
            run = _Run(self, self._state, plan)
        with self._timed("simulate_s"):
            counts, samples = run.execute()
        warn_of_rhythms(self.circuit, plan.segments, counts)
        return counts, samples

    def _not_finite(self, key: str, step: int) -> SimulationError:
        return SimulationError(
            f"{key} became NaN or infinite by t = {step * self.circuit.dt:g} s. Shorten rate_dt "
            f"(now {self.mean.rate_steps * self.circuit.dt * 1e3:g} ms), or look for a wrong "
            "sign, a division by zero or rates that grow without bound"
        )


class _Run:
    def __init__(self, simulator: RateSimulator, state: State, plan: Plan) -> None:
        self._simulator, self._state, self._plan = simulator, state, plan
        self._mean, self._circuit = simulator.mean, simulator.circuit
        firing = {n: cells.size for n, cells in self._circuit.populations.items() if cells.fires}
        machine.require_memory(
            (plan.stop - plan.start) / self._mean.bin_steps * (4 * sum(firing.values()) + 200),
            "keeping every cell's rate",
            "Split the run, or lengthen rate_dt.",
        )
        per_cell = tuple((name, simulator._per_cell(plan, name)) for name in self._mean.cells)
        self._program = simulator.program(per_cell)
        self._rows = self._program.rows
        self._bins = simulator.grid(plan, self._mean.bin_steps)
        # np.zeros would leave the kernels to fault in each small page.
        self._counts = {
            n: np.full((len(self._bins) - 1, size), 0, np.float32) for n, size in firing.items()
        }
        self._phase_stop = np.zeros(1, np.int64)
        self._program.bind(self._arguments(), simulator.seed)
        self._load()
        self._probed = np.concatenate(
            [
                np.arange(0),
                *(
                    self._rows[p.part].word_addresses(p.variable, np.asarray(p.cells))
                    for p in plan.traces
                ),
            ]
        )
        self._steps = simulator.grid(plan, self._mean.rate_steps, plan.snapshots)
        self._bin_of_step = np.searchsorted(self._bins, self._steps, "right") - 1
        self._samples = np.empty((len(self._steps) - 1, len(self._probed)), np.int32)
        self._parameters = PhaseParameters(simulator.defaults, self._circuit.dt)

    def _arguments(self) -> dict[str, np.ndarray | int]:
        arguments: dict[str, np.ndarray | int] = {
            "rate_steps": self._mean.rate_steps,
            "bin_steps": self._mean.bin_steps,
            "noise_steps": self._mean.noise_steps,
            "phase_stop": self._phase_stop,
        }
        arguments |= {f"{self._rows[n].key}/counts": counts for n, counts in self._counts.items()}
        for name, tables in self._simulator.tables.items():
            arguments |= {f"{name}/{key}": table for key, table in tables.items()}
            arguments |= {f"{name}/synapse/{v}": a for v, a in self._state.synapses[name].items()}
        for name, ring in self._state.rings.items():
            arguments |= {f"{name}/ring": ring, f"{name}/slots": len(ring)}
        return arguments

    def _load(self) -> None:
        for name, rows in self._rows.items():
            rows.load(self._state.rows[name])

    def _save(self) -> None:
        for name, rows in self._rows.items():
            self._state.rows[name] |= rows.state()

    def execute(self) -> tuple[dict[str, ExpectedSpikes], dict[str, np.ndarray]]:
        plan, simulator = self._plan, self._simulator
        samples = plan.follow(simulator.stretch_steps, self._enter, self._advance, self._snapshot)
        simulator._check_synapses(self._state.synapses, plan.stop)
        columns = self._samples.view(self._circuit.precision)
        for probe in plan.traces:
            samples[probe.key], columns = np.hsplit(columns, [np.asarray(probe.cells).size])
        return {
            n: ExpectedSpikes(self._bins, counts) for n, counts in self._counts.items()
        }, samples

    def _enter(self, segment: Segment) -> None:
        """Give the kernels this segment's parameters and input rates."""
        parameters = self._parameters
        changed = parameters.enter(segment.changes)
        # The program still holds the last run's values when this one starts.
        is_first = segment.start == self._plan.start
        self._program.set_parameters(
            parameters.values, set(parameters.values) if is_first else changed
        )
        self._phase_stop[0] = segment.stop
        first, last = np.searchsorted(self._bins, (segment.start, segment.stop))
        seconds = np.diff(self._bins[first : last + 1])[:, None] * self._circuit.dt
        for name in self._simulator._inputs:
            rates = self._rows[name][RATE_ROW]
            rates[:] = parameters.values[f"{name}.rate"]
            self._counts[name][first:last] = seconds.astype(np.float32) * rates

    def _advance(self, _: Segment, start: int, stop: int) -> None:
        simulator = self._simulator
        first, last = np.searchsorted(self._steps, (start, stop))
        given = [n for n in simulator._inputs if self._circuit.populations[n].given is not None]
        for begin, end in pairwise(range(first, last + 1) if given else (first, last)):
            for name in given:
                self._follow_given(name, begin)
            advance(
                self._program.calls,
                self._steps[begin : end + 1],
                self._bin_of_step[begin:end],
                self._probed,
                self._samples[begin:end],
            )
        for name, cells in self._mean.cells.items():
            rows = self._rows[name]
            if not np.isfinite(rows.memory[: 1 + len(cells.variables), : rows.size]).all():
                found = (v for v in cells.variables if not np.isfinite(rows[v]).all())
                raise simulator._not_finite(f"{name}.{next(found, 'rate')}", stop)
        simulator._report(stop - start)

    def _follow_given(self, name: str, number: int) -> None:
        """Add a user's spikes or rates to an input, as their mean over one step."""
        start, stop = self._steps[number : number + 2]
        counts = self._simulator._inputs[name].expected(start, stop)
        added = counts / ((stop - start) * self._circuit.dt)
        self._rows[name][RATE_ROW][:] = self._parameters.values[f"{name}.rate"] + added
        self._counts[name][self._bin_of_step[number]] += counts

    def _snapshot(self) -> dict[str, np.ndarray]:
        """Bring the state up to date, and read the synaptic probes from it."""
        self._save()
        return {
            probe.key: at_synapses(
                self._state,
                self._mean,
                probe.part,
                probe.variable,
                self._simulator.edges(probe.part),
            )
            for probe in self._plan.synapse_probes
        }
