"""Time the context-bias network and VGG16 features against PyTorch, side by side.

    python scripts/benchmarks/dcn.py cifar100 [--data DIR] [--trials 10] [--epochs 20]

Both sides train a baseline and a context network in each trial, on the same cached features.
PyTorch first tries each of its settings briefly, and then runs in full with its best. Needs torch.
"""

import argparse
import os
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import torch
from pytorch_peer import torch_features, torch_trial

from hipposim.dcn import classify, vgg16
from hipposim.dcn.task import DataSettings, Task, load_images, load_task

CORES = os.cpu_count() or 1
IMAGES = 2000


def timed(work: Callable[..., object], *arguments: object) -> tuple[float, object]:
    started = time.perf_counter()
    outcome = work(*arguments)
    return time.perf_counter() - started, outcome


def torch_experiment(task: Task, trials: int, epochs: int, jobs: int, foreach: bool) -> np.ndarray:
    scores = joblib.Parallel(jobs)(
        joblib.delayed(torch_trial)(task, use_context, epochs, CORES // jobs, foreach)
        for _, use_context in product(range(trials), (False, True))
    )
    return np.reshape(scores, (trials, 2)).mean(axis=0)


def compare_features(settings: DataSettings) -> None:
    images, extractor = (
        load_images(settings, False).test.images[:IMAGES],
        vgg16.Extractor(None, CORES),
    )
    weights = {k: torch.tensor(v) for k, v in vgg16.read_weights(vgg16.fetch_weights()).items()}
    weights |= {
        k: v.contiguous(memory_format=torch.channels_last)
        for k, v in weights.items()
        if v.ndim == 4
    }
    extractor.compute(images[:100])
    torch_features(images[:100], weights, 100)
    seconds, _ = timed(extractor.compute, images)
    print(f"Features, images a second: hipposim {len(images) / seconds:.0f}")
    for batch in (32, 128, 512):
        seconds, _ = timed(torch_features, images, weights, batch)
        print(f"  PyTorch, batch {batch}: {len(images) / seconds:.0f}")


def compare_training(settings: DataSettings, trials: int, epochs: int) -> None:
    task, brief = load_task(settings, CORES, True), {}
    torch_experiment(task, 1, 1, CORES, False)  # starts the workers
    for jobs, foreach in product((CORES, 1), (False, True)):
        brief[jobs, foreach] = timed(torch_experiment, task, 1, 3, jobs, foreach)[0]
        print(f"  PyTorch, {jobs} job(s), foreach={foreach}: {brief[jobs, foreach]:.1f} s")
    theirs, accuracies = timed(torch_experiment, task, trials, epochs, *min(brief, key=brief.get))
    result = classify(
        settings.dataset,
        data=settings.data,
        trials=trials,
        epochs=epochs,
        progress=False,
        set={"methods": "context", "context.accuracy": 1},
    )
    ours, metrics = result.timing["simulate_s"], result.metrics
    print(f"Training: PyTorch {theirs:.1f} s, accuracies {np.round(accuracies, 3)}")
    print(f"  hipposim {ours:.1f} s, accuracies {np.round(list(metrics.values())[:2], 3)}")
    print(f"  {theirs / ours:.1f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()
    chosen = DataSettings(dataset=arguments.dataset, data=arguments.data)
    compare_features(chosen)
    compare_training(chosen, arguments.trials, arguments.epochs)
