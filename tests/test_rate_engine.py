"""The rate engine's synapses, rate equations and protocols."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from brian2 import Hz

import hipposim as hs

RATES = Path(__file__).parent / "models" / "rates.toml"

SYNAPSES = """
rate_dt = "10 ms"

[populations.input]
type = "poisson"
size = 50
parameters.rate = "(5 + i)*Hz"

[populations.cells]
size = 20
equations = '''
dv/dt = (drive - v)/(20*ms) : volt
dg/dt = -g/(100*ms) : 1
dlate/dt = -late/(5*ms) : 1
'''
threshold = "v > 20*mV"
reset = "v = 0*mV"
parameters.drive = "(22 + i)*mV"

[projections.plastic]
source = "input"
target = "cells"
fan_in = 10
delay = "1 ms"
equations = '''
w : 1
dx/dt = (1 - x)/(200*ms) : 1 (event-driven)
dpre/dt = -pre/(20*ms) : 1 (event-driven)
dpost/dt = -post/(10*ms) : 1 (event-driven)
'''
on_pre = "g_post += w*x; x *= 0.7; pre += 1; w = clip(w - step*post, 0, 1)"
on_post = "post += 1; w = clip(w + step*pre, 0, 1)"
learns = ["w"]
parameters.step = 0.001
initial = { x = 1, w = "0.3 + 0.2*rand()" }

