"""The transfer function of a cell whose voltage equation is linear in the voltage."""

from functools import partial

from hipposim.engines.lowering.calculus import formula
from hipposim.engines.lowering.cells import cell
from hipposim.engines.lowering.graph import ONE, ZERO, apply
from hipposim.engines.rate.membrane import STARTED_ROW, Membrane, settling_times
from hipposim.engines.rate.siegert import SILENT_BEYOND
from hipposim.engines.rate.stages import (
    NOISE_STEP,
    RATE_ROW,
    VARIABILITY_ROW,
    Pass,
    Stage,
    formulas,
    local,
)

_ROWS = ("free", "variance", "slope_variance", "per_sigma", "roughness")
_LOCALS = ("leak", "tau", "x", "diffusion", "q", "duration", "renewed", "z", "passage")


def leaky_step(membrane: Membrane, others: list[Stage]) -> list[Pass]:
    """Siegert's formula, at the voltage `free` that the cell would have with no threshold.

    `others` advance the cell's other variables.
    """
    names = membrane.names | {name: cell(f"#{name}") for name in _ROWS}
    names |= {name: local(f"~{name}") for name in _LOCALS}
    names |= {"drive": membrane.drift_at(ZERO), "interval": NOISE_STEP}
    stage, leak = partial(formulas, names), {"~leak": membrane.leak}
    diffusion, roughness = membrane.fluctuations(names["leak"])
    noise = [
        leak | stage({"#free": "started*free + (1 - started)*v"}) | {STARTED_ROW: ONE},
        {"~diffusion": diffusion, "~q": roughness},
        stage({"~duration": "abs(variance*leak + diffusion)/(abs(slope_variance + q) + 1e-30)"}),
        # A variance builds up over about 0.7 of the membrane's and the synapses' time constants.
        stage({"~renewed": "interval/(interval + 0.7*(1/leak + duration))"}),
        stage(
            {
                "#variance": "variance + renewed*(diffusion/leak - variance)",
                "#slope_variance": "slope_variance + renewed*(q - slope_variance)",
            }
        ),
        stage({"#per_sigma": "1/(sqrt(abs(variance)) + 1e-5*gap)"}),
        stage({"#roughness": "1 + per_sigma*sqrt(abs(slope_variance))/leak"}),
    ]
    settle = [
        leak,
        stage({"~tau": "1/leak"}) | {"~x": settling_times(names["leak"])},
        stage({"#free": "free + x/(1 + x)*(drive*tau - free)"}),
        stage({"~z": "(top - free)*per_sigma", membrane.voltage: "free"}),
    ]
    rate = membrane.rate(formula("tau*passage", **names))
    fire = [
        # Smooth noise crosses a threshold less often than white noise of the same variance. This
        # shift is fitted to simulations of a dimensionless cell, which the tests repeat.
        stage({"~z": "z + 1.46/(roughness + 0.8*clip(-z, 0, inf))"}),
        {"~passage": apply("passage_time", formula("z - gap*per_sigma", **names), names["z"])},
        {RATE_ROW: formula(f"r*int(z < {SILENT_BEYOND})", r=rate, **names)},
        stage(
            {
                membrane.voltage: "free - rate*(tau*gap + held*(free - low))",
                # An interval varies by about the time that its last standard deviation takes.
                VARIABILITY_ROW: "clip(rate*tau/clip(0.85 - z, 1e-9, inf), 0, 1)**2",
            }
        ),
    ]
    wakes = formula(f"z < {SILENT_BEYOND} or rate > 0", **names)
    return [Pass(noise, is_noise=True), Pass([*others, *settle], wakes=wakes, if_awake=fire)]
