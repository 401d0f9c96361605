"""The transfer function of any other integrate-and-fire cell, such as AdEx or Izhikevich's."""

from functools import partial

from hipposim.engines.lowering.calculus import formula
from hipposim.engines.lowering.cells import cell
from hipposim.engines.lowering.graph import ONE, ZERO
from hipposim.engines.rate.membrane import STARTED_ROW, Membrane, settling_times
from hipposim.engines.rate.stages import (
    RATE_ROW,
    TURN,
    VARIABILITY_ROW,
    Pass,
    Stage,
    formulas,
    local,
)

_POINTS_ABOVE_RESET, _POINTS_BELOW_RESET = 40, 16
_ROWS = ("followed", "lag", "diffusion", "depth", "density", "flux", "mass", "moment")
_LOCALS = ("leak", "x", "drive", "u", "growth", "size", "damped", "scale")


def nonlinear_step(membrane: Membrane, others: list[Stage]) -> list[Pass]:
    """Follow the steady density of voltages down from the threshold, under white noise.

    `flux` crosses each voltage above the reset. Wherever the density grows, all else is scaled
    down instead, so that nothing overflows in a silent cell. The cell takes time to charge, so the
    density is that for the drive which it has `followed` so far.
    """
    names = membrane.names | {name: cell(f"#{name}") for name in _ROWS}
    names |= {name: local(f"~{name}") for name in _LOCALS}
    names |= {"drift": membrane.drift, "local_leak": membrane.leak, "k": TURN}
    names["noise"] = membrane.fluctuations(names["leak"])[0]
    stage = partial(formulas, names)
    leak = stage({"~leak": "clip(local_leak, 20*Hz, inf)"})
    start = [
        *others,
        leak | {"~drive": membrane.drift_at(membrane.reset)},
        {"~x": settling_times(names["leak"]), STARTED_ROW: ONE}
        | stage({"#followed": "started*followed + (1 - started)*(drive - drift)"}),
        stage(
            {
                "#followed": "(followed + x*drive)/(1 + x)",
                "#diffusion": "(diffusion + x*(abs(noise) + (1e-3*gap)**2/second))/(1 + x)",
            }
        ),
        stage(
            {
                "#lag": "followed - drive",
                "#depth": "clip(low - v, 0, inf) + gap/20 + clip(4*sqrt(diffusion/leak), 0, 2*gap)",
            }
        )
        | dict.fromkeys(("#flux", VARIABILITY_ROW), ONE)
        | dict.fromkeys(("#density", "#mass", "#moment"), ZERO),
    ]

    def descent(edge: str, length: str, points: int, inflow: str) -> Pass:
        width, drift = formula(f"{length}/{points}", **names), membrane.drift_at(names["u"])
        texts = [
            {"~u": f"{edge} - (k + 0.5)*w"},
            {"~growth": "-(f + lag)*w/diffusion"},
            {"~size": "clip(abs(growth), 1e-3, 1e30)"},
            {"~damped": "exp(-size)"},
            {
                "~scale": "int(growth > 0)*damped + int(growth <= 0)",
                "#density": "density*(int(growth <= 0)*damped + int(growth > 0)) + 1e-25"
                f" + {inflow}*w/diffusion*(1 - damped)/size",
            },
            {
                "#flux": "flux*scale",
                "#mass": "mass*scale + density*w",
                "#moment": "moment*scale + density*w*(u - w/2)",
            },
        ]
        return Pass([formulas(names | {"w": width, "f": drift}, each) for each in texts], points)

    end = [
        {RATE_ROW: membrane.rate(formula("mass/(flux + 1e-37)", **names))}
        | stage({membrane.voltage: "(moment + flux*held*low)/(mass + flux*held)"}),
        leak,
        # A quiet cell rests between two points of the grid, where one Newton step finds it.
        stage({membrane.voltage: "v + clip((drift + lag)/leak, -gap/10, gap/10)*exp(-rate/Hz)"}),
    ]
    return [
        Pass(start),
        descent("top", "gap", _POINTS_ABOVE_RESET, "flux"),
        descent("low", "depth", _POINTS_BELOW_RESET, "0"),
        Pass(end),
    ]
