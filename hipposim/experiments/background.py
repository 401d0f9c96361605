"""A circuit under its background input."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from hipposim.circuit import Model, load_model
from hipposim.engines import Simulator, build
from hipposim.engines.journal import open_journal
from hipposim.errors import HipposimError
from hipposim.experiments.rates import rate_metrics
from hipposim.experiments.running import network_folder, provenance
from hipposim.figures import activity
from hipposim.progress import note, progress_bar
from hipposim.protocol import CurrentStep, Phase
from hipposim.protocol.phases import seconds
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result

_NOTHING_TO_SHOW = (
    "No population fires, so there are no rates to report. Use --record POPULATION.VARIABLE, or "
    "give a population a variable r in Hz."
)


def simulate(
    model: Model,
    duration: object = "1 s",
    *,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    engine: str = "compiled",
    threads: int | None = None,
    record: str | Sequence[str] = (),
    inject: str | Sequence[CurrentStep | str] = (),
    snapshot_every: object = None,
    checkpoint_every: object = None,
    save_network: bool = False,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Run a circuit for `duration`, and report ``rate_hz.<population>``.

    `record`, `inject` and `snapshot_every` are those of `Simulator.run`; the rest are those of
    `run`. For inputs that change, use `build` and a list of phases.

    A long run keeps checkpoints in `out`, about once a minute or at each `checkpoint_every` of
    biological time. The same call goes on from the last one.
    """
    circuit, length = load_model(model, set), seconds(duration, "duration")
    simulator = build(circuit, seed=seed, engine=engine, threads=threads)
    leg_steps = _leg_steps(simulator, checkpoint_every, out)
    network = network_folder(save_network, out, circuit)
    interval = None if snapshot_every is None else f"{seconds(snapshot_every, 'snapshot_every')} s"
    parameters = {"duration_s": length, "inject": inject, "snapshot_every": interval}
    request = {
        "command": "simulate",
        "parameters": parameters,
        "seed": simulator.seed,
        "record": record,
        **provenance(circuit, engine),
    }
    reserve_if_given(out, request)
    with ExitStack() as stack:
        plan, journal = simulator.plan(Phase(duration), record, inject, snapshot_every), None
        if out is not None and simulator.saves_checkpoints:
            journal = stack.enter_context(open_journal(Path(out).expanduser(), request, simulator))
        left = length - simulator.step * circuit.dt
        if progress and simulator.step:
            note(f"Going on from the checkpoint at {length - left:g} s.")

        @cache
        def announce() -> None:
            if progress:
                note(f"Keeping checkpoints. If this stops, repeat the command with --out {out}")

        with progress_bar(circuit.name, left, progress) as simulator.on_progress:
            if journal:
                recording = journal.run(plan, leg_steps, announce)
            else:
                recording = simulator.recording(plan, *simulator.execute(plan))
        result = Result(
            request=request,
            timing=simulator.timing,
            recording=recording,
            metrics=rate_metrics(recording),
            report=() if recording.events or record else [_NOTHING_TO_SHOW],
            draw=activity.overview,
        ).saved_to(out)
    if network:
        simulator.save_network(network)
    return result


def _leg_steps(simulator: Simulator, interval: object, out: Folder | None) -> int | None:
    if interval is None:
        return None
    steps = round(seconds(interval, "checkpoint_every") / simulator.circuit.dt)
    for is_met, need in (
        (steps >= 1, "must be at least dt"),
        (out is not None, "needs a folder; give one as out"),
        (simulator.saves_checkpoints, "needs the engine compiled or cuda"),
    ):
        if not is_met:
            raise HipposimError(f"checkpoint_every = {interval} {need}")
    return steps
