"""Published results, the protocols that imitate them, and what counts as a pass.

A target is fitted if any value was chosen with that result in view. docs/validation.md has the
sources.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from hipposim.experiments.pairing import LAGS_MS

Reader = Callable[[xr.Dataset], xr.DataArray]  # from a sweep's data, a value for each seed


@dataclass(frozen=True, eq=False)
class Protocol:
    experiment: str
    model: str
    set: Mapping[str, object] = field(default_factory=dict)
    vary: Mapping[str, Sequence[object]] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    """A measure that passes if its 95% interval over seeds lies within `allowed`.

    A target without a protocol is not run.
    """

    name: str
    measure: str
    published: str
    kind: Literal["fitted", "predicted", ""] = ""
    allowed: tuple[float, float] = (-inf, inf)
    protocol: Protocol | None = None
    read: str | Reader = ""  # or a metric's name


TRAIN_20_HZ = np.array([1.01, 1.36, 1.82, 2.39, 3.20, 3.72, 4.06, 4.61, 5.16, 5.58])
STDP_MEANS = np.array([21.87, 31.12, 52.22, 48.49, 50.16, 77.79, 40.10, 41.36, 14.11])  # %
STDP_SEMS = np.array([15.77, 25.79, 21.99, 12.49, 10.11, 26.77, 25.43, 11.82, 13.34])
COMPLETION = {0.3: 0.91, 0.5: 0.87, 0.6: 0.75, 0.7: 0.63, 0.8: 0.38, 0.9: 0.13}  # by cue loss

_BURST = Protocol("detonation", "slice")
_TRAIN = Protocol("detonation", "slice", {"pulses": len(TRAIN_20_HZ), "frequency_hz": 20})
_PAIRING = Protocol("pairing", "hippocampus")
_INJECTED = Protocol(
    "completion",
    "hippocampus",
    {"cue.source": "ca3", "memories": 30, "presentations": 3, "measure.curve": False},
    {"cue.loss": list(COMPLETION)},
)
_ROOMS = Protocol(
    "remapping", "hippocampus", {"contexts": 11, "grid.realign": True, "visit_s": 100}
)
_CUES = Protocol(
    "completion",
    "hippocampus",
    {"ec_as_cue": 1, "memories": 5, "contexts": 1, "measure.curve": False},
    {"cue.loss": [0, 0.75, 1]},
)
_LISTS = Protocol("interference", "hippocampus", {"test": "lists"})


def _within_two(mean: float, sem: float) -> tuple[float, float]:
    return mean - 2 * sem, mean + 2 * sem


def _compute_probability_range(mean: float, sem: float) -> tuple[float, float]:
    """Return the range within two SEM on both the linear and the logit scale.

    The linear range alone reaches 0 or 1, so a synapse that never or always fires would pass.
    """
    low, high = _within_two(mean, sem)
    logit_low, logit_high = expit(_within_two(logit(mean), sem / (mean * (1 - mean))))
    return max(low, float(logit_low)), min(high, float(logit_high))


def _compute_score_range(score: float, tolerance: float) -> tuple[float, float]:
    """Return the range within `tolerance` of `score`, and at most halfway from it to 0 or 1."""
    return max(score - tolerance, score / 2), min(score + tolerance, (1 + score) / 2)


def _train_error(data: xr.Dataset) -> xr.DataArray:
    ratios = data[[f"ratio.{pulse + 1}" for pulse in range(len(TRAIN_20_HZ))]].to_dataarray()
    return ((ratios.T - TRAIN_20_HZ) ** 2).mean("variable") ** 0.5


def _worst_stdp_error(data: xr.Dataset) -> xr.DataArray:
    """In SEMs, after the one scale that fits best by weighted least squares."""
    ours = data[[f"change.{lag}" for lag in LAGS_MS]].to_dataarray().T / STDP_SEMS
    theirs = STDP_MEANS / STDP_SEMS
    scale = ((ours * theirs).sum("variable") / (ours**2).sum("variable")).clip(0).fillna(0)
    return abs(ours * scale - theirs).max("variable")


def _at_loss(metric: str, loss: float) -> Reader:
    return lambda data: data[metric].sel({"cue.loss": loss})


def _interaction(data: xr.Dataset) -> xr.DataArray:
    cost = data["choice.intact"] - data["choice.ca3_lesion"]
    return cost.sel({"cue.loss": 0.75}) - cost.sel({"cue.loss": 0})


_ACCURATE = _compute_score_range(0.9, 0.1)  # our reading; the abstract gives no value

# fmt: off
TARGETS = (
    Target("T6", "Mossy EPSP (mV)", "9.6 ± 2.4", "fitted", _within_two(9.6, 2.4), _BURST,
           "epsp_mv"),
    Target("T6", "Its rise (ms)", "3.6 ± 0.7", "predicted", _within_two(3.6, 0.7), _BURST,
           "rise_ms"),
    Target("T6", "Its decay (ms)", "134 ± 10", "predicted", _within_two(134, 10), _BURST,
           "decay_ms"),
    Target("T7", "P(spike), pulse 1 at 50 Hz", "0.12 ± 0.08", "fitted",
           _compute_probability_range(0.12, 0.08), _BURST, "spike_probability.1"),
    Target("T7", "P(spike), pulse 3", "0.82 ± 0.09", "fitted",
           _compute_probability_range(0.82, 0.09), _BURST, "spike_probability.3"),
    Target("T8", "Pulse 2 over pulse 1, 50 Hz", "2.57 ± 0.42", "predicted",
           _within_two(2.57, 0.42), _BURST, "ratio.2"),
    Target("T8", "Pulse 3 over pulse 1", "3.12 ± 0.62", "predicted", _within_two(3.12, 0.62),
           _BURST, "ratio.3"),
    Target("T8", "Ten pulses at 20 Hz, RMS error", "1.0 rising to 5.6", "fitted", (0, 0.8), _TRAIN,
           _train_error),
    Target("T9", "Detonation after a tetanus", "0.71 ± 0.18"),
    Target("T10", "STDP at nine lags, worst error (SEM)", "+14 to +78%", "fitted", (0, 2), _PAIRING,
           _worst_stdp_error),
    Target("T11", "Coincident inputs to fire a cell", "7.3 ± 1.9", "predicted", (3, 11), _PAIRING,
           "inputs_to_fire"),
    *(
        Target("T12", f"Completion, {loss:.0%} of the cue lost", f"{value}", "fitted",
               _compute_score_range(value, 0.15), _INJECTED, _at_loss("completion.intact", loss))
        for loss, value in COMPLETION.items()
    ),
    Target("T14", "Granule cells (Hz)", "0.1 to 0.5", "fitted", (0.1, 0.5), _ROOMS, "rate_hz.dg"),
    Target("T14", "CA3 pyramids (Hz)", "0.25 to 0.7", "fitted", (0.25, 0.7), _ROOMS, "rate_hz.ca3"),
    Target("T14", "CA3 baskets (Hz)", "7 to 46", "fitted", (7, 46), _ROOMS, "rate_hz.ca3_basket"),
    Target("T15", "Replay and ripples", "150 to 220 Hz"),
    Target("T16", "CA3 maps between 11 rooms, less a shuffle", "as a shuffle", "predicted",
           (-0.1, 0.1), _ROOMS, lambda data: data["between.ca3"] - data["shuffled.ca3"]),
    Target("T16", "CA3 maps on a repeat", "high", "fitted", (0.5, 0.9), _ROOMS, "within.ca3"),
    Target("T17", "Graded change of a room", "CA3 steps, CA1 slides"),
    Target("T19", "Choice, 3 of 4 cues removed", "accurate", "fitted", _ACCURATE, _CUES,
           _at_loss("choice.intact", 0.75)),
    Target("T19", "Choice, all 4 removed", "accurate", "predicted", _ACCURATE, _CUES,
           _at_loss("choice.intact", 1)),
    Target("T19", "Cost of a CA3 lesion, 3 removed less 0", "positive", "fitted", (0.15, 0.8),
           _CUES, _interaction),
    Target("T20", "AC after 20 trials", "0.92", "fitted", _compute_score_range(0.92, 0.07), _LISTS,
           "ac_memory_accuracy.context"),
    Target("T20", "AB after those", "0.51", "fitted", _compute_score_range(0.51, 0.11), _LISTS,
           "ab_memory_accuracy.context"),
)
# fmt: on
