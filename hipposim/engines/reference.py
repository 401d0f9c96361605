"""Brian2 itself as an engine: the reference against which the others are checked.

Brian2 cannot hand over its whole state, so the state here is the history of the run, and each
`run` replays it from time zero.
"""

import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from hipposim import seeds
from hipposim.circuit import Circuit, Projection
from hipposim.circuit.brian import brian2
from hipposim.engines.base import Plan, Simulator
from hipposim.engines.brian_network import Brian2Circuit, NetworkBuilder
from hipposim.errors import HipposimError
from hipposim.protocol import Segment
from hipposim.results.spikes import Spikes


@dataclass
class _History:
    segments: list[Segment] = field(default_factory=list)
    weights: list[tuple[int, str, str, np.ndarray]] = field(default_factory=list)


class Brian2Simulator(Simulator):
    """Brian2's numpy target, which needs no compiler and does no unsafe arithmetic."""

    name = "brian2"

    def _initial_state(self) -> _History:
        return _History()

    def _set_synapses(self, projection: str, variable: str, values: np.ndarray) -> None:
        self._state.weights.append((self.step, projection, variable, values))

    def _run(self, plan: Plan) -> tuple[Mapping[str, Spikes], Mapping[str, np.ndarray]]:
        segments, started = [*self._state.segments, *plan.segments], time.perf_counter()
        inputs = {name: self._input_spikes(name, segments) for name in self._inputs}
        with self._device(), np.errstate(all="ignore"), _quiet(self.circuit):
            brian2.seed(seeds.hash_key(self.seed, "noise"))
            builder = NetworkBuilder(
                self.circuit, self.seed, segments, np.dtype(self.circuit.precision)
            )
            built = builder.build(inputs, self.edges)
            spike_monitors = {
                name: brian2.SpikeMonitor(built.groups[name], name=f"spikes_{name}")
                for name, cells in self.circuit.populations.items()
                if cells.threshold
            }
            monitors = self._state_monitors(built, plan)
            built.network.add(*spike_monitors.values(), *monitors.values())
            simulate_s = self._advance(built, plan, list(monitors.values()))
            self._check_finite(built, plan.stop)
            spikes = (
                dict.fromkeys(self.circuit.populations, Spikes(*np.empty((2, 0), int))) | inputs
            )
            for name, monitor in spike_monitors.items():
                spikes[name] = Spikes(np.rint(monitor.t_[:] / self.circuit.dt), monitor.i[:])
            samples = self._samples(built, plan, monitors)
        self._state.segments = segments
        self.timing["simulate_s"] += simulate_s
        self.timing["build_s"] += time.perf_counter() - started - simulate_s
        return {
            name: Spikes(*(column[found.steps >= plan.start].astype(np.int32) for column in found))
            for name, found in spikes.items()
        }, samples

    def _input_spikes(self, name: str, segments: list[Segment]) -> Spikes:
        source = self._inputs[name]
        pieces = [source.spikes(self._value(s, name, "rate"), s.start, s.stop) for s in segments]
        return Spikes(*np.concatenate(pieces, axis=1))

    def _state_monitors(self, built: Brian2Circuit, plan: Plan) -> dict[str, Any]:
        monitors = {
            probe.key: brian2.StateMonitor(
                built.groups[probe.part], probe.variable, probe.cells, name=f"trace_{number}"
            )
            for number, probe in enumerate(plan.traces)
        }
        for number, probe in enumerate(plan.synapse_probes):
            if plan.snapshots and probe.part in built.synapses:
                monitors[probe.key] = brian2.StateMonitor(
                    built.synapses[probe.part],
                    probe.variable,
                    np.arange(len(self.edges(probe.part).sources)),
                    dt=plan.snapshots.step * built.clock.dt,
                    name=f"snapshot_{number}",
                )
        return monitors

    def _advance(self, built: Brian2Circuit, plan: Plan, monitors: list[Any]) -> float:
        """Replay the history, then run the plan. Returns the seconds spent on the plan's steps."""
        edges = sorted({0, plan.start, plan.stop, *(step for step, *_ in self._state.weights)})
        for start, stop in pairwise(edges):
            for step, projection, variable, values in self._state.weights:
                if step == start and len(values):
                    built.synapses[projection].set_states({variable: values}, units=False)
            for monitor in monitors:
                monitor.active = start >= plan.start
            report = self._reporter(stop - start) if start >= plan.start else None
            built.network.run(
                (stop - start) * built.clock.dt, report, report_period=brian2.second, namespace={}
            )
        return self._finish(plan)

    def _reporter(self, steps: int) -> Any:
        reported = 0.0

        def report(_elapsed: object, fraction: float, *_: object) -> None:
            nonlocal reported
            self._report((fraction - reported) * steps)
            reported = fraction

        return report

    def _finish(self, plan: Plan) -> float:
        return float(brian2.get_device()._last_run_time)

    def _check_finite(self, built: Brian2Circuit, step: int) -> None:
        for name, group in (built.groups | built.synapses).items():
            for variable in self.circuit.part(name).variables:
                if not np.isfinite(group.state(variable, use_units=False)[:]).all():
                    raise self._not_finite(f"{name}.{variable}", step)

    def _samples(
        self, built: Brian2Circuit, plan: Plan, monitors: Mapping[str, Any]
    ) -> dict[str, np.ndarray]:
        samples = {
            probe.key: np.array(getattr(monitors[probe.key], f"{probe.variable}_")).T
            for probe in (*plan.traces, *plan.synapse_probes)
            if probe.key in monitors
        }
        for probe in plan.synapse_probes:
            if probe.part not in built.synapses:
                samples[probe.key] = np.empty((len(plan.snapshots) + 1, 0))
                continue
            final = built.synapses[probe.part].state(probe.variable, use_units=False)[:]
            samples[probe.key] = np.vstack([*samples.get(probe.key, ()), final])
        return samples

    @contextmanager
    def _device(self) -> Iterator[None]:
        # Brian2 seeds numpy's global generator, which belongs to the user.
        generator_state = np.random.get_state()  # noqa: NPY002
        try:
            with _preference("codegen.target", "numpy"):
                yield
        finally:
            np.random.set_state(generator_state)  # noqa: NPY002


