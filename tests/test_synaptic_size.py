"""Shipped cell types, weights given as EPSP sizes, failures, and synapses that vary in size."""

import json

import numpy as np
import pytest

import hipposim as hs

PAIRS = """
[populations.axons]
size = 400
equations = "x : 1"
threshold = "abs(t - 500*ms) < dt/2"

[populations.cells]
size = 400
type = "{type}"

[projections.synapse]
source = "axons"
target = "cells"
fan_in = 1
delay = "1 ms"
on_pre = "{on_pre}"
epsp = "{epsp}"
"""


def pairs(kind="lif", epsp="2 mV", on_pre="g_exc_post += weight"):
    return PAIRS.format(type=kind, epsp=epsp, on_pre=on_pre)


def responses_mv(circuit, engine="compiled"):
    simulator = hs.build(circuit, seed=5, engine=engine)
    simulator.run("500 ms")
    voltages = simulator.run("80 ms", record="cells.v")["cells.v"].values
    changes = 1000 * (voltages - voltages[0])
    return changes[abs(changes).argmax(axis=0), np.arange(400)]


@pytest.mark.parametrize(
    ("kind", "epsp", "on_pre"),
    [
        ("lif", 9.6, "g_exc_post += weight"),
        ("lif", -1.5, "g_inh_post += weight"),
        ("adex", 0.56, "g_exc_post += weight"),
        ("izhikevich", 12, "g_exc += weight"),
        ("izhikevich", -3, "v_post += weight"),
    ],
)
def test_a_spike_gives_the_epsp_that_was_asked_for(model, kind, epsp, on_pre):
    assert responses_mv(model(pairs(kind, f"{epsp} mV", on_pre), dt="0.02 ms")) == pytest.approx(
        epsp, rel=0.005
    )


def test_a_small_epsp_has_the_closed_forms_weight(model):
    peak_time = 20 * 5 / 15 * np.log(4)
    millivolts_per_ns = 60 / 200 * 20 * 5 / 15 * (np.exp(-peak_time / 20) - np.exp(-peak_time / 5))
    weight = model(pairs(epsp="0.01 mV")).projections["synapse"].values(0)["weight"]
    assert weight == pytest.approx(1e-9 * 0.01 / millivolts_per_ns, rel=0.002)


def test_epsp_and_weight_replace_each_other_and_follow_the_cell(model):
    def weight(circuit, name="synapse"):
        return circuit.projections[name].values(0)["weight"]

    assert weight(model(pairs(), **{"synapse.weight": "7 nS"})) == pytest.approx(7e-9)
    assert weight(model(pairs(), **{"cells.c_m": "400 pF"})) > 1.5 * weight(model(pairs()))
    # The sizes that the comments of context.toml state.
    changed = hs.load_model("context", {"mossy.epsp": "1.9 mV", "recurrent.epsp": "2 mV"})
    assert (weight(changed, "mossy"), weight(changed, "recurrent")) == pytest.approx(
        (1.45e-9, 1e-9), rel=0.05
    )
    again = hs.load_model(json.loads(json.dumps(changed.document)))
    assert weight(again, "mossy") == weight(changed, "mossy")


@pytest.mark.parametrize("engine", ["compiled", "brian2"])
def test_synapses_fail_and_vary_around_their_epsp(model, engine):
    changes = {"synapse.release_probability": 0.7, "synapse.size_cv": 0.5}
    sizes = responses_mv(model(pairs(epsp="0.5 mV"), **changes), engine)
    successes = sizes[sizes > 0.001]
    assert len(successes) / 400 == pytest.approx(0.7, abs=0.07)
    assert successes.mean() == pytest.approx(0.5, rel=0.1)
    assert successes.std() / successes.mean() == pytest.approx(0.5, abs=0.1)


def test_in_rates_failures_thin_the_input(model):
    text = pairs(epsp="1 mV").replace(
        'equations = "x : 1"\nthreshold = "abs(t - 500*ms) < dt/2"',
        'type = "poisson"\nparameters.rate = "10 Hz"',
    )
    failing, thinned, whole = (
        hs.simulate(
            model(text, **{"synapse.fan_in": 80, "synapse.size_cv": 0.5, **changes}),
            "3 s",
            engine="rate",
        ).metrics["rate_hz.cells"]
        for changes in ({"synapse.release_probability": 0.4}, {"axons.rate": "4 Hz"}, {})
    )
    assert whole / 2 > failing > 2 and failing == pytest.approx(thinned, rel=0.001)


def test_a_shipped_type_can_be_changed_and_is_saved_with_the_model(model):
    circuit = model(pairs() + '[cell_types.lif.parameters]\ni_inject = "50 pA"')
    assert circuit.populations["cells"].values(0)["i_inject"] == pytest.approx(50e-12)
    assert "dv/dt" in circuit.document["cell_types"]["lif"]["equations"]


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (pairs(epsp="15 mV"), {}, "no weight gives 15 mV"),
        (pairs(epsp="-30 mV", on_pre="g_inh += weight"), {}, "no weight gives -30 mV"),
        (pairs(epsp="-1 mV"), {}, "raises the voltage"),
        (pairs(epsp="2 nS"), {}, "epsp.*needs a unit of volt"),
        (pairs(on_pre="g_exc += 1*nS"), {}, "epsp sets the parameter 'weight'"),
        (pairs(on_pre="g_exc += 0*weight"), {}, "does not move"),
        (pairs() + 'parameters.weight = "1 nS"', {}, "not both"),
        (pairs(), {"cells.i_inject": "500 pA"}, "fires with no input"),
        (pairs(), {"synapse.release_probability": 30}, "outside 0 to 1"),
        (pairs(on_pre="g_exc = weight"), {"synapse.size_cv": 1}, r"by \+= or -="),
        (pairs("AdEx"), {}, "Did you mean 'adex'"),
    ],
)
def test_mistakes_are_named(model, text, changes, message):
    with pytest.raises(hs.HipposimError, match=message):
        model(text, **changes)
