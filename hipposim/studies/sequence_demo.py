"""The demo: one network recalls a forked maze, with its controls and its ANN analog."""

from dataclasses import replace

import numpy as np
import xarray as xr

from hipposim import machine
from hipposim.engines import build
from hipposim.experiments.base import Outcome
from hipposim.experiments.sequence_recall import SequenceRecall, SequenceSettings
from hipposim.figures import sequence_comparison as figure
from hipposim.progress import progress_bar
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.studies.context_curves import RunOptions
from hipposim.studies.sequence_comparison import add_ann, average_context_weights, create_curves

STRENGTHS = (0, 0.5, 1, 2)
CONTROLS = {
    "no_recurrence": {"lesion": "recurrent"},
    "no_mossy_input": {"lesion": "mossy"},
    "no_cue": {"control": "no_cue"},
    "no_learning": {"control": "no_learning"},
}


def run_sequence_demo(options: RunOptions, out: Folder | None) -> Result:
    curves, experiment = create_curves(options, None, STRENGTHS, (1,), {}), SequenceRecall()
    compare_only = ("strengths", "context_accuracies", "seeds")
    request = {k: v for k, v in curves.request.items() if k not in compare_only} | {
        "command": "demo"
    }
    reserve_if_given(out, request)
    controls = [SequenceSettings.checked(values) for values in CONTROLS.values()]
    conditions = [*curves.point_settings, *controls]
    outcomes: list[Outcome] = []
    with (
        progress_bar("Storing and recalling the routes", len(conditions), options.progress) as step,
        machine.one_blas_thread(),
    ):
        simulator = build(
            curves.circuit, seed=options.seed, engine=options.engine, threads=options.threads
        )
        initial_state, encodings = simulator.checkpoint(), {}
        for settings in conditions:
            if (key := experiment.get_preparation_key(settings)) not in encodings:
                simulator.restore(initial_state)
                encodings[key] = experiment.prepare(simulator, settings), simulator.checkpoint()
            fields, encoded_state = encodings[key]
            simulator.restore(encoded_state)
            if not outcomes:
                weights = average_context_weights(simulator, settings, fields["ca3"])
            outcomes.append(experiment.measure(simulator, settings, fields, ()))
            step(1)
    accuracy = np.array([outcome.metrics["accuracy"] for outcome in outcomes])
    by_point, by_control = np.split(accuracy, [len(STRENGTHS)])
    result = add_ann(curves, by_point[:, None], weights, simulator.timing)
    intact = outcomes[STRENGTHS.index(1)]
    control_data = xr.Dataset(
        {"control_accuracy": ("control", by_control)}, {"control": list(CONTROLS)}
    )
    control_metrics = {
        f"control_accuracy.{name}": float(value)
        for name, value in zip(CONTROLS, by_control, strict=True)
    }
    return replace(
        result,
        request=request,
        metrics=result.metrics
        | {"ca1_accuracy": intact.metrics.get("ca1_accuracy", np.nan)}
        | control_metrics,
        data=xr.merge([result.data, intact.data, control_data], combine_attrs="no_conflicts"),
        recording=intact.recording,
        draw=figure.draw_demo,
    ).saved_to(out)
