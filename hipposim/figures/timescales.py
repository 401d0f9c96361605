"""The figure of the timescales experiment."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

from hipposim.figures.style import GREY, band, colour, legend, mosaic
from hipposim.results.result import Result

_CHANGES = {
    "volley": "A mossy volley",
    "item": "A new item in EC",
    "context": "A new context",
    "none": "No change",
}
_ROWS = {  # by the prefix of their variables and metrics
    "memory_": "Cells that the input does not drive (Hz)",
    "": "All cells (Hz); these switch without learning",
}


def overview(result: Result) -> Figure:
    prefixes = [prefix for prefix in _ROWS if f"{prefix}rate" in result.data]
    layout = [[prefix + change for change in _CHANGES] for prefix in prefixes]
    figure, axes = mosaic(layout, (14, 3.9 * len(prefixes)), sharey=True)
    for prefix, change in product(prefixes, _CHANGES):
        panel, rates = axes[prefix + change], result.data[f"{prefix}rate"]
        for number, memory in enumerate(("old", "new")):
            values, label = (
                rates.sel(change=change, memory=memory).T,
                f"The {memory} memory's cells",
            )
            band(panel, rates.time_ms, values, color=colour(number), marker="", label=label)
        delay = result.metrics[f"{prefix}takeover_ms.{change}"]
        panel.axvline(0, color=GREY, linewidth=0.8)
        panel.axvline(delay, color="black", linestyle=":")
        finding = f"takes over at {delay:.0f} ms" if np.isfinite(delay) else "no takeover"
        if prefix:
            finding += f"\nmemory_accuracy {result.metrics[f'memory_accuracy.{change}']:.2f}"
        panel.set(title=f"{_CHANGES[change]}: {finding}", xlabel="Time from the change (ms)")
        axes[f"{prefix}volley"].set_ylabel(_ROWS[prefix])
    legend(axes[f"{prefixes[0]}none"])
    figure.suptitle(f"Means and 95% intervals over {rates.sizes['trial']} trials")
    return figure
