"""The figure of the capacity experiment."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim.associative import theory
from hipposim.figures.style import GREY, colour, legend, mosaic
from hipposim.results.result import Result

_CONDITIONS = {
    "context": "With context",
    "equal_sparseness": "No context, equal sparseness",
    "ungated": "No context, all cells in use",
    "shuffled": "Shuffled context",
}


def overview(result: Result) -> Figure:
    data, metrics, settings = result.data, result.metrics, result.request["parameters"]
    figure, axes = mosaic("ot", (11, 4.6))
    is_dense = settings["network"] == "dense"
    x = data.attrs["pool_fraction"] if is_dense else settings["active"] / data.attrs["cells"]
    for number, (name, label) in enumerate(_CONDITIONS.items()):
        if f"overlap_{name}" in data:
            overlaps, shade = data[f"overlap_{name}"], colour(number)
            capacity = metrics["patterns_per_cell" + f".{name}" * (name != "context")]
            axes["o"].plot(overlaps[f"load_{name}"], overlaps, ".-", color=shade, label=label)
            if capacity:
                axes["o"].plot(
                    capacity, overlaps.attrs["criterion"], "o", color=shade, fillstyle="none"
                )
            axes["t"].plot(
                1 if name == "ungated" else x, capacity, "o", color=shade, zorder=3, clip_on=False
            )
    axes["o"].axvline(
        metrics["patterns_per_cell.theory"], color=GREY, linestyle=":", label="Theory"
    )
    axes["o"].plot([], [], "o", color=GREY, fillstyle="none", label="Capacity")
    axes["o"].set(
        xlabel="Stored patterns per cell", ylabel="Overlap of recall with the pattern", xlim=0
    )
    legend(axes["o"])
    if is_dense:
        _gating_theory(axes["t"], settings["contexts"])
    else:
        _sparse_theory(axes["t"], settings["connectivity"], data.attrs["cells"], x)
    axes["t"].set(
        ylabel="Capacity (patterns per cell)", title="Measured (dots) and in theory (lines)", ylim=0
    )
    legend(axes["t"])
    title = (
        f"Binary network: {metrics['patterns_per_cell']:.3f} patterns per cell with "
        f"{settings['contexts']} context(s); with none at equal sparseness, "
        f"{metrics['patterns_per_cell.equal_sparseness']:.3f}"
    )
    if is_dense and settings["cue.noise"]:
        title += (
            f"\n{settings['cue.noise']:.0%} of the cue is inverted; the theory assumes an exact cue"
        )
    elif is_dense:
        title += "\nRecall starts at the pattern, so this measures stability; see cue.noise"
    figure.suptitle(title)
    return figure


def _gating_theory(axes: Axes, contexts: int) -> None:
    shares = np.linspace(0.005, 1, 200)
    for count, style in zip((1, 10, 100), (":", "-.", "--"), strict=True):
        if count != contexts:
            limits = [theory.gated_limit(count, share).patterns_per_cell for share in shares]
            axes.plot(shares, limits, style, color=GREY, linewidth=1, label=f"{count} context(s)")
    limits = [theory.gated_limit(contexts, share).patterns_per_cell for share in shares]
    axes.plot(shares, limits, color=colour(0), label=f"{contexts} context(s)")
    axes.set(xlabel="Share of cells that a pattern uses", xlim=(0, 1))


def _sparse_theory(axes: Axes, connectivity: float, cells: int, activity: float) -> None:
    shares = np.linspace(activity / 2, min(2 * activity, 0.9), 50)
    low, high = (theory.treves_rolls_patterns(connectivity, shares, k) for k in (0.2, 0.3))
    axes.fill_between(
        shares, low, high, color=GREY, alpha=0.25, label="Covariance rule (Treves and Rolls)"
    )
    axes.plot(
        shares,
        theory.clipped_patterns(connectivity, shares) / cells,
        color=GREY,
        label="Clipped rule",
    )
    axes.set(xlabel="Share of cells that are active")
