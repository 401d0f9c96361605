"""The paper's experiment: classify images with their superclass as a more or less right context."""

import time
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import joblib
import numpy as np
import xarray as xr
from pydantic import BeforeValidator, Field

from hipposim import machine, seeds
from hipposim.analysis import mean_and_margin
from hipposim.dcn import contexts
from hipposim.dcn.network import HIDDEN_UNITS, Head
from hipposim.dcn.task import DataSettings, Task, load_task
from hipposim.dcn.training import ROBUST_NOISE, default_epochs, train
from hipposim.errors import HipposimError
from hipposim.figures import classification as figure
from hipposim.progress import progress_bar
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result

Method = Literal["baseline", "context", "degraded", "robust", "bayes"]
METHODS: tuple[Method, ...] = ("baseline", "context", "degraded", "robust", "bayes")
CONTEXT_ACCURACIES = (1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.5)

_EXAMPLES_FOR_PROCESSES = 500_000


def _listed(value: Any) -> Any:
    """A list may be typed with commas, and a repeated entry counts once."""
    items = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
    return tuple(dict.fromkeys(items)) if np.iterable(items) else (items,)


class HeadSettings(DataSettings):
    hidden: int = Field(HIDDEN_UNITS, ge=1, le=16_384, description="Units in the context layer")
    epochs: int | None = Field(None, ge=1, le=10_000, description="20, or enough for 3,000 updates")

    def fit(self, task: Task, codes: np.ndarray | None, seed: int, **changes: Any) -> Head:
        """Train on `task` with the contexts `codes`, or without context."""
        options: dict[str, Any] = {
            "labels": task.train.labels,
            "classes": task.classes,
            "hidden": self.hidden,
        }
        codes = contexts.constant(len(task.train.x)) if codes is None else codes
        rng = seeds.stream(seed, "dcn")
        return train(
            task.train.compact_x, codes, rng=rng, epochs=self.epochs, **(options | changes)
        )


class ClassificationSettings(HeadSettings):
    trials: int = Field(10, ge=1, le=1000)
    methods: Annotated[tuple[Method, ...], BeforeValidator(_listed)] = METHODS
    accuracies: Annotated[
        tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(_listed)
    ] = Field(CONTEXT_ACCURACIES, alias="context.accuracy")
    robust_noise: float = Field(ROBUST_NOISE, alias="robust.noise", ge=0, le=1)


# A head to train: whether it gets context, its fixed context accuracy, and its noise by epoch.
Recipe = tuple[bool, float, float]