class StandaloneSimulator(Brian2Simulator):
    """Brian2's C++ standalone mode, built afresh for each run."""

    name = "brian2-standalone"

    def _reporter(self, steps: int) -> None:
        return None

    def _finish(self, plan: Plan) -> float:
        brian2.get_device().build(directory=self._folder, with_output=False)
        self._report(plan.stop - plan.start)
        return super()._finish(plan)

    @contextmanager
    def _device(self) -> Iterator[None]:
        if not any(map(shutil.which, ("g++", "clang++", "cl"))):
            raise HipposimError(
                "the engine 'brian2-standalone' needs a C++ compiler, and none was found. "
                "Install one, or use the engine 'compiled' or 'brian2'"
            )
        previous = brian2.get_device()
        threads = self.threads if self.threads > 1 else 0
        with (
            tempfile.TemporaryDirectory() as self._folder,
            _preference("devices.cpp_standalone.openmp_threads", threads),
        ):
            brian2.set_device("cpp_standalone", build_on_run=False)
            try:
                yield
            finally:
                brian2.get_device().reinit()
                brian2.set_device(previous)


@contextmanager
def _preference(key: str, value: object) -> Iterator[None]:
    before, brian2.prefs[key] = brian2.prefs[key], value
    try:
        yield
    finally:
        brian2.prefs[key] = before


def _reads_target(projection: Projection) -> bool:
    texts = [line.expression for line in (*projection.on_pre, *projection.on_post)]
    texts += [line.expression for line in projection.equations]
    return not projection.only_adds or any("_post" in text for text in texts)


@contextmanager
def _quiet(circuit: Circuit) -> Iterator[None]:
    """Most of Brian2's warnings speak of objects that the user never made. One matters."""
    with brian2.utils.logger.catch_logs() as logs:
        yield
    # Brian2 also suspects any synapse that draws a random number.
    if any("order of execution" in message for *_, message in logs) and any(
        map(_reads_target, circuit.projections.values())
    ):
        warnings.warn(
            "a synapse reads a variable that other synapses change in the same step, so the "
            "result may depend on their order, and engines may differ",
            stacklevel=1,
        )
