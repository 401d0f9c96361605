"""Accuracy on images, against the accuracy of their context."""

from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from hipposim.figures.style import GREY, band, colour, grid, legend
from hipposim.results.result import Result

_NO_CONTEXT = {"linestyle": "--", "marker": ""}
_LINES: dict[str, dict[str, Any]] = {
    "baseline": {"label": "No context", "color": GREY, **_NO_CONTEXT},
    "context": {"label": "Context, degraded at test only", "color": colour(1)},
    "degraded": {"label": "Context, degraded in training too", "color": colour(0)},
    "robust": {"label": "Context, noise-robust recipe", "color": colour(2)},
    "bayes": {
        "label": "Baseline and Bayes' rule",
        "color": "black",
        "linestyle": ":",
        "marker": "",
    },
    "circuit": {"label": "Circuit with context bias", "color": colour(0)},
    "circuit_direct": {"label": "Circuit, context to the readout only", "color": colour(2)},
    "circuit_baseline": {"label": "Circuit, no context", "color": colour(0), **_NO_CONTEXT},
    "ann": {"label": "ANN with context bias", "color": colour(1)},
    "ann_baseline": {"label": "ANN, no context", "color": colour(1), **_NO_CONTEXT},
}


def accuracies(result: Result) -> Figure:
    """The paper's Figure 2c."""
    accuracy = result.data.accuracy
    curves = {str(name): accuracy.sel(network=name) for name in accuracy.network.values}
    return _curves(result, accuracy.context_accuracy, curves)


def readouts(result: Result) -> Figure:
    curves = {str(name).removeprefix("accuracy."): values for name, values in result.data.items()}
    return _curves(result, result.data["context.accuracy"], curves)


def _curves(result: Result, levels: xr.DataArray, curves: dict[str, xr.DataArray]) -> Figure:
    figure, panels = grid(["accuracy"], 1, (6.4, 4.8))
    axes, settings = panels["accuracy"], result.request["parameters"]
    for method, values in curves.items():
        band(axes, levels, 100 * values, **_LINES[method])
    axes.invert_xaxis()
    count = result.data.sizes["seed"]
    spread = f"means and 95% intervals, {count} trials" if count > 1 else "one trial"
    axes.set(xlabel="Context accuracy", ylabel=f"{settings['split'].capitalize()} accuracy (%)")
    axes.set_title(f"{settings['dataset']}, {settings['features']}: {spread}", size=11)
    legend(axes)
    return figure
