"""Opening a saved result, and repeating it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import hipposim
from hipposim.errors import HipposimError, at, unknown
from hipposim.importing import imported
from hipposim.results.folders import Folder, Request, as_json
from hipposim.results.reading import read_result
from hipposim.results.result import Result

if TYPE_CHECKING:
    from hipposim.experiments import Experiment

_FIGURES = {
    "simulate": ("activity", "overview"),
    "run": ("activity", "overview"),
    "sweep": ("curves", "sweep_figure"),
    "compare": ("comparison", "comparison"),
    "demo": ("comparison", "demo"),
    "validate": ("validation", "overview"),
    "dcn": ("classification", "accuracies"),
}
_SEQUENCE_FIGURES = {
    "compare": ("sequence_comparison", "draw_comparison"),
    "demo": ("sequence_comparison", "draw_demo"),
}


def load_result(folder: Folder) -> Result:
    """Open the folder that a command saved. Nothing in it is executed."""
    return read_result(folder, _draw)


def _draw(result: Result) -> Figure:
    request = result.request
    if "experiment" in request and not request.get("code"):
        shipped: Experiment | None = imported("experiments").EXPERIMENTS.get(request["experiment"])
        if shipped:
            return (shipped.plot_sweep if request["command"] == "sweep" else shipped.plot)(result)
    figures = _SEQUENCE_FIGURES if request.get("task") == "sequence-recall" else _FIGURES
    module, function = figures[request["command"]]
    figure: Figure = getattr(import_module(f"hipposim.figures.{module}"), function)(result)
    return figure


def rerun(
    folder: Folder,
    *,
    experiment: "Experiment | None" = None,
    engine: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Repeat a saved result from what it stored. The `report` says whether the two agree.

    Parameters
    ----------
    experiment
        Your own `Experiment`, if it ran one: a result holds no code.
    engine
        By default, the one that it used.
    """
    before = load_result(folder)
    if out is not None and _is_same_place(out, folder):
        raise HipposimError("a rerun would replace the result that it checks; choose another --out")
    request = {**before.request, "engine": engine or before.request.get("engine") or "compiled"}
    with at(f"'{folder}'"):
        try:
            function, arguments = _call(request, experiment)
        except (KeyError, TypeError, AttributeError) as error:
            raise HipposimError(f"its summary is damaged ({error!r:.100})") from None
    if request["command"] in ("sweep", "compare", "demo", "validate"):
        arguments["jobs"] = jobs
    if scheduler is not None:
        if request["command"] != "sweep":
            raise HipposimError("only a sweep can use --scheduler")
        arguments["scheduler"] = scheduler
    after = function(
        **arguments, seed=request.get("seed", 0), threads=threads, out=out, progress=progress
    )
    return replace(after, report=[*after.report, *_verdict(before, after)])


def _is_same_place(out: Folder, folder: Folder) -> bool:
    one, other = (Path(each).expanduser().resolve() for each in (out, folder))
    return one == (other.parent if other.is_file() else other)


def _call(
    request: Request, own: "Experiment | None"
) -> tuple[Callable[..., Result], dict[str, Any]]:
    from hipposim.circuit.loading import from_document
    from hipposim.experiments.running import find

    command, values = request["command"], dict(request.get("parameters", {}))
    arguments = {"engine": request["engine"]}
    if request.get("model"):
        arguments["model"] = from_document(
            str(request["model"]["name"]), request["model"]["document"]
        )
    if "seeds" in request:
        arguments["seeds"] = request["seeds"]
    if command in ("compare", "demo"):
        # A result that names no task was stored when context-recall was the only one.
        arguments["experiment"] = request.get("task", "context-recall")
    if command in ("run", "sweep"):
        if request.get("code") and own is None:
            raise HipposimError(
                f"it ran '{request['experiment']}', which is not part of hipposim; in Python, call "
                "hipposim.rerun(folder, experiment=...)"
            )
        chosen = find(own or request["experiment"])
        key = "vary" if command == "sweep" else "record"
        arguments |= {
            "experiment": chosen,
            "set": _changed(chosen.settings, values),
            key: request[key],
        }
    elif command == "simulate":
        arguments |= {"duration": f"{values['duration_s']!r} s", "record": request["record"]}
        arguments |= {key: values[key] for key in ("inject", "snapshot_every")}
    elif command == "compare":
        arguments |= {key: request[key] for key in ("strengths", "context_accuracies")}
        arguments["set"] = values
    elif command == "validate":
        arguments["only"] = request["targets"]
    elif command == "dcn":
        from hipposim.dcn import classify

        options = {k: values.pop(k) for k in ("dataset", "data", "features", "trials", "epochs")}
        return classify, options | {"set": values}
    elif command != "demo":
        raise unknown("command", str(command), _FIGURES)
    return getattr(hipposim, command), arguments


def _changed(settings: Any, values: Mapping[str, object]) -> dict[str, object]:
    """Without the defaults, as an experiment may refuse a key that has no say beside another."""
    defaults = {field.alias or name: field.default for name, field in settings.model_fields.items()}
    return {
        k: v for k, v in values.items() if k not in defaults or as_json(defaults[k]) != as_json(v)
    }


def _verdict(before: Result, after: Result) -> list[str]:
    """Compare what `before` stored; a later version may report further metrics and variables."""
    changed = [
        name
        for name in before.metrics
        if _as_kept(before.metrics.get(name)) != _as_kept(after.metrics.get(name))
    ]
    old, new = (xr.DataTree.from_dict(_traces(each)) for each in (before, after))
    data = after.data.drop_vars([name for name in after.data if name not in before.data])
    if not changed and before.data.equals(data) and old.equals(new):
        return ["The rerun equals the stored result."]
    lines = [f"The rerun DIFFERS from the stored result, in {len(changed)} metrics."]
    lines += [f"  {n}: {before.metrics.get(n)}, now {after.metrics.get(n)}" for n in changed[:5]]
    then, now = (
        {
            **each.versions,
            **{key: each.request.get(key) for key in ("engine", "code", "data_fingerprint")},
        }
        for each in (before, after)
    )
    return lines + [
        f"  {n} was {then.get(n)}, and is now {now[n]}" for n in now if then.get(n) != now[n]
    ]


def _traces(result: Result) -> dict[str, xr.Dataset]:
    variables = result.recording.variables if result.recording else {}
    return {key: values.to_dataset(name="value") for key, values in variables.items()}


def _as_kept(value: float | None) -> float | None:
    return value if value is not None and np.isfinite(value) else None
