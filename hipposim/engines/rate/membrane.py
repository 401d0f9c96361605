"""What a transfer function is derived from: a voltage equation, and the noise that reaches it."""

from dataclasses import dataclass
from typing import NamedTuple

from hipposim.engines.lowering.calculus import depends_on, derivative, formula, substituting
from hipposim.engines.lowering.cells import cell
from hipposim.engines.lowering.graph import ZERO, Node, apply
from hipposim.engines.rate.stages import RATE, STEP

STARTED_ROW = "#started"  # 0 until the first step has run


class Path(NamedTuple):
    """One event moves a voltage with no leak by `area`, over about `duration`."""

    area: Node
    duration: Node


@dataclass(frozen=True)
class Membrane:
    """`drift` is the mean of dv/dt. Each noise is a rate of events, and what one event does."""

    voltage: str
    drift: Node
    threshold: Node
    reset: Node
    refractory: Node
    is_held: bool  # at the reset, while refractory
    noises: list[tuple[Node, list[Path]]]

    @property
    def gap(self) -> Node:
        return apply("-", self.threshold, self.reset)

    @property
    def leak(self) -> Node:
        return apply("negative", derivative(self.drift, cell(self.voltage)))

    @property
    def is_leaky_integrator(self) -> bool:
        return self.leak is not ZERO and not depends_on(self.leak, cell(self.voltage))

    @property
    def names(self) -> dict[str, Node]:
        """For formulas."""
        return {
            "v": cell(self.voltage),
            "top": self.threshold,
            "low": self.reset,
            "gap": self.gap,
            "held": self.refractory if self.is_held else ZERO,
            "rate": RATE,
            "started": cell(STARTED_ROW),
        }

    def drift_at(self, voltage: Node) -> Node:
        return substituting({cell(self.voltage): voltage})(self.drift)

    def fluctuations(self, leak: Node) -> tuple[Node, Node]:
        """With no threshold: the voltage's variance times `leak`, and the variance of its slope."""
        diffusion = roughness = ZERO
        for intensity, paths in self.noises:
            for own in paths:
                partners = ZERO
                for other in paths:
                    partners = formula(
                        "p + a/(s + u)", p=partners, a=other.area, s=own.duration, u=other.duration
                    )
                term = formula(
                    "n*a*p/(1 + b*s)", n=intensity, a=own.area, p=partners, b=leak, s=own.duration
                )
                diffusion = formula("d + x*s", d=diffusion, x=term, s=own.duration)
                roughness = apply("+", roughness, term)
        return diffusion, roughness

    def rate(self, passage: Node) -> Node:
        """From the mean time between reset and threshold. No cell fires twice in one dt."""
        period = "clip(p + ref, dt, inf)" if self.is_held else "clip(p, clip(ref, dt, inf), inf)"
        return formula(f"1/{period}", p=passage, ref=self.refractory)


def settling_times(leak: Node) -> Node:
    """A step's length, in the time that a cell takes to follow its input.

    A quiet cell takes its membrane's time constant, and a firing cell less.
    """
    return formula("h*(b + 2*pi*r)", h=STEP, b=leak, r=RATE)
