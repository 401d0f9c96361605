"""The circuit and the layer f(Ax + Bx̂) on the same forked maze."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from hipposim import analysis, machine, seeds
from hipposim.circuit import Circuit
from hipposim.dcn.sequence_layer import SequenceLayer
from hipposim.engines import Simulator, build
from hipposim.errors import HipposimError
from hipposim.experiments.context_input import CONTEXT_CELLS
from hipposim.experiments.sequence_recall import (
    SequenceRecall,
    SequenceSettings,
    create_task,
    draw_trial_contexts,
    find_ec_projections,
)
from hipposim.experiments.sequence_task import ARM_S, STEM_S, Fields
from hipposim.figures import sequence_comparison as figure
from hipposim.progress import progress_bar
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.studies.context_curves import ContextCurves, RunOptions

POSITION_STEP_S = 0.1
STEM_STEPS, ARM_STEPS = round(STEM_S / POSITION_STEP_S), round(ARM_S / POSITION_STEP_S)
SAMPLES_PER_ROUTE = 10
MAX_COMPARED_ROUTES = 32  # training the layer takes cubic time in their number


def create_curves(
    options: RunOptions,
    seeds: int | Sequence[int] | None,
    strengths: Sequence[float],
    context_accuracies: Sequence[float],
    values: Mapping[str, object],
) -> ContextCurves:
    curves = ContextCurves(
        SequenceRecall(), options, seeds, strengths, context_accuracies, values, {}
    )
    if options.engine == "rate" or not find_ec_projections(curves.circuit, [CONTEXT_CELLS]):
        raise HipposimError(
            f"sequence-recall needs a spiking engine and plastic synapses from '{CONTEXT_CELLS}' "
            f"to 'ca3', as in the model dual-pathway. For the model '{curves.circuit.name}' on the "
            f"{options.engine} engine, add --experiment context-recall"
        )
    if (route_count := curves.point_settings[0].route_count) > MAX_COMPARED_ROUTES:
        raise HipposimError(
            f"items x contexts is {route_count}; compare takes at most {MAX_COMPARED_ROUTES}"
        )
    return curves


def compare_sequences(
    options: RunOptions,
    seeds: int | Sequence[int] | None,
    strengths: Sequence[float],
    context_accuracies: Sequence[float],
    values: Mapping[str, object],
    out: Folder | None,
) -> Result:
    curves = create_curves(options, seeds, strengths, context_accuracies, values)
    reserve_if_given(out, curves.request)
    with progress_bar("Learning the example weights", None, options.progress):
        simulator = build(
            curves.circuit, seed=curves.seeds[0], engine=options.engine, threads=options.threads
        )
        settings = curves.point_settings[0]
        fields = SequenceRecall().prepare(simulator, settings)["ca3"]
        weights, timing = average_context_weights(simulator, settings, fields), simulator.timing
    del simulator  # its memory is needed for the workers
    return add_ann(curves, curves.run_circuit(), weights, timing).saved_to(out)


def add_ann(
    curves: ContextCurves,
    circuit_accuracy: np.ndarray,
    circuit_weights: np.ndarray,
    timing: Mapping[str, float],
) -> Result:
    """Train the layer, test it at every point and seed, and return the result for both learners."""
    settings = curves.point_settings[0]
    routes = _list_route_units(settings)
    with machine.one_blas_thread():
        layer = SequenceLayer(routes, np.arange(settings.route_count) % settings.contexts)
        ann_accuracy = [
            [_score_layer(layer, point, curves.circuit, seed) for seed in curves.seeds]
            for point in curves.point_settings
        ]
    weights = xr.Dataset(
        {
            "context_weights": (
                ("learner", "context", "position"),
                [circuit_weights, layer.context_weights],
                {"stem_steps": STEM_STEPS, "arm_steps": ARM_STEPS},
            )
        }
    )
    return curves.create_result(
        {"circuit": circuit_accuracy, "ann": np.array(ann_accuracy)},
        {"circuit": float(settings.laps), "ann": float(layer.epoch_count)},
        weights,
        timing,
        figure.draw_comparison,
    )


def average_context_weights(
    simulator: Simulator, settings: SequenceSettings, fields: Fields
) -> np.ndarray:
    """Return the mean weight from each context's EC cells onto the CA3 cells of each position.

    Positions are in the order of the layer's units. Those with no cell are NaN.
    """
    circuit = simulator.circuit
    name = find_ec_projections(circuit, [CONTEXT_CELLS])[0]
    key = f"{name}.{circuit.projections[name].learns[0]}"
    weights = simulator.read_weights([key])[key].values[-1]
    (sources, targets), size = simulator.edges(name), fields.arms.shape[1]
    spiking = settings.model_copy(update={"carrier": "spikes"})
    is_from_context = create_task(spiking, circuit, simulator.seed).pools[:, sources]
    sums, counts = (
        np.array([np.bincount(targets, values * mask, size) for mask in is_from_context])
        for values in (weights, 1)
    )
    steps = [
        (fields.stems // POSITION_STEP_S, range(STEM_STEPS)),
        ((fields.arms - STEM_S) // POSITION_STEP_S, range(ARM_STEPS)),
    ]
    members = np.array([row == step for rows, span in steps for row in rows for step in span])
    with np.errstate(invalid="ignore"):
        return np.asarray((sums @ members.T) / (counts @ members.T))


def _list_route_units(settings: SequenceSettings) -> np.ndarray:
    """Return the units along each route. The stems' units come first, then the arms'."""
    routes = np.arange(settings.route_count)[:, None]
    stems = routes // settings.contexts * STEM_STEPS + np.arange(STEM_STEPS)
    arms = settings.items * STEM_STEPS + routes * ARM_STEPS + np.arange(ARM_STEPS)
    return np.hstack([stems, arms])


def _score_layer(
    layer: SequenceLayer, settings: SequenceSettings, circuit: Circuit, seed: int
) -> float:
    """Give the layer the circuit's trials, and score its output in the same way."""
    routes = _list_route_units(settings)
    positions = np.full((len(routes), routes.max() + 1), np.nan)
    np.put_along_axis(positions, routes[:, STEM_STEPS:], np.arange(ARM_STEPS), axis=1)
    trials = np.repeat(np.arange(len(routes)), SAMPLES_PER_ROUTE)
    contexts = draw_trial_contexts(settings, create_task(settings, circuit, seed))
    times = np.arange(routes.shape[1] - 1)
    sampled = layer.sample_routes(
        routes[trials, 0],
        contexts[trials],
        settings.strength,
        len(times),
        seeds.stream(seed, "ann"),
    )
    answers = [analysis.score_replay(times, units, positions).answer for units in sampled]
    return float(np.mean(answers == trials))
