"""The figure of a sweep: curves along one key, and a heat map over two."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from hipposim.analysis import mean_and_margin
from hipposim.figures.style import COLOURS, band, colour, grid, legend, literal
from hipposim.results.result import Result

MAX_PANELS, MAX_TICKS = 48, 9

_LOG_AXIS_RANGE = 30

Lines = list[tuple[str, xr.DataArray]]


def sweep_figure(result: Result) -> Figure:
    """Keys after the second are averaged over."""
    varied = list(result.request["vary"])
    keys = [key for key in varied if result.data.sizes[key] > 1] or varied[:1]
    data = result.data.squeeze([key for key in varied if key not in keys], drop=True)
    if not keys:
        data, keys = data.expand_dims(run=["all seeds"]), ["run"]
    if not data.data_vars:
        data["no metrics"] = data[keys[0]].notnull() * data.seed * np.nan
    figure, shown = (
        _curves(data, keys[0]) if len(keys) == 1 else _maps(data.mean(keys[2:]), *keys[:2])
    )
    count = data.sizes["seed"]
    notes = [f"means and 95% intervals over {count} seeds" if count > 1 else "one seed"]
    notes += [f"averaged over {', '.join(keys[2:])}"] if keys[2:] else []
    notes += [f"{shown} of {len(data)} metrics"] if shown < len(data) else []
    notes += [f"{len(result.failures)} failed runs left out"] if len(result.failures) else []
    figure.suptitle(
        literal(f"{result.request['experiment']}: {'; '.join(notes)}"), wrap=True, size=11
    )
    return figure


def _curves(data: xr.Dataset, key: str) -> tuple[Figure, int]:
    """Metrics of one family, such as ``accuracy.*``, share a panel."""
    families: dict[str, Lines] = {}
    for name, values in data.items():
        family, _, member = str(name).partition(".")
        if any(str(other).startswith(f"{name}.") for other in data):
            member = member or family
        families.setdefault(family, []).append((member, values))
    families = {name: lines[: len(COLOURS)] for name, lines in [*families.items()][:MAX_PANELS]}
    figure, axes = grid(
        [f" {n}" for n in families], 4, (3.4, 2.8) if len(families) > 2 else (5.6, 4.2)
    )
    labels = list(dict.fromkeys(label for lines in families.values() for label, _ in lines))
    for (family, lines), panel in zip(families.items(), axes.values(), strict=True):
        _draw_lines(panel, data[key], family, lines, labels)
        if lines[0][0]:
            legend(panel)
    return figure, sum(map(len, families.values()))


def _maps(data: xr.Dataset, across: str, up: str) -> tuple[Figure, int]:
    """With few rows, their curves stand beside each map, to show the intervals."""
    has_curves = data.sizes[up] <= len(COLOURS)
    names = list(data)[: MAX_PANELS // 2]
    panels = [f" {name}{kind}" for name in names for kind in ("", " curves")[: 1 + has_curves]]
    figure, axes = grid(panels, 4, (3.6, 2.8) if len(panels) > 2 else (5.6, 4.2))
    for k, name in enumerate(names):
        _heat_map(axes[f" {name}"], data[name].transpose(up, across, "seed"))
        if has_curves:
            lines = [
                (_tick(row[up].item()), row) for row in data[name].transpose(up, across, "seed")
            ]
            _draw_lines(
                axes[f" {name} curves"], data[across], str(name), lines, [text for text, _ in lines]
            )
            if k == 0:
                legend(axes[f" {name} curves"], title=_title(data[up]), title_fontsize="small")
    return figure, len(names)


def _draw_lines(
    axes: Axes, along: xr.DataArray, name: str, lines: Lines, labels: list[str]
) -> None:
    x = along.values
    is_numeric = x.dtype.kind in "if"
    style = {"marker": ""} if is_numeric and len(x) > 50 else {}
    for label, values in lines:
        places = x if is_numeric else [literal(text) for text in x]
        band(axes, places, values, color=colour(labels.index(label)), label=literal(label), **style)
    axes.set(xlabel=_title(along), ylabel=literal(name))
    if not is_numeric:
        _label_places(axes.xaxis, x)
    elif 0 < _LOG_AXIS_RANGE * x.min() < x.max() and np.median(x) < x.max() / 3:
        axes.set_xscale("log")


def _heat_map(axes: Axes, values: xr.DataArray) -> None:
    up, across = (str(key) for key in values.dims[:2])
    values = values.sortby([key for key in (up, across) if values[key].dtype.kind in "if"])
    axes.set_facecolor("#dddddd")
    image = axes.imshow(
        mean_and_margin(values)[0], origin="lower", aspect="auto", interpolation="nearest"
    )
    axes.figure.colorbar(image, ax=axes, pad=0.02)
    axes.set_title(literal(values.name), size=10)
    axes.set(xlabel=_title(values[across]), ylabel=_title(values[up]))
    _label_places(axes.xaxis, values[across].values)
    _label_places(axes.yaxis, values[up].values)


def _label_places(axis: Axis, values: np.ndarray) -> None:
    places = range(0, len(values), -(-len(values) // MAX_TICKS))
    texts = [literal(_tick(values[place])) for place in places]
    is_crowded = isinstance(axis, XAxis) and sum(map(len, texts)) > 22
    axis.set_ticks(places, texts)
    if is_crowded:
        for text in axis.get_ticklabels():
            text.set(rotation=45, ha="right")


def _tick(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 24 else f"{text[:8]}...{text[-13:]}"


def _title(coordinate: xr.DataArray) -> str:
    unit = coordinate.attrs.get("units")
    return literal(f"{coordinate.name} ({unit})" if unit else coordinate.name)
