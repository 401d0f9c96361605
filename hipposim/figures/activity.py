"""Rasters, traces and weights of a recording."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim.figures.style import colour, grid, legend, literal
from hipposim.results.recording import Recording
from hipposim.results.result import Result

MAX_DOTS = 8000
MAX_RATE_ROWS = 150
MAX_TRACES = 6
MAX_PANELS = 16

_FAMILIAR_UNITS = {"volt": (1e3, "mV"), "siemens": (1e9, "nS"), "amp": (1e12, "pA")}


def overview(result: Result) -> Figure:
    """A panel for each population and recorded variable; without a recording, the metrics."""
    recording = result.recording
    if recording is None or not (recording.events or recording.variables):
        figure, axes = grid(["metrics"], 1, (7, 1.2 + 0.4 * len(result.metrics)))
        bars = axes["metrics"].barh(
            list(map(literal, result.metrics)), list(result.metrics.values())
        )
        axes["metrics"].bar_label(bars, fmt="%.3g")
        return figure
    names = [*recording.variables][:MAX_PANELS]
    names = [*recording.events][:MAX_PANELS] + names
    figure, axes = grid(names, 1, (9, 1.7))
    in_time = []
    for number, name in enumerate(names):
        if name in recording.events and not recording.has_spikes:
            rate_map(axes[name], recording, name)
        elif name in recording.events:
            raster(axes[name], recording, name, colour(number))
        elif "cell" in recording[name].dims:
            traces(axes[name], recording[name])
        else:
            weights(axes[name], recording[name])
        if name in recording.events or "cell" in recording[name].dims:
            axes[name].set(xlim=(recording.start_s, recording.stop * recording.dt))
            in_time.append(axes[name])
    for panel in (each for each in in_time if each is in_time[-1] or each.figure is not figure):
        panel.set_xlabel("Time (s)")
    return figure


def raster(axes: Axes, recording: Recording, population: str, shade: str) -> None:
    """All spikes of as many cells as can be told apart."""
    spikes, size = recording.fired(population), recording.sizes[population]
    shown = max(1, min(size, size * MAX_DOTS // max(spikes.total, 1)))
    kept = [np.array(piece)[:, piece.cells < shown] for piece in spikes.pieces()]
    steps, cells = np.concatenate(kept, axis=1)
    axes.plot(
        steps * recording.dt,
        cells,
        "|" if shown < 40 else ".",
        color=shade,
        markersize=6 if shown < 40 else 1.5,
    )
    _label_cells(axes, recording, population, shown)


def rate_map(axes: Axes, recording: Recording, population: str) -> None:
    rates = recording.binned_rates(population)[:, :MAX_RATE_ROWS]
    heat_map(axes, np.append(rates.time, rates.end[-1]), rates.values)
    _label_cells(axes, recording, population, rates.sizes["cell"])


def heat_map(axes: Axes, edges: np.ndarray, rates: np.ndarray) -> None:
    """Rates by bin and cell."""
    cells, top = np.arange(rates.shape[1] + 1) - 0.5, max(rates.max(initial=0), 1)
    image = axes.pcolorfast(edges, cells, rates.T, cmap="Greys", vmin=0, vmax=top)
    axes.figure.colorbar(image, ax=axes, label="Rate (Hz)", pad=0.01)


def _label_cells(axes: Axes, recording: Recording, population: str, shown: int) -> None:
    size = recording.sizes[population]
    part = f", first {shown:,} of {size:,} cells" if shown < size else ""
    axes.set_title(
        f"{population}: {recording.rates()[population]:.3g} Hz{part}", loc="left", size=10
    )
    axes.set(ylim=(-0.5, shown - 0.5), ylabel="Cell")
    axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]


def _in_familiar_unit(values: xr.DataArray) -> tuple[np.ndarray, str]:
    scale, unit = _FAMILIAR_UNITS.get(values.attrs["units"], (1, values.attrs["units"]))
    return values.values * scale, str(values.name) + ("" if unit == "1" else f" ({unit})")


def traces(axes: Axes, recorded: xr.DataArray) -> None:
    shown = recorded[:, :MAX_TRACES]
    values, label = _in_familiar_unit(shown)
    for number, cell in enumerate(shown.cell.values):
        axes.plot(shown.time, values[:, number], color=colour(number), linewidth=0.8, label=cell)
    axes.set_ylabel(label)
    legend(axes, title="Cell", loc="upper left", bbox_to_anchor=(1, 1.1), labelspacing=0.1)


def weights(axes: Axes, snapshots: xr.DataArray) -> None:
    values, label = _in_familiar_unit(snapshots[-1])
    if values.size:
        axes.hist(values.astype(float), bins=50, log=True, color=colour(0))
    axes.set(xlabel=f"{label} at the end", ylabel="Synapses")