def classify(
    dataset: str,
    *,
    data: Folder | None = None,
    features: str = "vgg16",
    trials: int = 10,
    epochs: int | None = None,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Train each method in every trial, and test it over a range of context accuracies.

    Parameters
    ----------
    data
        A folder that holds the data set. By default it is downloaded.
    set
        Further keys: ``methods``, ``context.accuracy``, ``hidden``, ``robust.noise``, ``split``
        and ``weights``.
    """
    started = time.perf_counter()
    given = {
        "dataset": dataset,
        "data": data,
        "features": features,
        "trials": trials,
        "epochs": epochs,
    }
    for key in given.keys() & (set or {}).keys():
        raise HipposimError(f"give '{key}' as its own option, not through --set")
    settings = ClassificationSettings.checked({**given, **(set or {})})
    trial_seeds, workers = seeds.replicates(seed, trials), machine.workers(threads, "threads")
    task = load_task(settings, workers, progress)
    epochs = settings.epochs or default_epochs(len(task.train.x))
    request = {
        "command": "dcn",
        "parameters": settings.by_key() | {"epochs": epochs},
        "seed": seed,
        "data_fingerprint": task.fingerprint(),
    }
    reserve_if_given(out, request)
    built = time.perf_counter()

    accuracy = _accuracies(settings, task, trial_seeds, workers, epochs, progress)
    table = accuracy.to_dataset("network").to_dataframe().add_prefix("accuracy.").reset_index()
    sizes = {
        "images.train": len(task.train.x),
        "images.test": len(task.test.x),
        "classes": task.classes,
        "superclasses": task.contexts,
    }
    return Result(
        request=request,
        metrics=_metrics(accuracy) | sizes,
        timing={"build_s": built - started, "simulate_s": time.perf_counter() - built},
        data=accuracy.to_dataset(name="accuracy"),
        table=table.rename(columns={"context_accuracy": "context.accuracy"}),
        draw=figure.accuracies,
    ).saved_to(out)


def _accuracies(
    settings: ClassificationSettings,
    task: Task,
    trial_seeds: list[int],
    workers: int,
    epochs: int,
    progress: bool,
) -> xr.DataArray:
    methods = [m for m in METHODS if m in ("baseline", "context", *settings.methods)]
    levels = sorted({1.0, *settings.accuracies}, reverse=True)
    served: dict[Recipe, list[tuple[Method, float]]] = {}
    for method in methods:
        for level in levels:
            served.setdefault(_recipe(settings, method, level), []).append((method, level))
    accuracy = xr.DataArray(
        np.empty((len(methods), len(levels), len(trial_seeds))),
        {"network": methods, "context_accuracy": levels, "seed": trial_seeds},
    )
    jobs = [(recipe, each) for each in trial_seeds for recipe in served]

    with progress_bar(f"Training {len(jobs)} networks", len(jobs), progress) as advance:
        # Starting a process takes seconds, which a small job would not win back.
        processes = (
            workers if len(jobs) * epochs * len(task.train.x) > _EXAMPLES_FOR_PROCESSES else 1
        )
        finished = joblib.Parallel(processes, return_as="generator", batch_size=1)(
            joblib.delayed(_trial)(settings, task, recipe, served[recipe], each)
            for recipe, each in jobs
        )
        for scores, (recipe, each) in zip(finished, jobs, strict=True):
            for (method, level), score in zip(served[recipe], scores, strict=True):
                accuracy.loc[method, level, each] = score
            advance(1)
    return accuracy


def _recipe(settings: ClassificationSettings, method: Method, level: float) -> Recipe:
    has_context = method not in ("baseline", "bayes")
    return (
        has_context,
        level if method == "degraded" else 1,
        settings.robust_noise * (method == "robust"),
    )


def _trial(
    settings: HeadSettings, task: Task, recipe: Recipe, tests: list[tuple[Method, float]], seed: int
) -> list[float]:
    has_context, accuracy, noise = recipe
    clean = contexts.one_hot(task.train.contexts, task.contexts)
    codes = contexts.degrade(clean, accuracy, seeds.stream(seed, "training contexts"))
    with machine.one_blas_thread():
        head = settings.fit(task, codes if has_context else None, seed, context_noise=noise)
        return [_score(head, task, method, level, seed) for method, level in tests]


def _score(head: Head, task: Task, method: Method, level: float, seed: int) -> float:
    """Every method of a trial meets the same wrong contexts."""
    clean = contexts.one_hot(task.test.contexts, task.contexts)
    given = contexts.degrade(clean, level, seeds.stream(seed, "test contexts"))
    if method not in ("baseline", "bayes"):
        return task.test.accuracy(head.logits(task.test.x, given))
    logits = head.logits(task.test.x, contexts.constant(len(given)))
    if method == "bayes":
        logits += contexts.log_likelihood(given, task.context_of_class, level)
    return task.test.accuracy(logits)


def _metrics(accuracy: xr.DataArray) -> dict[str, float]:
    means, metrics = accuracy.mean("seed"), {}
    for method in accuracy.network.values:
        metrics[f"accuracy.{method}"] = float(means.loc[method, 1.0])
        for level in accuracy.context_accuracy.values[1:]:
            metrics[f"accuracy.{method}[context.accuracy={level:g}]"] = float(
                means.loc[method, level]
            )
    gain, margin = mean_and_margin(accuracy.loc["context", 1.0] - accuracy.loc["baseline", 1.0])
    return (
        metrics
        | {"gain": float(gain)}
        | ({} if np.isnan(margin) else {"gain.margin": float(margin)})
    )
