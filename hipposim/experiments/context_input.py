"""How a context reaches the circuit: by which carrier, and with what course in time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from hipposim.circuit import Circuit, units
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.settings import Settings

CONTEXT_CELLS = "ec_context"
LEAD = 0.1  # seconds of context before an item; tuned

_RAMP_STEP = 0.01  # seconds


class ContextSettings(Settings):
    strength: float = Field(
        1, alias="context.strength", ge=0, description="Scales the context's current or rate"
    )
    carrier: Literal["auto", "current", "spikes"] = Field(
        "auto", alias="context.carrier", description="Spikes, if the model has cells for them"
    )
    context_rate_hz: float = Field(
        40, alias="context.rate_hz", ge=0, description="The rate that it adds, as spikes"
    )
    pool_fraction: float = Field(
        0.2,
        alias="pool.fraction",
        gt=0,
        le=1,
        description="The share of CA3, or of ec_context, that a context picks",
    )


class Carrier:
    """A current into CA3's dendrites, or the rate of the EC cells that carry context."""

    def __init__(self, settings: ContextSettings, circuit: Circuit) -> None:
        has_cells = CONTEXT_CELLS in circuit.populations
        self.is_spikes = settings.carrier == "spikes" or (settings.carrier == "auto" and has_cells)
        if self.is_spikes and not (has_cells and circuit.populations[CONTEXT_CELLS].is_input):
            raise HipposimError(
                f"context.carrier=spikes needs a Poisson population '{CONTEXT_CELLS}', which the "
                f"model '{circuit.name}' lacks. Use the model dual-pathway or hippocampus"
            )
        self.population = CONTEXT_CELLS if self.is_spikes else "ca3"
        self.size = circuit.populations[self.population].size
        # The strength on every cell in a uniform context. As spikes, it keeps a pool's mean rate.
        self.uniform_level = settings.pool_fraction if self.is_spikes else 1
        self._rate_hz = settings.context_rate_hz

    def values(self, simulator: Simulator, strengths: np.ndarray) -> dict[str, object]:
        """The changes for a phase, given a strength for each cell. They add to the model's own."""
        own = simulator.defaults[self.population]
        if not self.is_spikes:
            return {"ca3.context": own["context"] + strengths}
        rates = own["rate"] + self._rate_hz * strengths
        return {f"{CONTEXT_CELLS}.rate": units.with_unit(rates, units.HERTZ)}


def draw_given_contexts(
    contexts: np.ndarray, context_count: int, accuracy: float, rng: np.random.Generator
) -> np.ndarray:
    """Return `contexts` with a fraction ``1 - accuracy`` replaced by other stored ones."""
    # Evenly spaced draws make that fraction exact to within one trial.
    draws = (rng.permutation(len(contexts)) + rng.random()) / len(contexts)
    others = contexts + rng.integers(1, max(context_count, 2), len(contexts))
    return np.where(draws < accuracy, contexts, others % context_count)


@dataclass(frozen=True)
class Course:
    """Seconds from the item's onset. Before `switch`, another context stands in for the given."""

    onset: float = -LEAD
    ramp: float = 0
    switch: float | None = None

    @property
    def lead(self) -> float:
        return max(LEAD, -self.onset)

    def pieces(self, item_s: float, dt: float) -> list[tuple[float, bool, float, float]]:
        """Stretches: seconds, whether the item is on, and the former and given contexts' levels."""
        starts = [self.onset] if self.switch is None else [self.onset, self.switch]
        ramp = np.linspace(0, self.ramp, int(np.ceil(self.ramp / _RAMP_STEP)) + 1)
        times = np.clip([-self.lead, 0, item_s, *np.add.outer(starts, ramp).flat], None, item_s)
        pieces = []
        for start, stop in pairwise(np.unique(np.rint(times / dt)) * dt):
            middle = (start + stop) / 2
            level = self._risen(middle - self.onset)
            given = 1 if self.switch is None else self._risen(middle - self.switch)
            pieces.append((stop - start, middle > 0, level * (1 - given), level * given))
        return pieces

    def _risen(self, elapsed: float) -> float:
        return float(np.clip(elapsed / self.ramp, 0, 1) if self.ramp else elapsed > 0)
