"""The compiled engine against Brian2 itself."""

import numpy as np
import pytest
from conftest import MODELS
from numpy.testing import assert_allclose, assert_array_equal

import hipposim as hs
from hipposim.engines.compiled import pathways

SYNAPSE_PROBES = ["stdp.w", "eligibility.strength", "eligibility.t_last", "short_term.size"]


def assert_same(ours, reference, rtol=1e-7):
    for name, spikes in reference.events.items():
        assert len(np.unique(spikes.cells)) > reference.sizes[name] / 2, f"{name} is silent"
        assert_array_equal(ours.events[name], spikes, err_msg=name)
    for key, values in reference.variables.items():
        assert_allclose(
            ours[key], values, rtol=rtol, atol=1e-12 * abs(values.values).max(), err_msg=key
        )
        assert_array_equal(ours[key].time, values.time)


def on_both(circuit, protocol, **options):
    return [
        hs.build(circuit, seed=3, engine=e).run(protocol, **options) for e in ("compiled", "brian2")
    ]


def test_every_integrator():
    record = ["linear.g", "adex.v[0,4]", "izhikevich.u", "squid.m", "held.v"]
    assert_same(*on_both(MODELS / "cells.toml", "120 ms", record=record))


def test_every_kind_of_synapse_through_changing_phases():
    protocol = [
        hs.Phase("100 ms"),
        hs.Phase("60.3 ms", {"stdp.learning": 0, "eligibility.learning": 0, "shunt.gain": 0}),
        hs.Phase("80 ms", {"static.gain": 1.3, "drive.rate": "70 Hz", "stdp.gain": 0}),
    ]
    ours, reference = on_both(
        MODELS / "synapses.toml",
        protocol,
        record=[*SYNAPSE_PROBES, "second.v[0,450,899]", "first.g"],
        snapshot_every="50 ms",
        inject=["second[440:460]=200pA,30ms,130ms"],
    )
    assert_same(ours, reference)
    weights = ours["stdp.w"].values
    assert (weights[1] != weights[0]).mean() > 0.5
    assert_array_equal(weights[3], weights[2])  # 100 to 150 ms, with learning off


@pytest.mark.parametrize("delay", ["0.1 ms", "5 ms"])
def test_computed_wiring_at_the_shortest_and_longest_window(monkeypatch, delay):
    monkeypatch.setattr(pathways, "MAX_LISTED_SYNAPSES", 0)
    names = hs.load_model(MODELS / "synapses.toml").projections
    circuit = hs.load_model(MODELS / "synapses.toml", {f"{name}.delay": delay for name in names})
    assert not pathways.pathway_of(circuit.projections["onto_voltage"]).has_table
    assert_same(*on_both(circuit, "150 ms", record=SYNAPSE_PROBES))


def test_learning_on_computed_wiring_goes_through_checkpoints_and_set_weights(monkeypatch):
    def history(most_listed):
        monkeypatch.setattr(pathways, "MAX_LISTED_SYNAPSES", most_listed)
        changes = {"stdp.rule": "fixed", "stdp.fan_in": 70, "stdp.initial.w": 0.1}
        simulator = hs.build(hs.load_model(MODELS / "synapses.toml", changes))
        assert simulator.program.pathways["stdp"].has_table == bool(most_listed)
        runs = [simulator.run(hs.Phase("30 ms", {"stdp.learning": 0}), record="stdp.w")]
        for _ in range(2):
            before = simulator.checkpoint()
            runs.append(simulator.run("30 ms", record="stdp.w"))
        simulator.restore(before)
        runs.append(simulator.run("30 ms", record="stdp.w"))
        simulator.set_weights("stdp.w", runs[-1]["stdp.w"][-1][::-1])
        return [*runs, simulator.run("30 ms", record="stdp.w")]

    computed, listed = history(0), history(10**6)
    assert (computed[0]["stdp.w"] == 0.1).all() and (computed[1]["stdp.w"] != 0.1).mean() > 0.3
    for ours, reference in [*zip(computed, listed, strict=True), computed[2:4]]:
        assert_array_equal(ours["stdp.w"], reference["stdp.w"])
        assert_array_equal(ours.events["second"], reference.events["second"])


def learn_then_recall(engine, precision="float64"):
    circuit = hs.load_model("context", {"precision": precision})
    simulator = hs.build(circuit, seed=5, engine=engine)
    cue = {"ec.rate": np.where(np.arange(1000) < 100, 50, 0.5) / hs.circuit.units.brian2.second}
    cue["ca3.context"] = np.arange(2400) % 5 == 0
    learned = simulator.run(hs.Phase("250 ms", cue), record="recurrent.w")["recurrent.w"][-1]
    simulator.set_weights("recurrent.w", learned[::-1])
    return learned, simulator.run(hs.Phase("80 ms", cue), record="recurrent.w")


def test_the_context_model_learns_the_same_weights_and_goes_on_from_them():
    (learned, ours), (expected, reference) = map(learn_then_recall, ("compiled", "brian2"))
    assert (expected > 0.1).sum() > 500
    assert_allclose(learned, expected, atol=1e-12)
    assert_allclose(ours["recurrent.w"], reference["recurrent.w"], atol=1e-12)
    for name, spikes in reference.events.items():
        assert len(spikes.steps) > 20
        assert_array_equal(ours.events[name], spikes)


def test_float32_keeps_nearly_every_spike():
    single, double = (
        hs.build(hs.load_model(MODELS / "cells.toml", {"precision": p})).run("200 ms")
        for p in ("float32", "float64")
    )
    for name in double.events:
        counts = double.counts(name, (0, 0.2))
        assert counts.sum() > 20
        assert abs(single.counts(name, (0, 0.2)) - counts).max() <= 1


@pytest.mark.slow
def test_standalone_mode_gives_the_same_spikes():
    protocol = [
        hs.Phase("50 ms"),
        hs.Phase("50 ms", {"stdp.learning": 0, "first.i_inject": "90 pA"}),
    ]
    recordings = []
    for engine in ("brian2-standalone", "brian2", "compiled"):
        simulator = hs.build(MODELS / "synapses.toml", engine=engine, threads=1)
        weights = simulator.run("20 ms", record="stdp.w")["stdp.w"][-1]
        simulator.set_weights("stdp.w", weights / 2)
        recordings.append(
            simulator.run(protocol, record=["stdp.w", "first.v[3]"], snapshot_every="30 ms")
        )
    assert_same(recordings[2], recordings[0])
    assert_same(recordings[1], recordings[0])
