"""Run the targets' protocols, and judge the outcomes."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from hipposim.analysis import mean_and_margin
from hipposim.circuit import load_model
from hipposim.circuit.loading import override_paths
from hipposim.engines import check_engine
from hipposim.errors import HipposimError, unknown
from hipposim.figures import validation
from hipposim.results.folders import Folder, reserve_if_given
from hipposim.results.result import Result
from hipposim.seeds import REPORTING_ROOT, replicates
from hipposim.sweeps.running import sweep
from hipposim.validation.targets import TARGETS, Protocol, Target

NOT_MODELLED = "not modelled"
VERDICTS = ("pass", "fail", "inconclusive")
KINDS = ("predicted", "fitted")


def validate(
    only: str | Sequence[str] = (),
    *,
    seeds: int | Sequence[int] | None = 6,
    seed: int = REPORTING_ROOT,
    engine: str = "compiled",
    jobs: int | None = None,
    threads: int | None = None,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Compare the shipped models with published results. Other arguments are those of `sweep`.

    Parameters
    ----------
    only
        Targets such as ``"T6,T7"``. By default, all.

    Returns
    -------
    Result
        `table` has a row for each measure, and `data` its value on each seed. `metrics` counts
        the verdicts, in total (``pass``) and by kind (``pass.predicted``, ``pass.fitted``).
    """
    started, targets, seed_list = time.perf_counter(), _chosen(only), replicates(seed, seeds)
    check_engine(engine)
    protocols = list(dict.fromkeys(each.protocol for each in targets if each.protocol))
    request = {
        "command": "validate",
        "targets": list(dict.fromkeys(target.name for target in targets)),
        "protocols": [vars(protocol) for protocol in protocols],
        "seed": seed,
        "seeds": seed_list,
        "engine": engine,
    }
    reserve_if_given(out, request)
    found, timing = {}, Counter[str]({"build_s": 0, "simulate_s": 0})
    for protocol in protocols:
        result = sweep(
            protocol.experiment,
            protocol.vary,
            model=protocol.model,
            set=protocol.set,
            seeds=seed_list,
            engine=engine,
            jobs=jobs,
            threads=threads,
            progress=progress,
        )
        for reason in result.failures.error:
            raise HipposimError(f"{protocol.experiment}: {reason}")
        found[protocol] = result.data
        timing.update(result.timing)
    values = np.array([_values(target, found, len(seed_list)) for target in targets])
    table = pd.DataFrame([_row(*pair) for pair in zip(targets, values, strict=True)])
    return Result(
        request=request,
        metrics=_count_verdicts(table),
        timing=dict(timing) | {"wall_s": time.perf_counter() - started},
        data=xr.Dataset({"value": (("row", "seed"), values)}, {"seed": seed_list}),
        table=table,
        draw=validation.overview,
    ).saved_to(out)


def _chosen(only: str | Sequence[str]) -> list[Target]:
    given = only.split(",") if isinstance(only, str) else only
    names, known = [str(name).strip().upper() for name in given], [t.name for t in TARGETS]
    for name in (name for name in names if name not in known):
        raise unknown("target", name, known)
    return [target for target in TARGETS if target.name in names or not names]


def _values(target: Target, found: dict[Protocol, xr.Dataset], seeds: int) -> np.ndarray:
    if target.protocol is None:
        return np.full(seeds, np.nan)
    data = found[target.protocol]
    return (data[target.read] if isinstance(target.read, str) else target.read(data)).values


def judge_values(values: np.ndarray, low: float, high: float) -> str:
    """Return the verdict on one value for each seed, from their 95% interval.

    It is "inconclusive" if the interval contains `low` or `high`, or if there is only one seed.
    """
    mean, margin = mean_and_margin(values)
    if np.isnan(values).any() or mean + margin < low or mean - margin > high:
        return "fail"
    return "pass" if low <= mean - margin and mean + margin <= high else "inconclusive"


def _count_verdicts(table: pd.DataFrame) -> dict[str, float]:
    counts = {
        f"{verdict}.{kind}": float(sum((table.result == verdict) & (table.kind == kind)))
        for kind in KINDS
        for verdict in VERDICTS
    }
    for verdict in (*VERDICTS, NOT_MODELLED):
        counts[verdict.replace(" ", "_")] = float(sum(table.result == verdict))
    return counts


def _row(target: Target, values: np.ndarray) -> dict[str, object]:
    (mean, margin), (low, high) = mean_and_margin(values), target.allowed
    return {
        "target": target.name,
        "measure": target.measure,
        "published": target.published,
        "low": low if target.protocol else np.nan,
        "high": high if target.protocol else np.nan,
        "ours": float(mean),
        "margin": float(margin),
        "parameters": _parameter_set(target.protocol) if target.protocol else "",
        "kind": target.kind,
        "result": judge_values(values, low, high) if target.protocol else NOT_MODELLED,
    }


def _parameter_set(protocol: Protocol) -> str:
    """The model's name, and the changes to the model itself."""
    own = override_paths(load_model(protocol.model))
    return ", ".join([protocol.model, *(f"{k}={v}" for k, v in protocol.set.items() if k in own)])
