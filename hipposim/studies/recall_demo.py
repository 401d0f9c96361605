"""The demo on context recall: static assemblies, and one cell's voltages."""

import time
from dataclasses import replace

import numpy as np
import xarray as xr

from hipposim.analysis import HALF_A_SPIKE
from hipposim.engines import build
from hipposim.experiments.context_recall import ContextRecall
from hipposim.experiments.memory_task import (
    RECALL_TRIAL,
    MemoryTask,
    RecallSettings,
    Trials,
    trial_counts,
)
from hipposim.experiments.running import provenance, resolve
from hipposim.figures import comparison as figure
from hipposim.progress import progress_bar
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.studies.context_curves import RunOptions
from hipposim.studies.recall_comparison import compare_recall

SEEDS = 4
STRENGTHS = (0, 0.5, 1, 2)
CONTEXT_ACCURACIES = (0.25, 0.625, 1)


def run_recall_demo(options: RunOptions, out: Folder | None) -> Result:
    """Show one cue in two contexts, then a short `compare_recall`."""
    seed, engine = options.seed, options.engine
    started, experiment = time.perf_counter(), ContextRecall()
    circuit, settings = resolve(experiment, options.model, {})
    assert circuit is not None and isinstance(settings, RecallSettings)
    request = {
        "command": "demo",
        "task": experiment.name,
        "parameters": settings.by_key(),
        "seed": seed,
        **provenance(circuit, engine),
    }
    with progress_bar("Building the circuit and storing memories", None, options.progress):
        simulator = build(circuit, seed=seed, engine=engine, threads=options.threads)
        reserve_if_given(out, request)
        task, encoded = MemoryTask(settings, circuit, seed), experiment.prepare(simulator, settings)
        memories, recall = np.array([0, settings.items]), task.recall_trials()
        cue = recall.patterns[np.argmax(recall.memories == 0)]
        trials = Trials(memories, np.array([cue, cue]), memories // settings.items)
        phases, stored = task.recall_phases(simulator, trials), simulator.checkpoint()
        first, second = trial_counts(simulator.run(phases), "ca3", 2, RECALL_TRIAL, 0, RECALL_TRIAL)
        cell = np.argmax(first * (second < HALF_A_SPIKE))
        simulator.restore(stored)
        recording = simulator.run(phases, record=[f"ca3.v[{cell}]", f"ca3.v_d[{cell}]"])
    compared = compare_recall(
        replace(options, model=circuit), SEEDS, STRENGTHS, CONTEXT_ACCURACIES, {}, None
    )
    shown = xr.Dataset(
        {
            "assembly": (("memory", "cell"), encoded.assemblies["ca3"][memories].astype(np.int8)),
            "trial_start": ("trial", recording.start_s + RECALL_TRIAL * np.arange(2)),
        }
    )
    timing = {key: spent + compared.timing[key] for key, spent in simulator.timing.items()}
    return replace(
        compared,
        request=request,
        data=compared.data.merge(shown),
        recording=recording,
        timing=timing | {"wall_s": time.perf_counter() - started},
        draw=figure.demo,
    ).saved_to(out)
