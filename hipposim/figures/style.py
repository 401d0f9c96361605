"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from hipposim import markup
from hipposim.analysis import mean_and_margin
from hipposim.results.panels import with_users_axes

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
GREY = "#777777"


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        return markup.png(self)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def mosaic(
    layout: Any, size: tuple[float, float], **options: Any
) -> tuple[Figure, dict[Any, Axes]]:
    """A figure that pyplot does not know of, so it needs no display and is freed when dropped."""
    figure = _Figure(figsize=size, layout="constrained")
    axes = figure.subplot_mosaic(layout, **options)
    for panel in axes.values():
        panel.spines[["top", "right"]].set_visible(False)
    return figure, with_users_axes(axes)


def grid(
    names: list[str], columns: int, size: tuple[float, float]
) -> tuple[Figure, dict[Any, Axes]]:
    """One panel of `size` for each name."""
    columns = min(columns, len(names))
    padded = names + ["."] * (-len(names) % columns)
    rows = [padded[start : start + columns] for start in range(0, len(padded), columns)]
    return mosaic(rows, (size[0] * columns, size[1] * len(rows)))


def band(axes: Axes, x: ArrayLike, samples: ArrayLike, **style: Any) -> None:
    """The mean over the last axis, with its 95% interval shaded."""
    places = np.asarray(x)
    mean, margin = mean_and_margin(samples)
    if places.dtype.kind not in "if":
        axes.errorbar(places, mean, margin, fmt="o", capsize=3, **style)
        axes.margins(x=0.2)
        return
    order = np.argsort(places)
    style.setdefault("marker", "o")
    (line,) = axes.plot(places[order], mean[order], markersize=4, **style)
    low, high = (mean - margin)[order], (mean + margin)[order]
    axes.fill_between(places[order], low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    has_neighbour = np.convolve(np.isfinite(low), [1, 0, 1])[1:-1] > 0
    axes.vlines(
        places[order][~has_neighbour], low[~has_neighbour], high[~has_neighbour], line.get_color()
    )
    axes.update_datalim([(place, 0) for place in places], updatey=False)


def legend(axes: Axes, **options: Any) -> None:
    axes.legend(**({"frameon": False, "fontsize": "small"} | options))


def literal(text: object) -> str:
    """A user's text, which matplotlib would read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
