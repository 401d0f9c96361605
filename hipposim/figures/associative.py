"""The figures of the binary memory experiments."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hipposim.associative.memory_bank import STRONG
from hipposim.figures.style import colour, mosaic
from hipposim.results.result import Result

_SHADES = {"-1": colour(1), "0": "#eeeeee", "1": colour(0)}
_MAX_OUTLINED = 30


def _bits(axes: Axes, values: xr.DataArray, title: str, x: str, y: str) -> None:
    rows, columns = values.shape
    axes.imshow(
        values, ListedColormap(list(_SHADES.values())), vmin=-1, vmax=1, aspect="auto",
        extent=(0.5, columns + 0.5, rows + 0.5, 0.5), interpolation="nearest",
    )  # fmt: skip
    if max(rows, columns) <= _MAX_OUTLINED:
        axes.hlines(np.arange(1.5, rows), 0.5, columns + 0.5, "white")
        axes.vlines(np.arange(1.5, columns), 0.5, rows + 0.5, "white")
    axes.set(title=title, xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))


def _key(figure: Figure, states: list[str]) -> None:
    patches = [Patch(color=_SHADES[state], label=state) for state in states]
    figure.legend(handles=patches, loc="outside right center", title="State", frameon=False)


def memory_bank(result: Result) -> Figure:
    data = result.data
    figure, axes = mosaic("ia;wb", (10, 6.2))
    _bits(axes["i"], data.input, "Patterns", "EC cell", "Pattern")
    for panel, name in (("a", "CA3"), ("b", "CA1")):
        title = f"{name} under pattern 1"
        _bits(axes[panel], data[name.lower()], title, f"{name} cell", "Trial (the last is a test)")
    cells, granules = data.ec_dg.shape
    image = axes["w"].imshow(
        data.ec_dg,
        "Greys",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=(0.5, granules + 0.5, cells + 0.5, 0.5),
    )
    axes["w"].figure.colorbar(image, label=f"Weight; strong from {STRONG}")
    axes["w"].set(title="EC to DG, at the end", xlabel="Granule cell", ylabel="EC cell")
    axes["w"].yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    _key(figure, ["0", "1"])
    figure.suptitle(
        f"{int(data.familiar.sum())} of {data.sizes['pattern']} patterns became familiar, in "
        f"{result.metrics['trials']:.3g} trials on average"
    )
    return figure


def cue_answers(result: Result) -> Figure:
    data = result.data
    is_trained = "error" in data
    figure, axes = mosaic("ite;cok" if is_trained else "it;co", (12 if is_trained else 8, 5.8))
    _bits(axes["i"], data.input, "Stored patterns", "EC bit", "Pattern")
    _bits(axes["t"], data.target, "Their outputs", "CA3 bit", "Pattern")
    _bits(axes["c"], data.cue, "Cues", "EC bit", "Cue")
    _bits(axes["o"], data.output, "What CA3 gave", "CA3 bit", "Cue")
    if is_trained:
        _bits(axes["k"], data.closest, "Closest by look-up (empty: unfamiliar)", "Pattern", "Cue")
        axes["e"].plot(data.epoch, data.error, ".-", color=colour(0), clip_on=False)
        verdict = "converged" if result.metrics["converged"] else "did not converge"
        axes["e"].set(
            title=f"Training {verdict}",
            xlabel="Epoch",
            ylabel="Share of patterns wrong",
            ylim=(0, 1),
        )
        axes["e"].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    _key(figure, list(_SHADES))
    share = result.metrics["cue_output"]
    found = (
        "No cue is familiar"
        if np.isnan(share)
        else f"{share:.0%} of familiar cues gave a closest pattern's output"
    )
    figure.suptitle(found)
    return figure
