"""The interface of an engine, and the work that all engines share."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hipposim import machine, seeds, wiring
from hipposim.circuit import Circuit, units
from hipposim.circuit.units import Numbers
from hipposim.engines.checkpoints import Checkpoint, read_arrays, read_header
from hipposim.engines.networks import with_weights, write_network
from hipposim.errors import HipposimError, SimulationError, at, unknown
from hipposim.protocol import CurrentStep, Phase, Probe, Segment, schedule, with_current_steps
from hipposim.protocol.inputs import InputSource
from hipposim.protocol.phases import seconds
from hipposim.protocol.selections import parse_probes
from hipposim.results.folders import as_json
from hipposim.results.recording import Activity, Recording


@dataclass(frozen=True)
class Plan:
    """One checked run. Snapshots are taken before each step in `snapshots`, and at the end."""

    segments: list[Segment]
    traces: list[Probe]
    synapse_probes: list[Probe]
    snapshots: range

    @property
    def start(self) -> int:
        return self.segments[0].start

    @property
    def stop(self) -> int:
        return self.segments[-1].stop

    def between(self, start: int, stop: int) -> "Plan":
        """The part of the plan that lies in these steps."""
        segments = [
            replace(each, start=max(each.start, start), stop=min(each.stop, stop))
            for each in self.segments
            if each.start < stop and each.stop > start
        ]
        return replace(self, segments=segments)

    def follow(
        self,
        longest: int,
        enter: Callable[[Segment], None],
        advance: Callable[[Segment, int, int], None],
        snapshot: Callable[[], dict[str, np.ndarray]],
    ) -> dict[str, np.ndarray]:
        """Advance through every segment in stretches. Returns the snapshots, time first."""
        taken = []
        for segment in self.segments:
            enter(segment)
            for start, stop in self._stretches(segment, longest):
                if start in self.snapshots:
                    taken.append(snapshot())
                advance(segment, start, stop)
        taken.append(snapshot())
        return {key: np.stack([each[key] for each in taken]) for key in taken[0]}

    def _stretches(self, segment: Segment, longest: int) -> Iterator[tuple[int, int]]:
        """A segment in pieces of at most `longest` steps, cut at snapshots."""
        snapshots = self.snapshots
        first = max(0, -((snapshots.start - segment.start) // snapshots.step))
        cuts = snapshots[first : max(0, -((snapshots.start - segment.stop) // snapshots.step))]
        regular = range(longest * -(-segment.start // longest), segment.stop, longest)
        return pairwise(sorted({segment.start, *regular, *cuts, segment.stop}))


class Simulator(ABC):
    """A wired circuit with a state, made by `build`. Each `run` goes on from the last.

    Attributes
    ----------
    timing : dict
        Totals so far: ``build_s`` and ``simulate_s`` on the clock, and ``biological_s``.
    on_progress : callable or None
        Called with the biological seconds that have just been simulated.
    """

    name: str
    saves_checkpoints = False

    def __init__(self, circuit: Circuit, seed: int, threads: int | None) -> None:
        self.circuit, self.seed = circuit, seeds.check_seed(seed)
        self.threads = machine.workers(threads, "threads")
        self.timing = {"build_s": 0.0, "simulate_s": 0.0, "biological_s": 0.0}
        self.on_progress: Callable[[float], None] | None = None
        self.step = 0
        self._require_room()
        self._edges = cache(lambda name: wiring.edges(circuit.projections[name], seed))
        self._inputs = {
            name: InputSource(cells, seed, circuit.dt)
            for name, cells in circuit.populations.items()
            if cells.is_input
        }
        self._interrupted = False
        with self._timed("build_s"):
            self.defaults = {name: part.values(seed) for name, part in circuit.parts.items()}
            self._state = self._initial_state()

    def run(
        self,
        protocol: object,
        *,
        record: str | Sequence[str] = (),
        inject: str | Sequence[CurrentStep | str] = (),
        snapshot_every: object = None,
    ) -> Recording:
        """Advance the circuit, and return all spikes.

        Parameters
        ----------
        protocol
            A duration such as ``"2 s"``, a `Phase`, or a list of phases.
        record
            Variables such as ``"ca3.v[0:5]"`` (at every step) or ``"recurrent.w"`` (in snapshots).
        inject
            Current steps, timed from the start of this run.
        snapshot_every
            The interval of snapshots. There is always one at the end.
        """
        with self._timed("build_s"):
            plan = self.plan(protocol, record, inject, snapshot_every)
        return self.recording(plan, *self.execute(plan))

    def execute(self, plan: Plan) -> tuple[Mapping[str, Activity], Mapping[str, np.ndarray]]:
        self._require_whole_state()
        with self._timed("build_s"):
            self._prepare(plan)
        self._interrupted = True
        spikes, samples = self._run(plan)
        self._interrupted, self.step = False, plan.stop
        self.timing["biological_s"] += (plan.stop - plan.start) * self.circuit.dt
        return spikes, samples

    def recording(
        self, plan: Plan, spikes: Mapping[str, Activity], samples: Mapping[str, np.ndarray]
    ) -> Recording:
        variables = {
            probe.key: self._labelled(probe, plan, samples[probe.key])
            for probe in (*plan.traces, *plan.synapse_probes)
        }
        sizes = {
            name: cells.size for name, cells in self.circuit.populations.items() if cells.fires
        }
        events = {name: spikes[name] for name in sizes}
        return Recording(self.circuit.dt, plan.start, plan.stop, sizes, events, variables)

    def checkpoint(self) -> Checkpoint:
        """Keep the present state, to `restore` any number of times."""
        self._require_whole_state()
        return Checkpoint(self._identity, self.step, copy.deepcopy(self._state))

    def save_checkpoint(self, path: str | Path, notes: Mapping[str, Any] | None = None) -> None:
        """Keep the present state in a file, which `restore` takes in any later process."""
        self._require_whole_state()
        if not self.saves_checkpoints:
            raise HipposimError(f"the {self.name} engine cannot save a checkpoint; use compiled")
        Checkpoint(self._identity, self.step, self._state).save(Path(path).expanduser(), notes)

    def restore(self, checkpoint: Checkpoint | str | Path) -> None:
        """Go back to a checkpoint, or to the file of one."""
        if isinstance(checkpoint, Checkpoint):
            self._require_owner(checkpoint.owner)
            self._state, self.step = copy.deepcopy(checkpoint.state), checkpoint.step
        else:
            header = read_header(path := Path(checkpoint).expanduser())
            with at(f"'{path}'"):
                self._require_owner(header["owner"])
            self._state = self._state.like(read_arrays(path), header["step"])
            self.step = header["step"]
        self._interrupted = False

    def edges(self, projection: str) -> wiring.Edges:
        """The source and target of each synapse, in the order of weights and snapshots."""
        if projection not in self.circuit.projections:
            raise unknown("projection", projection, self.circuit.projections)
        return self._edges(projection)

    def save_network(self, folder: str | Path) -> Path:
        """Keep the wiring and what has been learned, as a model that any command takes."""
        return write_network(self.learned_circuit(), Path(folder).expanduser())

    def learned_circuit(self) -> Circuit:
        """The circuit with this wiring, and the present weights as its initial ones."""
        learned = [f"{n}.{v}" for n, p in self.circuit.projections.items() for v in p.learns]
        return with_weights(self.circuit, self.seed, self.read_weights(learned))

    def read_weights(self, keys: Sequence[str]) -> Mapping[str, xr.DataArray]:
        """Return snapshots of synaptic variables, such as ``"recurrent.w"``, without advancing."""
        frozen = {f"{name}.learning": 0 for name in self.circuit.projections}
        now, timing = self.checkpoint(), dict(self.timing)
        on_progress, self.on_progress = self.on_progress, None  # its bar may have been closed
        one_step = Phase(units.with_unit(self.circuit.dt, units.SECOND), frozen)
        weights = self.run(one_step, record=keys).variables
        self.restore(now)
        self.timing.update(timing)
        self.on_progress = on_progress
        return weights

    def set_weights(self, key: str, values: ArrayLike) -> None:
        """Replace a learned variable, such as ``"recurrent.w"``, with SI values in edge order."""
        allowed = [f"{n}.{v}" for n, p in self.circuit.projections.items() for v in p.learns]
        if key not in allowed:
            raise unknown("learned variable", key, allowed)
        projection, variable = key.split(".")
        array, count = np.array(values, dtype=float), len(self.edges(projection).sources)
        if array.shape != (count,) or not np.isfinite(array).all():
            raise HipposimError(f"{key}: give {count:,} finite values, not shape {array.shape}")
        self._set_synapses(projection, variable, array)

    def _require_room(self) -> None:  # noqa: B027
        """Refuse a circuit that cannot fit in memory, before any of it is made."""

    def _prepare(self, plan: Plan) -> None:  # noqa: B027
        """The last chance to refuse a plan with the state still whole."""

    @abstractmethod
    def _initial_state(self) -> Any: ...

    @abstractmethod
    def _run(self, plan: Plan) -> tuple[Mapping[str, Activity], Mapping[str, np.ndarray]]:
        """Spikes by population, and samples (time first) by probe key."""

    @abstractmethod
    def _set_synapses(self, projection: str, variable: str, values: np.ndarray) -> None: ...

    @cached_property
    def _identity(self) -> list[object]:
        engine = "compiled" if self.saves_checkpoints else self.name
        return [engine, self.seed, as_json(self.circuit.document)]

    def _require_owner(self, owner: list[object]) -> None:
        for what, theirs, ours in zip(
            ("engine", "seed", "model"), owner, self._identity, strict=True
        ):
            if theirs != ours:
                raise HipposimError(f"this checkpoint belongs to another {what}")

    def _require_whole_state(self) -> None:
        if self._interrupted:
            raise HipposimError("the last run did not finish; restore a checkpoint or build again")

    def _value(self, segment: Segment, part: str, parameter: str) -> Numbers:
        return segment.changes.get(part, {}).get(parameter, self.defaults[part][parameter])

    def _per_cell(self, plan: Plan, population: str) -> frozenset[str]:
        """The parameters that differ between a population's cells at some time in the plan."""
        given = [self.defaults[population], *(s.changes.get(population, {}) for s in plan.segments)]
        return frozenset(name for values in given for name, v in values.items() if np.ndim(v))

    def plan(
        self,
        protocol: object,
        record: str | Sequence[str],
        inject: str | Sequence[CurrentStep | str],
        snapshot_every: object,
    ) -> Plan:
        items = protocol if isinstance(protocol, list | tuple) else [protocol]
        phases = [item if isinstance(item, Phase) else Phase(item) for item in items]
        segments = schedule(self.circuit, self.seed, self.defaults, phases, self.step)
        if inject:
            given = [inject] if isinstance(inject, str | CurrentStep) else inject
            currents = [CurrentStep.parse(c) if isinstance(c, str) else c for c in given]
            phases = with_current_steps(self.circuit, self.defaults, phases, segments, currents)
            segments = schedule(self.circuit, self.seed, self.defaults, phases, self.step)
        for name, source in self._inputs.items():
            for segment in segments:
                source.check(self._value(segment, name, "rate"))
        probes = parse_probes(self.circuit, record)
        traces = [probe for probe in probes if probe.cells is not None]
        synapse_probes = [probe for probe in probes if probe.cells is None]
        snapshots = range(0)
        if snapshot_every is not None:
            with at("snapshot_every"):
                interval = round(seconds(snapshot_every, "interval") / self.circuit.dt)
                if interval < 1 or not synapse_probes:
                    raise HipposimError("give at least dt, and record a projection's variable")
            snapshots = range(-(-self.step // interval) * interval, segments[-1].stop, interval)
        plan = Plan(segments, traces, synapse_probes, snapshots)
        samples = (plan.stop - plan.start) * sum(np.asarray(probe.cells).size for probe in traces)
        for probe in synapse_probes:
            samples += (len(snapshots) + 1) * len(self.edges(probe.part).sources)
        if samples:
            purpose = "recording " + ", ".join(probe.key for probe in probes)
            machine.require_memory(
                2 * samples * np.dtype(self.circuit.precision).itemsize,
                purpose,
                "Choose fewer cells, as in [0:10], or fewer snapshots.",
            )
        return plan

    def _sampled_steps(self, plan: Plan) -> np.ndarray:
        return np.arange(plan.start, plan.stop)

    def _labelled(self, probe: Probe, plan: Plan, samples: np.ndarray) -> xr.DataArray:
        coordinates: dict[str, Any]
        if probe.cells is None:
            sources, targets = self.edges(probe.part)
            steps, axis = np.array([*plan.snapshots, plan.stop]), "synapse"
            coordinates = {"source": (axis, sources), "target": (axis, targets)}
        else:
            steps, axis = self._sampled_steps(plan), "cell"
            coordinates = {axis: probe.cells}
        coordinates["time"] = ("time", steps * self.circuit.dt, {"units": "second"})
        unit = units.unit_name(self.circuit.part(probe.part).variables[probe.variable])
        return xr.DataArray(samples, coordinates, ("time", axis), probe.key, {"units": unit})

    def _check_synapses(self, synapses: Mapping[str, Mapping[str, np.ndarray]], step: int) -> None:
        for name, variables in synapses.items():
            for variable, values in variables.items():
                extremes = (values.min, values.max) if values.flags.writeable else ()
                if not np.isfinite([extreme(initial=0) for extreme in extremes]).all():
                    raise self._not_finite(f"{name}.{variable}", step)

    def _not_finite(self, key: str, step: int) -> SimulationError:
        return SimulationError(
            f"{key} became NaN or infinite by t = {step * self.circuit.dt:g} s. Shorten dt (now "
            f"{self.circuit.dt * 1e3:g} ms), use the method 'exponential_euler', or look for a "
            "wrong sign, a division by zero or a huge value in its equation"
        )

    def _report(self, steps: float) -> None:
        if self.on_progress is not None:
            self.on_progress(steps * self.circuit.dt)

    @contextmanager
    def _timed(self, key: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.timing[key] += time.perf_counter() - started
