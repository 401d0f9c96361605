"""The circuit beside the context-bias network on context recall, and the panels that are shared."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, FancyArrowPatch, Polygon

from hipposim.figures.recall import assembly_raster
from hipposim.figures.style import GREY, band, colour, legend, mosaic
from hipposim.results.result import Result

_LEARNERS = {
    "circuit": ("{kind} circuit", {"color": colour(0)}),
    "ann": ("Context-bias ANN", {"color": colour(1)}),
    "template": ("Nearest template", {"color": GREY, "linestyle": "--", "marker": ""}),
}


def comparison(result: Result) -> Figure:
    figure, axes = mosaic("ab;cd", (10, 7.6))
    data = result.data
    _learning_curves(axes["a"], axes["b"], result)
    for number, strength in enumerate(data["shift"].values):
        style: dict[str, Any] = {
            "label": f"Strength {strength:g}",
            "alpha": (number + 1) / data.sizes["shift"],
        }
        rates = data.pyramid_rate_hz.sel(shift=strength)
        axes["c"].plot(data.current_pa, rates, color=colour(0), **style)
        activation = data.unit_activation.sel(shift=strength)
        axes["d"].plot(data.unit_input, activation, color=colour(1), **style)
    axes["c"].set(
        xlabel="Current into the soma (pA)",
        ylabel="Rate (Hz)",
        title="Context shifts a pyramid's f-I curve",
    )
    axes["d"].set(
        xlabel="Input, Ax",
        ylabel="ELU(Ax + strength × bias)",
        title="as a learned bias shifts a unit's activation",
    )
    legend(axes["c"])
    legend(axes["d"])
    return figure


def _learning_curves(by_strength: Axes, by_accuracy: Axes, result: Result) -> None:
    draw_accuracy_curves(by_strength, result, "strength")
    draw_accuracy_curves(by_accuracy, result, "context_accuracy")
    legend(by_strength, loc="lower right", bbox_to_anchor=(1, -0.01), labelspacing=0.1)


def draw_accuracy_curves(axes: Axes, result: Result, dimension: str) -> None:
    """Draw each learner's accuracy along ``strength`` or ``context_accuracy``."""
    data, seed_count = result.data, result.data.sizes["seed"]
    engine_kind = "Rate" if result.request["engine"] == "rate" else "Spiking"
    if dimension == "strength":
        curves = data.accuracy_by_strength
        axes.set(xlabel="Context strength at recall", title="With the correct context")
    else:
        curves = data.accuracy_by_context
        title = (
            f"Means and 95% intervals, {seed_count} seeds"
            if seed_count > 1
            else "At strength 1, one seed"
        )
        axes.set(xlabel="Context accuracy", title=title)
    for learner in data.learner.values:
        name, style = _LEARNERS[learner]
        count = result.metrics[f"presentations.{learner}"]
        training = f"{count:.0f} presentation{'s' if count > 1 else ''}"
        training = "did not learn all" if np.isnan(count) else training
        label = f"{name.format(kind=engine_kind)}, {training}"
        band(axes, data[dimension], curves.sel(learner=learner), label=label, **style)
    chance = 1 / result.request["parameters"]["contexts"]
    axes.axhline(chance, color=GREY, linestyle=":", label="Guessing the context")
    axes.set(ylabel="Recall accuracy", ylim=(-0.02, 1.04))


def demo(result: Result) -> Figure:
    figure, axes = mosaic("sab;vcd", (14, 8.2))
    data = result.data
    draw_sketch(axes["s"], "Recurrence\ncompletes\nthe pattern")
    assert result.recording is not None
    for context, panel in enumerate("ab"):
        assembly_raster(
            axes[panel], result.recording, float(data.trial_start[context]), data.assembly
        )
        axes[panel].set_title(f"The same cue in context {context}")
    _voltages(axes["v"], result, data)
    _learning_curves(axes["c"], axes["d"], result)
    return figure


