"""The figures of sequence-recall and sequence-capacity."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from hipposim.figures.style import GREY, band, colour, legend, mosaic
from hipposim.results.result import Result

MAX_TRIALS_SHOWN = 4

_ROW_GAP_S = 0.25  # between segments, in the units of position
_CONDITIONS = {"context": "With context", "no_context": "Without"}


def draw_recall(result: Result) -> Figure:
    """Draw the replays that follow the first stem's cue, and the recruitment of every arm."""
    data, metrics = result.data, result.metrics
    populations = [name for name in ("ca3", "ca1") if f"{name}_arm_position" in data]
    trials = range(min(data.sizes["route"] // data.sizes["stem"], MAX_TRIALS_SHOWN))
    layout = [[*(f"{name} {trial}" for trial in trials), "recruitment"] for name in populations]
    figure, axes = mosaic(
        layout,
        (5 + 2.4 * len(trials), 0.8 + 3.2 * len(populations)),
        width_ratios=[*(1 for _ in trials), 1.7],
    )
    for name in populations:
        draw_rasters([axes[f"{name} {trial}"] for trial in trials], result, name)
    panel = axes["recruitment"]
    image = panel.imshow(data.recruitment, vmin=0, vmax=1, cmap="magma")
    panel.figure.colorbar(
        image, location="bottom", label="Fraction of the arm's CA3 cells that fire"
    )
    panel.set(xlabel="Arm (by stem, then context)", ylabel="Trial", title="All trials")
    panel.locator_params(integer=True, min_n_ticks=1)
    scores = {"CA3": metrics["accuracy"], "CA1": metrics.get("ca1_accuracy")}
    text = ", ".join(
        f"{value:.2f} in {name}" for name, value in scores.items() if value is not None
    )
    figure.suptitle(f"The same cue (grey band) in each context. Accuracy: {text}")
    return figure


def draw_rasters(panels: list[Axes], result: Result, population: str) -> None:
    """Draw one trial of the first stem in each panel, with the cells sorted by field position."""
    data, recording = result.data, result.recording
    assert recording is not None
    fork_s, arms = data.attrs["fork_s"], data[f"{population}_arm_position"].values
    segments = [data[f"{population}_stem_position"].values[0], *(arms[: len(panels)] - fork_s)]
    lengths = np.array([np.nanmax(positions, initial=fork_s) for positions in segments])
    offsets = np.cumsum(lengths + _ROW_GAP_S) - lengths
    spikes = recording.spikes(population)
    cue_ms = result.request["parameters"]["cue.duration_ms"]
    limits_ms = (-50, cue_ms + 1e3 * data.attrs["window_s"])
    for trial, axes in enumerate(panels):
        cue_start_s = float(data.trial_start[trial]) + data.attrs["cue_start_s"]
        times_ms = 1e3 * (spikes.time.values - cue_start_s)
        is_shown = (limits_ms[0] < times_ms) & (times_ms < limits_ms[1])
        cells = spikes.cell.values[is_shown]
        for index, positions in enumerate(segments):
            rows, shade = offsets[index] + positions[cells], colour(index - 1) if index else "black"
            axes.plot(times_ms[is_shown], rows, ".", markersize=1.2, color=shade, rasterized=True)
        axes.axvspan(0, cue_ms, color=GREY, alpha=0.2, linewidth=0)
        axes.set(xlim=limits_ms, ylim=(0, offsets[-1] + lengths[-1] + 0.1), yticks=[])
        axes.set_xlabel("Time from cue onset (ms)")
        context = int(data.given_context[trial])
        axes.set_title(f"Context {context}", color=colour(context))
    names = ["Stem", *(f"Arm {arm}" for arm in range(len(panels)))]
    panels[0].set_yticks(offsets + lengths / 2, names)
    panels[0].set_ylabel(f"{population.upper()} cells, by field position")


def draw_capacity(result: Result) -> Figure:
    """Draw recall against load, for one run or for a sweep over seeds."""
    samples = result.data if "seed" in result.data.dims else xr.Dataset(result.metrics)
    figure, axes = mosaic([["accuracy", "oldest_accuracy"]], (9.6, 4))
    titles = ("Capacity: a sample of all stored routes", "Interference: the routes stored first")
    for (metric, panel), title in zip(axes.items(), titles, strict=True):
        for index, (condition, label) in enumerate(_CONDITIONS.items()):
            names = [
                str(name) for name in samples if str(name).startswith(f"{metric}.{condition}.")
            ]
            loads = [int(name.rpartition(".")[2]) for name in names]
            values = [np.atleast_1d(samples[name]) for name in names]
            size = float(samples[f"assembly_size.{condition}"].mean())
            band(
                panel,
                loads,
                values,
                color=colour(index),
                marker="ox"[index],
                label=f"{label} ({size:.0f} cells an arm)",
            )
        panel.set(xscale="log", xlabel="Routes stored, one lap each", ylabel="Recall accuracy")
        panel.set(ylim=(-0.03, 1.3), yticks=np.linspace(0, 1, 6), title=title)
        panel.set_xticks(loads, map(str, loads))
        panel.xaxis.set_minor_locator(NullLocator())
    legend(axes["accuracy"], loc="upper left")
    if (seed_count := samples.sizes.get("seed", 1)) > 1:
        figure.suptitle(f"Means and 95% intervals over {seed_count} seeds", size=11)
    return figure
