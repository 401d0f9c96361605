"""The figure of the context-recall experiment."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim import analysis
from hipposim.figures.activity import heat_map
from hipposim.figures.style import GREY, colour, legend, mosaic
from hipposim.results.recording import Recording
from hipposim.results.result import Result

TRIAL_SHOWN_S = 0.55
MAX_CELLS_SHOWN = 200  # of an assembly; more would merge into a block


def overview(result: Result) -> Figure:
    data, metrics = result.data, result.metrics
    contexts = range(min(data.sizes["context"], 2))
    figure, axes = mosaic(
        [["matrix", *map(str, contexts)]],
        (5.2 + 3.6 * len(contexts), 4.3),
        width_ratios=[1.3] + [1] * len(contexts),
    )
    has_memory_score = "memory_correlation" in data
    matrix = (data.memory_correlation if has_memory_score else data.correlation).sortby(
        data.cued_memory
    )
    image = axes["matrix"].imshow(matrix, vmin=0, vmax=1, cmap="magma")
    label = "Correlation over undriven cells" if has_memory_score else "Correlation"
    axes["matrix"].figure.colorbar(image, label=label, shrink=0.8)
    axes["matrix"].set(xlabel="Stored memory (by context, then item)", ylabel="Cued memory")
    axes["matrix"].locator_params(integer=True)
    title = f"Accuracy {metrics['accuracy']:.2f}, which can be high without learning"
    if has_memory_score:
        title = f"Memory accuracy {metrics['memory_accuracy']:.2f}\n{title}"
    axes["matrix"].set_title(title, size=11)
    assert result.recording is not None
    items = data.sizes["memory"] // data.sizes["context"]
    memories = [context * items for context in contexts]
    for context, memory in enumerate(memories):
        trial = data.isel(trial=int(np.argmax(data.cued_memory.values == memory)))
        start = float(trial.trial_start)
        assembly_raster(axes[str(context)], result.recording, start, data.assembly[memories])
        axes[str(context)].set_title(f"Item 0, context {int(trial.given_context)} given", size=11)
    return figure


def assembly_raster(
    axes: Axes, recording: Recording, start: float, assemblies: xr.DataArray
) -> None:
    """CA3 in one trial: the cells of each assembly, then the other cells that fired."""
    members = assemblies.values.astype(bool)
    window = (start, min(start + TRIAL_SHOWN_S, recording.stop * recording.dt))
    fired = recording.counts("ca3", window)[0] >= analysis.HALF_A_SPIKE
    groups = [*map(np.flatnonzero, members), np.flatnonzero(fired & ~members.any(axis=0))]
    every = 1 + int(members.sum(axis=1).max()) // MAX_CELLS_SHOWN
    groups = [group[::every] for group in groups]
    if recording.has_spikes:
        spikes = recording.spikes("ca3")
        times, cells = spikes.time.values, spikes.cell.values
    else:
        rates = recording.binned_rates("ca3")
        rates = rates[(rates.end > window[0]) & (rates.time < window[1]), np.concatenate(groups)]
        heat_map(axes, 1e3 * (np.append(rates.time, rates.end[-1]) - start), rates.values)
    bottom = 0
    for number, group in enumerate(groups):
        is_other = number == len(members)
        shade, label = (
            (GREY, "Other cells") if is_other else (colour(number), f"Stored in context {number}")
        )
        if recording.has_spikes:
            own = (times >= window[0]) & (times < window[1]) & np.isin(cells, group)
            rows = bottom + np.searchsorted(group, cells[own])
            axes.plot(
                1e3 * (times[own] - start), rows, ".", markersize=2.5, color=shade, label=label
            )
        else:
            axes.axhspan(bottom, bottom + len(group), xmax=0.04, color=shade, label=label)
        if not is_other:
            axes.axhspan(bottom, bottom + len(group), color=shade, alpha=0.08, linewidth=0)
        bottom += len(group)
    top = max(bottom, 1.5 * members.sum() / every, 1) * 1.25
    axes.set(
        xlim=(0, 1e3 * TRIAL_SHOWN_S),
        ylim=(0, top),
        xlabel="Time (ms); cue from 100 to 400",
        ylabel="CA3 cell, sorted" + f" (1 in {every})" * (every > 1),
    )
    legend(axes, loc="upper left", markerscale=3, labelspacing=0.1, handletextpad=0.3)
