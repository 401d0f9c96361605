"""Run a sweep, or the part of it that its folder lacks."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hipposim import machine
from hipposim.circuit import Model
from hipposim.errors import HipposimError
from hipposim.experiments import Experiment
from hipposim.experiments.fingerprint import code_of
from hipposim.experiments.running import find, provenance
from hipposim.progress import note, progress_bar
from hipposim.results.folders import POINTS, Folder, Request
from hipposim.results.result import Result
from hipposim.seeds import replicates
from hipposim.sweeps.collection import Collection
from hipposim.sweeps.dispatch import run_batches
from hipposim.sweeps.grid import Grid
from hipposim.sweeps.log import Log, open_log
from hipposim.sweeps.plan_files import plan_of
from hipposim.sweeps.points import label


def sweep(
    experiment: str | Path | Experiment,
    vary: Mapping[str, Any] | None = None,
    *,
    seeds: int | Sequence[int] | None = None,
    seed: int | None = None,
    model: Model | None = None,
    set: Mapping[str, object] | None = None,
    engine: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    out: Folder | Callable[[Request], Folder] | None = None,
    progress: bool = False,
) -> Result:
    """Run an experiment at every combination of values, for each seed.

    Parameters
    ----------
    experiment
        A name, your own `Experiment`, or a TOML file of these arguments, which the others override.
    vary
        For keys of the experiment or the model, a list, a range such as ``"0:2:0.25"``, or
        values by label: ``{"context.strength": [0, 0.5, 1]}``.
    seeds
        How many seeds to spawn from `seed` (default 0), or a list. By default, `seed` alone.
    engine
        By default, ``"compiled"``.
    jobs
        At most this many processes; by default, one for each core, if they fit in memory.
    scheduler
        A Dask client, cluster or scheduler's address, to run on in place of this computer.
    out
        A folder, or a function that names one for the request. Each run is saved there as it
        ends, and is not repeated by a later call.

    Returns
    -------
    Result
        `data` has a variable for each metric, with a dimension for each key and one for ``seed``.
        `table` has the same numbers in rows, and `metrics` their means over seeds. A run that
        failed has NaN, and a row in `failures`.
    """
    started = time.perf_counter()
    plan = plan_of(experiment, vary, set, seeds=seeds, seed=seed, model=model, engine=engine)
    varied, fixed = plan["vary"], plan["set"]
    _check_options(varied, plan["engine"], jobs, threads, scheduler)
    chosen, seed_list = find(plan["experiment"]), replicates(plan["seed"], plan.get("seeds"))
    grid = Grid(chosen, plan.get("model"), plan["engine"], varied, fixed, seed_list)
    request = {
        "command": "sweep",
        "experiment": chosen.name,
        "code": code_of(chosen),
        "vary": {axis.key: axis.request() for axis in grid.axes},
        "grid": {axis.key: axis.identities for axis in grid.axes},
        "parameters": grid.parameters,
        "seed": int(plan["seed"]),
        "seeds": seed_list,
        **provenance(grid.job.circuit, plan["engine"]),
    }
    folder = None if out is None else Path(out(request) if callable(out) else out).expanduser()
    found = Collection(grid)
    if is_new := folder is None or not (folder / POINTS).exists():
        _check_points(grid, found)
    data_of = _fetch(grid, machine.workers(threads, "threads"), progress)
    with ExitStack() as stack:
        log = stack.enter_context(open_log(folder, request)) if folder else None
        if log:
            _take_saved(log, grid, found, data_of)
        if not is_new:
            _check_points(grid, found)
        reused = int(found.is_done.sum())
        if folder:
            stack.enter_context(_advice_if_stopped(found, folder, progress))
        _run_missing(
            grid, found, log, data_of, progress, jobs=jobs, threads=threads, scheduler=scheduler
        )
        report = _report(grid, found, reused)
        result = Result(
            request=request,
            metrics=found.means(),
            data=found.data(),
            table=found.table(),
            report=report,
            grid_with_results=found.grid_with_results(),
            timing={**found.timing, "wall_s": time.perf_counter() - started},
            draw=chosen.plot_sweep,
        ).saved_to(folder)
    if found.errors:
        warnings.warn(report[-1], stacklevel=2)
    return result


def _check_options(
    varied: Mapping[str, Any], engine: str, jobs: int | None, threads: int | None, scheduler: Any
) -> None:
    for key in (key for key in ("rate_dt", "rate_damping") if key in varied and engine != "rate"):
        raise HipposimError(f"only the rate engine reads {key}; add --engine rate")
    machine.workers(jobs, "jobs")
    machine.workers(threads, "threads")
    if jobs is not None and scheduler is not None:
        raise HipposimError("the scheduler's workers take the place of jobs; leave out --jobs")


def _check_points(grid: Grid, found: Collection) -> None:
    seeds = len(grid.seeds)
    for point in np.flatnonzero(~found.is_done.reshape(-1, seeds).all(axis=1)):
        grid.check(int(point) * seeds)


def _fetch(grid: Grid, threads: int, progress: bool) -> dict[int, str]:
    """Get any data sets before a worker starts. Returns their fingerprints, by point."""
    experiment, seeds = grid.job.experiment, len(grid.seeds)
    fingerprints: dict[int, str] = {}
    if type(experiment).fetch is not Experiment.fetch:
        for numbers in grid.groups(np.arange(np.prod(grid.shape)) % seeds == 0):
            settings = experiment.settings.checked(grid.values(numbers[0])[0])
            if fingerprint := experiment.fetch(settings, threads, progress):
                fingerprints |= {number // seeds: fingerprint for number in numbers}
    return fingerprints


def _take_saved(log: Log, grid: Grid, found: Collection, data_of: Mapping[int, str]) -> None:
    for entry in log.results():
        if (number := grid.number_of(entry)) is not None and not found.is_done[number]:
            if entry.get("data") != data_of.get(number // len(grid.seeds)):
                raise HipposimError(
                    "the data set has changed since this folder's runs were saved; choose another "
                    "folder with --out"
                )
            found.add(number, entry["metrics"], entry["timing"])


def _run_missing(
    grid: Grid,
    found: Collection,
    log: Log | None,
    data_of: Mapping[int, str],
    progress: bool,
    **pool: Any,
) -> None:
    missing = ~found.is_done
    total, count = int(missing.sum()), sum(1 for _ in grid.groups(missing))
    runs = run_batches(grid.job, map(grid.batch, grid.groups(missing)), count, **pool)
    with (
        progress_bar(f"{grid.job.experiment.name}, {total:,} runs", total, progress) as advance,
        closing(runs),
    ):
        for number, metrics, timing, error in runs:
            if log:
                data = data_of.get(number // len(grid.seeds))
                outcome = {"error": error} if error else {"metrics": metrics, "timing": timing}
                log.add(grid.entry(number) | ({"data": data} if data else {}) | outcome)
            if not error:
                found.add(number, metrics, timing)
            else:
                if progress and not found.errors and total > 1:
                    note(f"A run failed, and the rest go on. {label(grid.labels(number))}: {error}")
                found.errors[number] = error
            advance(1)


def _report(grid: Grid, found: Collection, reused: int) -> list[str]:
    total = found.is_done.size
    lines = [f"{reused:,} of {total:,} runs were already saved."] if reused else []
    if found.errors:
        first = f"{label(grid.labels(min(found.errors)))}: {found.errors[min(found.errors)]}"
        if len(found.errors) == total:
            raise HipposimError(f"every run failed. {first}" if total > 1 else first)
        lines.append(
            f"{len(found.errors):,} of {total:,} runs failed, and are left out of the means. The "
            f"table gives each reason; the first is at {first}"
        )
    return lines


@contextmanager
def _advice_if_stopped(found: Collection, folder: Path, progress: bool) -> Iterator[None]:
    def advice() -> str:
        done = f"{found.is_done.sum():,} of {found.is_done.size:,} runs"
        return f"{done} are saved in {folder}; the same command goes on from there."

    try:
        yield
    except OSError as error:
        raise HipposimError(f"the sweep stopped ({error.strerror or error}). {advice()}") from None
    except (KeyboardInterrupt, HipposimError):
        if progress and found.is_done.any():
            note(advice())
        raise
