"""The figure of the detonation experiment."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hipposim.figures.style import GREY, colour, legend, mosaic
from hipposim.results.result import Result


def overview(result: Result) -> Figure:
    data, metrics, train = result.data, result.metrics, result.recording
    assert train is not None
    figure, axes = mosaic("et;rp", (10, 6.8))
    axes["e"].plot(data.time_ms, data.epsp_mv, color=colour(0))
    axes["e"].set(
        title=f"One spike gives {metrics['epsp_mv']:.2g} mV on average",
        xlabel="Time (ms)",
        ylabel="EPSP (mV), in pairs that did not fire",
    )
    traces = train[data.attrs["voltage"]][:, :10]
    axes["t"].plot(1e3 * (traces.time - train.start_s), 1e3 * traces, linewidth=0.8, color=GREY)
    axes["t"].set(
        title="Some pairs during the train; a drop is a spike",
        xlabel="Time (ms)",
        ylabel="Voltage (mV)",
    )
    axes["r"].plot(data.pulse, data.ratio, "o-", color=colour(0))
    axes["r"].set(
        title=f"The last pulse is {data.ratio[-1]:.2g} times the first",
        ylabel="Size, relative to the first",
        ylim=0,
    )
    axes["p"].plot(data.pulse, data.spike_probability, "o-", color=colour(0), label="As modelled")
    axes["p"].plot(
        data.pulse,
        data.static_spike_probability,
        "o--",
        color=colour(1),
        label="No short-term plasticity",
    )
    first, last = data.spike_probability.values[[0, -1]]
    axes["p"].set(
        title=f"{first:.0%} fire at the first pulse, and {last:.0%} at the last",
        ylabel="Spike probability",
        ylim=(-0.02, 1.02),
    )
    legend(axes["p"])
    for panel in "rp":
        axes[panel].set_xlabel("Pulse")
        axes[panel].xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    return figure
