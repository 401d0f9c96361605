"""The circuit beside the layer f(Ax + Bx̂) on sequence recall, and the figure of the demo."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim.figures.comparison import draw_accuracy_curves, draw_sketch
from hipposim.figures.sequences import draw_rasters
from hipposim.figures.style import colour, legend, mosaic
from hipposim.results.result import Result

_MAX_LABELLED_SEGMENTS = 16


def draw_comparison(result: Result) -> Figure:
    figure, axes = mosaic("ab;cc;dd", (10, 8.6), height_ratios=[2.4, 1, 1])
    for panel, axis in (("a", "strength"), ("b", "context_accuracy")):
        draw_accuracy_curves(axes[panel], result, axis)
    legend(axes["b"], loc="best")
    _draw_context_weights(axes["c"], axes["d"], result)
    return figure


def draw_demo(result: Result) -> Figure:
    layout = [
        ["sketch", *(f"context {context}" for context in range(4))],
        ["controls", "strength", "strength", "circuit weights", "circuit weights"],
        ["controls", "strength", "strength", "ann weights", "ann weights"],
    ]
    figure, axes = mosaic(
        layout, (15, 8.6), width_ratios=[1.7, 1, 1, 1, 1], height_ratios=[2.3, 1, 1]
    )
    draw_sketch(axes["sketch"], "Recurrence\nevolves\nthe state")
    draw_rasters([axes[name] for name in layout[0][1:]], result, "ca3")
    _draw_controls(axes["controls"], result)
    draw_accuracy_curves(axes["strength"], result, "strength")
    legend(axes["strength"], loc="lower right")
    _draw_context_weights(axes["circuit weights"], axes["ann weights"], result)
    figure.suptitle(
        "After one lap of each route, the same 100 ms cue (grey band) replays a different arm in "
        "each context",
        size=14,
    )
    return figure


def _draw_controls(axes: Axes, result: Result) -> None:
    data = result.data
    by_strength = data.accuracy_by_strength.sel(learner="circuit").mean("seed")
    scores = {
        "Intact": float(by_strength.sel(strength=1)),
        "No context": float(by_strength.sel(strength=0)),
    }
    for name, value in zip(data.control.values, data.control_accuracy.values, strict=True):
        scores[name.replace("_", " ").capitalize()] = value
    bars = axes.barh(list(scores), list(scores.values()), color=colour(0))
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.15), xlabel=f"Recall accuracy ({data.sizes['trial']} routes)")
    axes.set_title("Controls")


def _draw_context_weights(circuit_axes: Axes, ann_axes: Axes, result: Result) -> None:
    weights, parameters = result.data.context_weights, result.request["parameters"]
    stems, contexts = range(parameters["items"]), range(parameters["contexts"])
    names = ["Stems", *(f"Stem {stem}\nArm {context}" for stem in stems for context in contexts)]
    lengths = np.full(len(names), weights.attrs["arm_steps"])
    lengths[0] = len(stems) * weights.attrs["stem_steps"]
    ends, stride = np.cumsum(lengths) - 0.5, 1 + (len(names) - 1) // _MAX_LABELLED_SEGMENTS
    for axes, learner, title in (
        (circuit_axes, "circuit", "Learned EC-to-CA3 weights, by the CA3 cell's field"),
        (ann_axes, "ann", "The ANN's learned matrix B, by unit"),
    ):
        image = axes.imshow(weights.sel(learner=learner), aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, pad=0.01, aspect=8, label="Weight")
        axes.vlines(ends[:-1], -0.5, len(contexts) - 0.5, "white", linewidth=0.6)
        axes.set_xticks((ends - lengths / 2)[::stride], names[::stride], size=7)
        axes.set(ylabel="Context", title=title)
        axes.locator_params("y", integer=True)
