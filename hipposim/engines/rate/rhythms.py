"""Rates hold for cells that fire out of step. A rhythm of the circuit's own making breaks that."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from hipposim.circuit import Circuit, expressions
from hipposim.engines.rate.stages import is_written_as_rates
from hipposim.protocol import Segment
from hipposim.results.recording import ExpectedSpikes

_SETTLING_S, _SHORTEST_S = 0.3, 0.6
_DEEP = 0.4  # the standard deviation of a population's rate over time, as a share of its mean
_FEWEST_CROSSINGS = 5


def warn_of_rhythms(
    circuit: Circuit, segments: Sequence[Segment], counts: Mapping[str, ExpectedSpikes]
) -> None:
    texts = [line.expression for part in circuit.parts.values() for line in part.equations]
    if any("t" in expressions.names(text) for text in texts if text):
        return
    derived = [name for name in counts if not is_written_as_rates(circuit.populations[name])]
    for segment in (s for s in segments if (s.stop - s.start) * circuit.dt >= _SHORTEST_S):
        for name in derived:
            edges, binned = counts[name]
            first, last = np.searchsorted(
                edges, (segment.start + _SETTLING_S / circuit.dt, segment.stop)
            )
            rates = binned[first:last].mean(axis=1) / np.diff(edges[first : last + 1]) / circuit.dt
            if len(rates) and _oscillates(rates):
                warnings.warn(
                    f"the rate of '{name}' oscillates under constant input, so its mean may be "
                    "far from the spiking circuit's. Raise rate_damping, change rate_dt, or "
                    "use --engine compiled",
                    stacklevel=1,
                )
                return


def _oscillates(rates: np.ndarray) -> bool:
    crossings = np.count_nonzero(np.diff(rates > rates.mean()))
    return bool(rates.std() > _DEEP * rates.mean() + 0.01 and crossings >= _FEWEST_CROSSINGS)
