"""A circuit's steps and projections as the rate engine sees them, before any code is written."""

from hipposim.circuit import Circuit, Projection
from hipposim.engines.rate.continuous import ContinuousSynapses, continuous_synapses, is_continuous
from hipposim.engines.rate.stages import is_written_as_rates
from hipposim.engines.rate.synapses import MeanSynapses, mean_synapses
from hipposim.errors import at

DERIVED_STEP = 0.005  # seconds
NOISE_INTERVAL = 0.02  # seconds
MOST_NOISE_STEPS = 4
STEPS_IN_BIN = 5


class MeanCircuit:
    """The projections, lowered, and the step in units of dt."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.cells = {n: cells for n, cells in circuit.populations.items() if not cells.is_input}
        default = circuit.dt if any(map(is_written_as_rates, self.cells.values())) else DERIVED_STEP
        self.rate_steps = max(1, round((circuit.rate_dt or default) / circuit.dt))
        self.bin_steps = STEPS_IN_BIN * self.rate_steps
        self.noise_steps = self.rate_steps * max(
            1, min(MOST_NOISE_STEPS, round(NOISE_INTERVAL / circuit.dt / self.rate_steps))
        )
        self.spiking: dict[str, MeanSynapses] = {}
        self.continuous: dict[str, ContinuousSynapses] = {}
        for name, projection in circuit.projections.items():
            with at(f"projections.{name}"):
                if is_continuous(projection):
                    self.continuous[name] = continuous_synapses(projection)
                else:
                    self.spiking[name] = mean_synapses(
                        projection, self.lag(projection) > 0, self._damping(projection)
                    )

    def incoming(self, population: str) -> list[MeanSynapses]:
        return [s for s in self.spiking.values() if s.projection.target.name == population]

    def _damping(self, projection: Projection) -> float:
        """Only feedback from spiking cells that contact each other is damped."""
        source, links = projection.source, self.circuit.projections.values()
        if is_written_as_rates(source) or not any(
            p.is_recurrent and p.source is source for p in links
        ):
            return 0
        reached = {projection.target.name}
        for _ in self.cells:
            reached |= {p.target.name for p in links if p.source.name in reached}
        return self.circuit.rate_damping if source.name in reached else 0

    def lag(self, projection: Projection) -> int:
        """The steps of delay to add. A source that advances after its target is one step late."""
        order = list(self.cells)
        is_late = projection.source.name in order[order.index(projection.target.name) :]
        return max(0, round(projection.delay_steps / self.rate_steps) - is_late)
