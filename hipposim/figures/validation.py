"""The figure of `validate`."""

import pandas as pd
from matplotlib.figure import Figure

from hipposim.figures.style import GREY, colour, mosaic
from hipposim.results.result import Result

_COLUMNS = 2
_MARKERS = {"pass": (colour(0), "o"), "fail": (colour(1), "X"), "inconclusive": (colour(4), "D")}


def format_verdict_counts(table: pd.DataFrame) -> list[str]:
    """Return one line for the predicted measures and one for the fitted, if there are any."""
    lines = []
    for kind in ("predicted", "fitted"):
        verdicts = table.result[table.kind == kind]
        if len(verdicts):
            counts = ", ".join(f"{sum(verdicts == verdict)} {verdict}" for verdict in _MARKERS)
            lines.append(f"{kind.capitalize()} measures: {counts}.")
    return lines


def overview(result: Result) -> Figure:
    """A strip for each measure, on a scale of its own."""
    assert result.table is not None
    table = result.table
    rows = -(-len(table) // _COLUMNS)
    layout = [
        [place if place < len(table) else "." for place in range(row, rows * _COLUMNS, rows)]
        for row in range(rows)
    ]
    figure, axes = mosaic(layout, (13, 1.2 + 0.55 * rows))
    for place, panel in axes.items():
        row = table.iloc[place]
        weight = "bold" if row.kind == "predicted" else "normal"
        panel.spines["left"].set_visible(False)
        panel.set_yticks([0], [f"{row.target}: {row.measure}"], size=9, weight=weight)
        panel.tick_params(axis="x", labelsize=8)
        panel.tick_params(axis="y", length=0)
        if not row.kind:
            panel.text(0.5, 0, row.result, color=GREY, ha="center", va="center")
            panel.set(xticks=[], ylim=(-1, 1))
            continue
        panel.axvspan(row.low, row.high, color=GREY, alpha=0.25, linewidth=0)
        shade, mark = _MARKERS[row.result]
        panel.errorbar(row.ours, 0, xerr=row.margin, fmt=mark, color=shade, capsize=3)
        panel.margins(x=0.06)
        panel.locator_params(axis="x", nbins=5)
    figure.suptitle(
        "\n".join(format_verdict_counts(table))
        + "\nDots pass, crosses fail, diamonds are inconclusive; predicted measures are in bold. "
        f"Grey is the range; bars are 95% intervals over {result.data.sizes['seed']} seeds",
        size=11,
    )
    return figure