def _voltages(axes: Axes, result: Result, data: xr.Dataset) -> None:
    assert result.recording is not None
    start = float(data.trial_start[0])
    for key, name, shade in (("ca3.v", "Soma", "black"), ("ca3.v_d", "Dendrite", colour(2))):
        trace = result.recording[key][:, 0]
        axes.plot(1e3 * (trace.time - start), 1e3 * trace, color=shade, linewidth=0.9, label=name)
    if result.recording.has_spikes:
        spikes = result.recording.spikes("ca3")
        times = 1e3 * (spikes.time.values[spikes.cell.values == int(trace.cell)] - start)
        axes.plot(times, np.full(len(times), -36), "|", color="black", label="Spikes")
    for number, onset in enumerate(1e3 * (data.trial_start.values - start)):
        axes.plot([onset, onset + 400], [-76, -76], color=colour(number), linewidth=4)
        axes.plot([onset + 100, onset + 400], [-74, -74], color=GREY, linewidth=4)
        axes.text(onset + 200, -77.2, f"Context {number}", ha="center", va="top", size=9)
        axes.text(onset + 250, -73.3, "Cue", ha="center", size=9)
    axes.set(
        xlabel="Time (ms)",
        ylabel="Voltage (mV)",
        ylim=(-80, -34),
        title="A pyramid chosen for firing only in context 0",
    )
    legend(axes, loc="upper right")


def draw_sketch(axes: Axes, recurrence_label: str) -> None:
    axes.set(xlim=(0, 10), ylim=(0, 8), title="CA3 receives cortical input twice")
    axes.axis("off")
    for name, x, y, width in (("EC", 1.4, 6.3, 2.2), ("DG", 1.4, 2.9, 2.2)):
        axes.add_patch(Ellipse((x, y), width, 1.3, facecolor="#eeeeee", edgecolor="black"))
        axes.text(x, y, name, ha="center", va="center", size=12)
    for x in (1.4, 7):
        axes.add_patch(Ellipse((x, 0.6), 2.1, 0.8, facecolor="white", edgecolor=colour(3)))
        axes.text(x, 0.6, "Baskets", ha="center", va="center", size=9)
    axes.add_patch(Polygon([(6, 2.3), (8, 2.3), (7, 4.1)], facecolor="#eeeeee", edgecolor="black"))
    axes.plot([7, 7, 6.5, 7, 7.5], [4.1, 6.3, 7.2, 6.3, 7.2], color="black", linewidth=2)
    axes.text(7, 2.8, "CA3", ha="center", va="center", size=12)
    for start, end, shade, width, style, bend in (
        ((1.4, 5.6), (1.4, 3.6), "black", 1.2, "-|>", 0),
        ((2.6, 6.3), (6.9, 6.3), colour(2), 1.5, "-|>", 0),
        ((2.6, 2.9), (6.25, 2.9), "black", 3.5, "-|>", 0),
        ((7.9, 2.6), (7.15, 4.6), colour(4), 1.5, "-|>", 0.8),
        ((1.4, 1.05), (1.4, 2.2), colour(3), 1.2, "<|-|>", 0),
        ((7, 1.05), (7, 2.25), colour(3), 1.2, "<|-|>", 0),
    ):
        axes.add_patch(
            FancyArrowPatch(
                start,
                end,
                arrowstyle=style,
                color=shade,
                linewidth=width,
                mutation_scale=14,
                connectionstyle=f"arc3,rad={bend}",
            )
        )
    for x, y, text, shade in (
        (4.5, 6.9, "Context biases\nthe distal dendrite", colour(2)),
        (4.3, 3.6, "Mossy synapses\nset the state", "black"),
        (8.8, 5.2, recurrence_label, "#9a6a00"),
        (2.0, 4.6, "Item", "black"),
    ):
        axes.text(x, y, text, ha="center", va="center", size=9, color=shade)