[projections.slow]
source = "input"
target = "cells"
fan_in = 3
delay = "60 ms"
on_pre = "late_post += 1"
"""
INPUT_HZ = 5 + np.arange(50)
FROZEN = {"plastic.learning": 0}


def expected_conductance(simulator, weights):
    sources, targets = simulator.edges("plastic")
    released = INPUT_HZ / (1 + 0.3 * INPUT_HZ * 0.2)
    return 0.1 * np.bincount(targets, weights * released[sources])


def test_depressing_synapses_give_their_closed_form_through_new_weights(model):
    simulator = hs.build(model(SYNAPSES), engine="rate")
    for weights in np.random.default_rng(0).random((2, 200)):
        simulator.set_weights("plastic.w", weights)
        recording = simulator.run(hs.Phase("20 s", FROZEN), record=["cells.g", "plastic.w"])
        assert (recording["plastic.w"][-1] == weights).all()
        expected = expected_conductance(simulator, weights)
        assert recording["cells.g"][-1].values == pytest.approx(expected, rel=0.002)


def test_stdp_drifts_at_the_product_of_the_rates_and_the_targets_feel_it(model):
    simulator = hs.build(model(SYNAPSES), engine="rate")
    before = simulator.run(hs.Phase("1 s", FROZEN), record="plastic.w")["plastic.w"][-1].values
    recording = simulator.run("5 s", record="plastic.w", snapshot_every="2 s")
    after, (sources, targets) = recording["plastic.w"][-1].values, simulator.edges("plastic")
    spikes = recording.counts("cells", (1, 6))[0]
    expected = 0.001 * (0.02 - 0.01) * INPUT_HZ[sources] * spikes[targets]
    assert expected.min() > 0.003
    assert after - before == pytest.approx(expected, rel=0.01)
    assert list(recording["plastic.w"].time) == pytest.approx([2, 4, 6])
    later = simulator.run(hs.Phase("20 s", FROZEN), record="cells.g")["cells.g"][-1].values
    assert later == pytest.approx(expected_conductance(simulator, after), rel=0.002)


def test_weights_keep_their_bounds(model):
    result = hs.simulate(
        model(SYNAPSES), "2 s", set={"plastic.step": 5}, engine="rate", record="plastic.w"
    )
    weights = result.recording["plastic.w"].values
    assert weights.min() >= 0 and 0.99 < weights.max() <= 1


def test_a_pulse_shorter_than_a_step_arrives_whole_after_its_delay(model):
    off = {"input.rate": "0 Hz"}
    phases = [
        hs.Phase("103 ms", off),
        hs.Phase("2 ms", {"input.rate": "500 Hz"}),
        hs.Phase("195 ms", off),
    ]
    recording = hs.build(model(SYNAPSES), engine="rate").run(phases, record="cells.late")
    late = recording["cells.late"]
    assert recording.counts("input", (0.103, 0.105)) == pytest.approx(1)
    assert late.sel(time=slice(0, 0.165)).max() == 0
    assert late.sel(time=slice(0.165, None)).sum("time").values * 0.01 == pytest.approx(3 * 0.005)
    with pytest.raises(hs.HipposimError, match="shorten rate_dt"):
        recording.counts("cells", (0.21, 0.22))
    with pytest.raises(hs.HipposimError, match="no spikes"):
        recording.spikes("cells")


def test_a_restored_run_repeats_and_a_cut_one_is_the_same(model):
    simulator = hs.build(model(SYNAPSES), engine="rate")
    simulator.run(hs.Phase("200 ms", {"cells.drive": "50 mV"}))
    start = simulator.checkpoint()
    whole = simulator.run("1 s", record=["plastic.w", "cells.g"])
    simulator.run(hs.Phase("100 ms", {"input.rate": np.arange(50) * Hz, "plastic.gain": 0}))
    simulator.restore(start)
    simulator.run("400 ms")
    rest = simulator.run("600 ms", record=["plastic.w", "cells.g"])
    for key in ("plastic.w", "cells.g"):
        assert rest[key][-1].values.any() and (whole[key][-1] == rest[key][-1]).all()


def test_rate_equations_give_brian2s_values():
    phases = [
        hs.Phase("150 ms"),
        hs.Phase("100 ms", {"inhibit.gain": 0.5, "recurrent.learning": 0, "excitatory.drive": 1}),
        hs.Phase("50 ms"),
    ]
    keys = ["excitatory.r", "inhibitory.h", "recurrent.w", "readout.y"]
    ours, reference = (
        hs.build(RATES, seed=2, engine=engine).run(phases, record=keys, snapshot_every="50 ms")
        for engine in ("rate", "brian2")
    )
    for key in keys[:3]:
        xr.testing.assert_allclose(ours[key], reference[key], rtol=1e-10, atol=1e-12)
    weights = ours["recurrent.w"].values
    assert (weights[3] == weights[5]).all() and abs(weights[0] - weights[3]).max() > 0.1
    assert ours.rates().keys() == reference.rates().keys() == {"excitatory", "inhibitory"}
    assert ours.rates()["excitatory"] == pytest.approx(float(ours[keys[0]].mean()), rel=0.02)
    assert ours.rates() == pytest.approx(reference.rates(), rel=0.2)
    assert float(ours["readout.y"].mean()) == pytest.approx(
        float(reference["readout.y"].mean()), rel=0.2
    )


def test_runaway_rates_stop_the_run():
    changes = {"inhibit.weight": "1/Hz", "rate_dt": "50 ms"}
    with pytest.raises(hs.SimulationError, match="Shorten rate_dt"):
        hs.simulate(RATES, "100 s", set=changes, engine="rate")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "compiled engine cannot run the summed variable.*--engine rate"),
        ({"feedback.delay": "1 ms"}, "only spikes are delayed"),
        ({"feedback.equations": "excitation_post = r_pre : Hz (summed)"}, "its unit is 1"),
        ({"feedback.equations": "h_post = r_pre/Hz : 1 (summed)"}, "variable to sum into"),
        ({"inhibit.equations": "excitation_post = weight*Hz : 1 (summed)"}, "both sum into"),
        ({"spikes.source": "readout", "spikes.fan_in": 1}, "never spikes"),
        ({"rate_dt": "0.1 ms"}, "rate_dt.*outside"),
    ],
)
def test_mistakes_in_rate_models_are_named(changes, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.simulate(RATES, "10 ms", set=changes)


@pytest.mark.parametrize(
    ("changes", "construct"),
    [
        ({"slow.on_pre": "late_post += rand()"}, "rand"),
        ({"plastic.on_post": "post += 1; pre = 0"}, "'pre', which decays"),
        ({"plastic.on_pre": "g_post += exp(w*x); x *= step"}, "not a product"),
        ({"slow.on_post": "late_post = 0"}, "on_post that changes"),
    ],
)
def test_synapses_that_it_cannot_average_are_refused_by_name(model, changes, construct):
    with pytest.raises(hs.HipposimError, match=f"{construct}.*--engine compiled"):
        hs.build(model(SYNAPSES, **changes), engine="rate")


@pytest.mark.long
def test_context_recall_runs_in_rates_with_its_lesions(tmp_path):
    vary = {"context.strength": [0, 1], "lesion": ["none", "recurrent", "mossy"]}
    data = hs.sweep("context-recall", vary, seed=77, engine="rate", jobs=1, progress=False).data
    accuracy, correlation = data.accuracy.values[..., 0], data.assembly_correlation.values[..., 0]
    assert accuracy[0, 0] <= 0.45 and accuracy[1, 0] >= 0.85
    assert correlation[1, 0] - correlation[1, 1] > 0.25
    assert (accuracy[:, 2] == 0).all()
    result = hs.run("context-recall", set={"items": 2}, engine="rate", out=tmp_path)
    stored = xr.open_datatree(tmp_path / "data.nc")["rates/ca3"].rate
    assert stored.max() > 10 and (stored == result.recording.binned_rates("ca3")).all()


BALANCED = """
[populations]
{populations}
[cell_types.lif.parameters]
i_inject = "200 pA"
[cell_types.lif.initial]
v = "-60 mV + 10 mV*rand()"
[synapse_types]
e = {{ source = "e", fan_in = 64, delay = "1 ms", on_pre = "g_exc += 6*nS" }}
i = {{ source = "i", fan_in = 16, delay = "1 ms", on_pre = "g_inh += 67*nS" }}
[projections]
ee = {{ type = "e", target = "e" }}
ei = {{ type = "e", target = "i" }}
ie = {{ type = "i", target = "e" }}
ii = {{ type = "i", target = "i" }}
"""


@pytest.mark.slow
def test_a_balanced_network_settles_at_its_spiking_rate_in_either_order(model, recwarn):
    lines = ['e = { type = "lif", size = 3200 }', 'i = { type = "lif", size = 800 }']
    forward, backward = (
        model(BALANCED.format(populations="\n".join(each))) for each in (lines, lines[::-1])
    )
    spiking, *ours = (
        hs.build(circuit, seed=1, engine=engine).run("2 s").counts("e", (1, 2)).mean()
        for circuit, engine in ((forward, "compiled"), (forward, "rate"), (backward, "rate"))
    )
    assert 10 < spiking < 25 and ours == pytest.approx([spiking] * 2, rel=0.15)
    assert not [warning for warning in recwarn if "oscillates" in str(warning.message)]
    with pytest.warns(UserWarning, match="oscillates under constant input"):
        hs.simulate(
            forward, "2 s", set={"rate_dt": "0.5 ms", "rate_damping": "0 ms"}, engine="rate"
        )


def test_a_second_order_synapse_is_refused(model):
    second_order = SYNAPSES.replace(
        "dg/dt = -g/(100*ms)", "dx2/dt = g/ms : 1\ndg/dt = -(2*g + x2)/ms"
    )
    with pytest.raises(hs.HipposimError, match="'x2', which is driven but has no decay"):
        hs.simulate(
            model(second_order.replace("(drive - v)", "(drive + x2*mV - v)")), engine="rate"
        )


def test_a_sweep_of_the_rate_step_needs_the_rate_engine():
    with pytest.raises(hs.HipposimError, match="add --engine rate"):
        hs.sweep("rates", {"rate_dt": ["5 ms", "1 ms"]})
