"""Run one experiment once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hipposim import machine, wiring
from hipposim.circuit import Circuit, Model, load_model
from hipposim.circuit.loading import override_paths, unknown_key
from hipposim.engines import Simulator, build, check_engine
from hipposim.errors import HipposimError, unknown
from hipposim.experiments.ann_questions import Adversarial, HeadSize, LearnedContext
from hipposim.experiments.base import Bench, Experiment
from hipposim.experiments.capacity import Capacity
from hipposim.experiments.completion import Completion
from hipposim.experiments.context_recall import ContextRecall
from hipposim.experiments.detonation import Detonation
from hipposim.experiments.fingerprint import code_of
from hipposim.experiments.hebbian_recall import HebbianRecall
from hipposim.experiments.image_readout import ImageReadout
from hipposim.experiments.interference import Interference
from hipposim.experiments.memory_bank import MemoryBankExperiment
from hipposim.experiments.pairing import Pairing
from hipposim.experiments.rates import Rates
from hipposim.experiments.remapping import Remapping
from hipposim.experiments.separation import Separation
from hipposim.experiments.sequence_capacity import SequenceCapacity
from hipposim.experiments.sequence_recall import SequenceRecall
from hipposim.experiments.spiking_recall import SpikingRecall
from hipposim.experiments.timescales import Timescales
from hipposim.progress import progress_bar
from hipposim.protocol.selections import parse_probes
from hipposim.results.folders import NETWORK, Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.settings import Settings

EXPERIMENTS: dict[str, Experiment] = {
    kind.name: kind()
    for kind in (
        SequenceRecall,
        SequenceCapacity,
        ContextRecall,
        Rates,
        Detonation,
        Pairing,
        Separation,
        Completion,
        Interference,
        Remapping,
        Timescales,
        MemoryBankExperiment,
        HebbianRecall,
        SpikingRecall,
        Capacity,
        ImageReadout,
        HeadSize,
        LearnedContext,
        Adversarial,
    )
}


def find(experiment: str | Experiment) -> Experiment:
    if isinstance(experiment, Experiment):
        return experiment
    if experiment not in EXPERIMENTS:
        raise unknown("experiment", str(experiment), EXPERIMENTS)
    return EXPERIMENTS[experiment]


def split_keys(
    experiment: Experiment, circuit: Circuit | None, values: Mapping[str, object]
) -> tuple[dict[str, object], dict[str, object]]:
    """The values for the experiment, and those for the model."""
    own = experiment.settings.names()
    for_model = {key: value for key, value in values.items() if key not in own}
    if for_model and circuit is None:
        raise unknown_key(next(iter(for_model)), own)
    if for_model and circuit:
        allowed = [*own, *override_paths(circuit)]
        for key in for_model:
            if key not in allowed:
                raise unknown_key(key, allowed)
    return {key: value for key, value in values.items() if key in own}, for_model


def model_for(experiment: Experiment, model: Model | None) -> Circuit | None:
    if experiment.model is None:
        if model is not None:
            raise HipposimError(f"{experiment.name} runs no circuit; leave out --model")
        return None
    return load_model(experiment.model if model is None else model)


def resolve(
    experiment: Experiment, model: Model | None, values: Mapping[str, object]
) -> tuple[Circuit | None, Settings]:
    """The circuit, if the experiment has one, and the settings, with `values` applied."""
    circuit = model_for(experiment, model)
    own, for_model = split_keys(experiment, circuit, values)
    circuit, settings = circuit and load_model(circuit, for_model), experiment.settings.checked(own)
    if circuit:
        experiment.check(circuit, settings)
    return circuit, settings


def network_folder(is_wanted: bool, out: Folder | None, circuit: Circuit | None) -> Path | None:
    if not is_wanted:
        return None
    if out is None or circuit is None:
        raise HipposimError("saving the network needs a circuit, and a folder given as out")
    for each in (each for each in circuit.projections.values() if each.learns):
        wiring.require_room(each)
    return Path(out).expanduser() / NETWORK


def start(
    circuit: Circuit | None, seed: int, engine: str, threads: int | None
) -> Simulator | Bench:
    return (
        build(circuit, seed=seed, engine=engine, threads=threads)
        if circuit
        else Bench(seed, threads)
    )


def provenance(circuit: Circuit | None, engine: str) -> dict[str, Any]:
    """The entries of a summary that say what was simulated, and by what."""
    check_engine(engine)
    if circuit is None:
        return {"engine": None, "model": None}
    return {"engine": engine, "model": {"name": circuit.name, "document": circuit.document}}


def run(
    experiment: str | Experiment,
    *,
    model: Model | None = None,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    engine: str = "compiled",
    threads: int | None = None,
    record: str | Sequence[str] = (),
    save_network: bool = False,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Run an experiment.

    Parameters
    ----------
    experiment
        A name such as ``"context-recall"``, or your own `Experiment`.
    set
        Values for keys of the experiment or of the model, such as ``{"context.strength": 0.5}``.
    record
        Variables to record while measuring, such as ``"ca3.v[0:5]"``.
    save_network
        Also keep what was learned, as a model in the folder ``network`` of `out`.
    out
        A folder to save the result in.
    """
    chosen = find(experiment)
    circuit, settings = resolve(chosen, model, set or {})
    record = [record] if isinstance(record, str) else list(record)
    adapted = circuit and chosen.adapt(circuit, settings)
    if adapted is not None:
        parse_probes(adapted, record)
    elif record:
        raise HipposimError(f"{chosen.name} runs no circuit; leave out --record")
    network = network_folder(save_network, out, adapted)
    simulator = start(adapted, seed, engine, threads)
    request = {
        "command": "run",
        "experiment": chosen.name,
        "code": code_of(chosen),
        "parameters": settings.by_key(),
        "seed": simulator.seed,
        "record": record,
        **provenance(circuit, engine),
    }
    if fingerprint := chosen.fetch(settings, simulator.threads, progress):
        request["data_fingerprint"] = fingerprint
    reserve_if_given(out, request)
    total = chosen.biological_seconds(settings)
    with (
        progress_bar(chosen.name, total, progress) as simulator.on_progress,
        machine.one_blas_thread(),
    ):
        outcome = chosen.measure(simulator, settings, chosen.prepare(simulator, settings), record)
    result = Result(
        request=request,
        metrics=outcome.metrics,
        timing=simulator.timing,
        data=outcome.data,
        recording=outcome.recording,
        report=outcome.report,
        draw=chosen.plot,
    ).saved_to(out)
    if network and isinstance(simulator, Simulator):
        simulator.save_network(network)
    return result
