"""The figure of the interference experiment."""

from typing import NamedTuple

from matplotlib.figure import Figure

from hipposim.figures.style import band, colour, grid, legend
from hipposim.results.result import Result


class _Panel(NamedTuple):
    axis: str
    ylabel: str
    variables: tuple[str, ...]  # one for each line of `_LINES[axis]`


_CONDITIONS = {"context": "With context", "no_context": "Without"}
_XLABELS = {"ac_trials": "Trials of the AC list", "load": "Memories stored"}
_SIZES = {"ac_trials": "list_assembly_size", "load": "assembly_size"}
_LINES = {"ac_trials": (("AB", "-"), ("AC", ":")), "load": (("", "-"),)}
_PANELS = (
    _Panel("ac_trials", "Memory accuracy", ("ab_memory_accuracy", "ac_memory_accuracy")),
    _Panel("load", "Memory accuracy", ("memory_accuracy",)),
    _Panel("load", "CA3's correlation with the assembly", ("assembly_correlation",)),
    _Panel("ac_trials", "Accuracy (high without learning too)", ("ab", "ac")),
    _Panel("load", "Accuracy (high without learning too)", ("accuracy",)),
)


def overview(result: Result) -> Figure:
    data, metrics = result.data, result.metrics
    panels = {panel.variables[0]: panel for panel in _PANELS if panel.variables[0] in data}
    figure, axes = grid(list(panels), 3, (5, 4.3))
    for name, (axis, ylabel, variables) in panels.items():
        panel = axes[name]
        for index, (condition, label) in enumerate(_CONDITIONS.items()):
            cells = f"{label} ({metrics[f'{_SIZES[axis]}.{condition}']:.0f} cells)"
            for variable, (prefix, dashes) in zip(variables, _LINES[axis], strict=True):
                style = {"color": colour(index), "linestyle": dashes}
                values = data[variable].sel(condition=condition)
                band(panel, data[axis], values, label=f"{prefix} {cells}".strip(), **style)
        with_context, without = (metrics[f"{name}.{condition}"] for condition in _CONDITIONS)
        subject = "AB ends" if axis == "ac_trials" else "Ends"
        panel.set(xlabel=_XLABELS[axis], ylabel=ylabel, ylim=(-0.03, 1.03))
        panel.set_title(f"{subject} at {with_context:.2f} with context, {without:.2f} without")
        legend(panel, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)
    figure.suptitle(
        "Means and 95% intervals over cues; in brackets, the size of an assembly", wrap=True
    )
    return figure
