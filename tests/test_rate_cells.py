"""The transfer functions that the rate engine derives, against closed forms and against spikes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import erfcx

import hipposim as hs
from hipposim.circuit.expressions import ARGUMENT_COUNTS
from hipposim.engines.lowering.calculus import derivative, formula
from hipposim.engines.lowering.graph import Level, evaluate, leaf
from hipposim.engines.rate.siegert import passage_time

LEAKY = """
dt = "0.01 ms"
[populations.cells]
size = 30
equations = "dv/dt = (mean - v)/tau + sigma*sqrt(2/tau)*xi : volt (unless refractory)"
threshold = "v > 20*mV"
reset = "v = 10*mV"
refractory = "2 ms"
parameters = { mean = "(10.5 + i)*mV", sigma = "3 mV", tau = "20 ms" }
"""

# Seven distances from threshold, and four time constants of the noise. Each has 50 cells.
COLOURED = """
precision = "float32"
[populations.cells]
size = 1400
equations = '''
dv/dt = (noise - v)/(10*ms) : 1
dnoise/dt = -noise/tau + sqrt(2*(tau + 10*ms))/tau*xi : 1
'''
threshold = "v > z"
reset = "v = z - 5"
parameters = { z = "-4 + i//50 % 7", tau = "ms*3**(i//350)" }
"""

DRIVEN = """
[populations.input]
type = "poisson"
size = 2000
parameters.rate = "10 Hz"
[populations.cells]
size = 400
{cell}
[projections.drive]
source = "input"
target = "cells"
fan_in = 100
delay = "1 ms"
on_pre = "g_post += 0.5*nS"
"""
CELLS = {
    "adapting LIF": """
equations = '''
dv/dt = (10*nS*(-65*mV - v) - g*v - a + current)/(200*pF) : volt (unless refractory)
dg/dt = -g/(5*ms) : siemens
da/dt = (2*nS*(v + 65*mV) - a)/(100*ms) : amp
'''
threshold = "v > -50*mV"
reset = "v = -60*mV; a += 10*pA"
refractory = "2 ms"
initial.v = "-65 mV"
parameters.current = "(i//50 - 2)*60*pA"
""",
    "AdEx": """
equations = '''
dv/dt = (10*nS*(-65*mV - v + 2*mV*exp((v + 52*mV)/(2*mV))) - g*v - a + current)/(200*pF)
        : volt (unless refractory)
dg/dt = -g/(5*ms) : siemens
da/dt = (2*nS*(v + 65*mV) - a)/(100*ms) : amp
'''
threshold = "v > -40*mV"
reset = "v = -60*mV; a += 10*pA"
refractory = "2 ms"
initial.v = "-65 mV"
parameters.current = "(i//50 - 2)*60*pA"
""",
    "Izhikevich": """
