"""The figure of the separation experiment."""

from matplotlib.figure import Figure

from hipposim.figures.style import band, colour, legend, mosaic
from hipposim.results.result import Result


def overview(result: Result) -> Figure:
    data = result.data
    figure, axes = mosaic("rc", (10, 4.4))
    for number, region in enumerate(data.region.values):
        own, name = data.sel(region=region), region.upper()
        lines = [(own.correlation, name, "-")]
        if region != "ec":
            lines.append((own.thinned_correlation, f"EC, thinned to {name}'s rate", ":"))
        for values, label, dashes in lines:
            band(
                axes["r"], data.overlap, values, color=colour(number), linestyle=dashes, label=label
            )
            reliability = float(values.sel(overlap=1).mean())
            if reliability > 0:
                band(
                    axes["c"],
                    data.overlap,
                    values / reliability,
                    color=colour(number),
                    linestyle=dashes,
                )
    axes["r"].set(
        title="Deleting spikes lowers correlations too", ylabel="Correlation of spike counts"
    )
    axes["c"].set(
        title="Only a line below EC's is separation",
        ylabel="Correlation, over that for the same input",
    )
    for panel in axes.values():
        panel.set_xlabel("Share of EC cells in common")
    legend(axes["r"])
    figure.suptitle(f"Means and 95% intervals over {data.sizes['item']} items")
    return figure
