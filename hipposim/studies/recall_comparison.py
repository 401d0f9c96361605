"""The circuit, the ANN and a template matcher on the same items, cues and contexts."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from hipposim import machine
from hipposim.circuit import units
from hipposim.dcn.network import elu
from hipposim.engines import Simulator, build
from hipposim.experiments.context_recall import ContextRecall
from hipposim.experiments.memory_task import MemoryTask
from hipposim.experiments.requirements import cut
from hipposim.figures import comparison as figure
from hipposim.protocol import Phase
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.studies.context_curves import ContextCurves, RunOptions
from hipposim.studies.learners import Ann, template_accuracy

_SHIFTS = (0, 0.5, 1, 1.5)
_CURRENTS_PA = np.linspace(0, 300, 61)


def compare_recall(
    options: RunOptions,
    seeds: int | Sequence[int] | None,
    strengths: Sequence[float],
    context_accuracies: Sequence[float],
    values: Mapping[str, object],
    out: Folder | None,
) -> Result:
    reserved = {"measure.recruitment": False}
    curves = ContextCurves(
        ContextRecall(), options, seeds, strengths, context_accuracies, values, reserved
    )
    circuit = curves.circuit
    reserve_if_given(out, curves.request)
    rates = _pyramid_rates(
        build(circuit, seed=curves.seeds[0], engine=options.engine, threads=options.threads)
    )
    circuit_accuracy = curves.run_circuit()
    tasks = [
        [MemoryTask(settings, circuit, seed) for seed in curves.seeds]
        for settings in curves.point_settings
    ]
    with machine.one_blas_thread():
        anns = list(map(Ann, tasks[0], curves.seeds))
    accuracies = {
        "circuit": circuit_accuracy,
        "ann": np.array([list(map(Ann.accuracy, anns, row)) for row in tasks]),
        "template": np.array([list(map(template_accuracy, row)) for row in tasks]),
    }
    inputs, bias = np.linspace(-2, 2, 81), float(anns[0].head.context_weights.max())
    data = xr.Dataset(
        {
            "ann_presentations": ("seed", [ann.presentations for ann in anns]),
            "pyramid_rate_hz": (("shift", "current_pa"), rates),
            "unit_activation": (("shift", "unit_input"), [elu(inputs + s * bias) for s in _SHIFTS]),
        },
        {"shift": list(_SHIFTS), "current_pa": _CURRENTS_PA, "unit_input": inputs},
    )
    ann_presentations = float(data.ann_presentations.values.mean())
    presentations = {"circuit": 1.0, "template": 1.0, "ann": ann_presentations}
    result = curves.create_result(accuracies, presentations, data, {}, figure.comparison)
    return result.saved_to(out)


def _pyramid_rates(simulator: Simulator) -> np.ndarray:
    """Mean rates by context strength and somatic current, with every synapse cut."""
    circuit, size = simulator.circuit, simulator.circuit.populations["ca3"].size
    conditions = np.array([(shift, current) for shift in _SHIFTS for current in _CURRENTS_PA])
    rest, rates = simulator.checkpoint(), []
    for first in range(0, len(conditions), size):  # a small population takes several turns
        turn = conditions[first : first + size]
        owner = np.arange(size) % len(turn)
        currents = units.with_unit(1e-12 * turn[owner, 1], units.AMP)
        simulator.restore(rest)
        recording = simulator.run(
            Phase(
                "2.5 s",
                cut(*circuit.projections)
                | {"ca3.context": turn[owner, 0], "ca3.i_inject": currents},
            )
        )
        steady = recording.counts("ca3", (0.5, 2.5))[0] / 2
        rates.append(np.bincount(owner, steady) / np.bincount(owner))
    return np.concatenate(rates).reshape(len(_SHIFTS), -1)