equations = '''
dv/dt = (0.7*nS/mV*(v + 60*mV)*(v + 40*mV) - g*v - a + current)/(100*pF) : volt
dg/dt = -g/(5*ms) : siemens
da/dt = 0.03/ms*(-2*nS*(v + 60*mV) - a) : amp
'''
threshold = "v > 35*mV"
reset = "v = -50*mV; a += 100*pA"
initial.v = "-60 mV"
parameters.current = "(i//50 - 3)*60*pA"
""",
}


def siegert(start, end):
    return quad(lambda z: np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2)), start, end)[0]


def steady_rates(circuit, engine, seconds=1, **options):
    recording = hs.build(circuit, seed=4, engine=engine).run(f"{seconds + 1} s", **options)
    return recording.counts("cells", (1, seconds + 1))[0] / seconds, recording


@given(st.floats(-300, 4.9), st.floats(0.1, 50))
def test_the_passage_time_is_siegerts_integral(end, gap):
    assert passage_time(end - gap, end) == pytest.approx(siegert(end - gap, end), rel=0.006)


def test_a_noisy_leaky_cell_fires_at_siegerts_rate(model):
    ends = (20 - (10.5 + np.arange(30))) / 3
    expected = [1 / (0.002 + 0.02 * siegert(end - 10 / 3, end)) for end in ends]
    assert 0 < expected[0] < 1 and expected[-1] > 90
    assert steady_rates(model(LEAKY, dt="0.1 us"), "rate")[0] == pytest.approx(expected, rel=0.015)


def test_without_noise_it_fires_at_the_textbook_rate(model):
    mean = 10.5 + np.arange(30)
    expected = np.zeros(30)
    expected[10:] = 1 / (0.002 + 0.02 * np.log((mean[10:] - 10) / (mean[10:] - 20)))
    rates, recording = steady_rates(
        model(LEAKY, **{"cells.sigma": "0 mV"}), "rate", record="cells.v"
    )
    assert rates == pytest.approx(expected, rel=0.002)
    assert recording["cells.v"][-1, :10].values == pytest.approx(mean[:10] / 1000)


def test_smooth_noise_gives_the_rates_of_spikes(model):
    ours, spiking = (
        steady_rates(model(COLOURED), engine, 10)[0].reshape(-1, 50).mean(axis=1)
        for engine in ("rate", "compiled")
    )
    assert spiking.min() > 0.5 and spiking.max() > 100
    assert ours == pytest.approx(spiking, rel=0.15)


@pytest.mark.parametrize("kind", CELLS)
def test_rates_and_mean_voltages_are_those_of_the_spiking_cell(model, kind):
    circuit, found = model(DRIVEN.format(cell=CELLS[kind])), []
    for engine in ("rate", "compiled"):
        rates, recording = steady_rates(circuit, engine, 3, record="cells.v[0:400:10]")
        voltages = recording["cells.v"].sel(time=slice(1, None)).mean("time").values
        found.append((rates.reshape(8, -1).mean(axis=1), voltages.reshape(8, -1).mean(axis=1)))
    (rates, voltages), (spiking_rates, spiking_voltages) = found
    assert spiking_rates[0] < 0.5 and spiking_rates[-1] > 30
    # This Izhikevich cell's large, brief adaptation is poorly described by its mean.
    error = 0.12 if kind == "Izhikevich" else 0.1
    assert rates == pytest.approx(spiking_rates, rel=error, abs=1.5)
    assert voltages == pytest.approx(spiking_voltages, abs=0.002)


@pytest.mark.parametrize(
    "text",
    [f"{name}(x)" for name, count in ARGUMENT_COUNTS.items() if count == 1]
    + ["x**2.5/(1 + x) - 2**x", "clip(3*x, x, 1)", "clip(x, 0, 1)", "-x % 0.3", "x*(x > 0)"],
)
def test_derivatives_match_differences(text):
    x = leaf("cell", "x", Level.STATE)
    node = formula(text, x=x)
    low, high = (evaluate(node, {}, {"x": 0.4 + shift}) for shift in (-1e-6, 1e-6))
    slope = evaluate(derivative(node, x), {}, {"x": 0.4})
    assert slope == pytest.approx((high - low) / 2e-6, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize(
    ("changes", "construct"),
    [
        ({"reset": ""}, "no reset of 'v'"),
        ({"refractory": "v > 0*mV"}, "refractory period that is a condition"),
        ({"threshold": "v > 20*mV and t > 1*ms"}, "not one comparison"),
        ({"threshold": "v*v > 20*mV*mV"}, "VARIABLE > value"),
        ({"reset": "v = 10*mV*rand()"}, "rand"),
        ({"reset": "v = 25*mV"}, "reset .* at or above"),
    ],
)
def test_cells_that_it_cannot_derive_are_refused_by_name(model, changes, construct):
    circuit = model(LEAKY, **{f"cells.{key}": value for key, value in changes.items()})
    with pytest.raises(hs.HipposimError, match=f"cells.*{construct}.*--engine compiled"):
        hs.simulate(circuit, "10 ms", engine="rate")
