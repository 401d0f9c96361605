"""What holds for any run: repeatability, checkpoints, switches and refusals."""

import numpy as np
import pytest
from brian2 import SpikeMonitor, StateMonitor, ms, prefs
from conftest import MODELS
from numpy.testing import assert_array_equal

import hipposim as hs
from hipposim.engines.generation import cache

ZOO = MODELS / "synapses.toml"


def assert_same_spikes(first, second):
    for name in first.events:
        assert len(first.events[name].steps) > 0
        assert_array_equal(first.events[name], second.events[name])


def test_one_and_two_threads_give_the_same_spikes_and_other_seeds_do_not():
    one, two = (hs.simulate("benchmark", "0.2 s", seed=4, threads=n).recording for n in (1, 2))
    assert_same_spikes(one, two)
    assert hs.simulate("benchmark", "0.2 s", seed=5).recording.rates() != one.rates()


@pytest.mark.long
def test_more_threads_than_cores_give_the_same_learning():
    recordings = []
    for threads in (1, 2, 5):
        simulator = hs.build("context")
        simulator.threads = threads
        recordings.append(
            simulator.run(
                hs.Phase("300 ms", {"ec.rate": "6 Hz", "ca3.context": 1.2}), record="recurrent.w"
            )
        )
        assert_same_spikes(recordings[0], recordings[-1])
        assert_array_equal(recordings[0]["recurrent.w"], recordings[-1]["recurrent.w"])


def test_benchmark_rates_match_those_of_a_plain_brian2_script():
    # From the same circuit written directly in Brian2 2.11, with Brian2's own wiring and input.
    brian2_rates = {"ec": 4.99, "dg": 0.85, "dg_basket": 50.9, "ca3": 0.75, "ca3_basket": 36.59}
    assert hs.simulate("benchmark", "2 s").recording.rates() == pytest.approx(brian2_rates, rel=0.1)


@pytest.mark.parametrize("engine", ["compiled", "brian2"])
def test_a_run_in_pieces_equals_one_run_and_a_checkpoint_restores_twice(engine):
    whole = hs.build(ZOO, engine=engine).run("60 ms", record="stdp.w")
    simulator = hs.build(ZOO, engine=engine)
    simulator.run("41.3 ms")
    halfway = simulator.checkpoint()
    for _ in range(2):
        rest = simulator.run("18.7 ms", record="stdp.w")
        for name, (steps, cells) in whole.events.items():
            assert (steps >= 413).any()
            assert_array_equal(rest.events[name], (steps[steps >= 413], cells[steps >= 413]))
        assert_array_equal(rest["stdp.w"], whole["stdp.w"])
        simulator.restore(halfway)
    with pytest.raises(hs.HipposimError, match=r"another (seed|engine)"):
        hs.build(ZOO, seed=1).restore(halfway)


def test_recording_and_injecting_leave_the_input_alone():
    plain = hs.build(ZOO).run("50 ms")
    watched = hs.build(ZOO).run(
        "50 ms",
        record=["first.v", "stdp.w"],
        snapshot_every="7 ms",
        inject="first[0]=0pA,11ms,23ms",
    )
    assert_same_spikes(plain, watched)


@pytest.mark.parametrize("name", hs.load_model(ZOO).projections)
def test_cutting_any_projection_changes_its_target(name):
    target = hs.load_model(ZOO).projections[name].target.name
    intact, cut = (hs.build(ZOO).run(hs.Phase("80 ms", {f"{name}.gain": gain})) for gain in (1, 0))
    assert not np.array_equal(intact.events[target], cut.events[target])


def test_a_phase_changes_the_parameters_that_depend_on_its_own(model):
    circuit = model("""
        [populations.cells]
        size = 2
        equations = "dx/dt = double/second : 1"
        parameters = { single = 1, double = "2*single" }
    """)
    phases = [hs.Phase("10 ms", {"cells.single": [3, 4]}), hs.Phase("10.1 ms")]
    x = hs.build(circuit).run(phases, record="cells.x")["cells.x"]
    assert x[-1].values == pytest.approx([0.08, 0.1], rel=1e-5)


def test_new_values_compile_nothing():
    hs.simulate("context", "1 ms")
    compiled = cache.compiled_kernel.cache_info().misses
    hs.simulate(
        "context",
        "1 ms",
        set={"mossy.weight": "2nS", "ca3.tau_fast": "4 ms", "dg.size": 3000, "dt": "0.1ms"},
    )
    assert cache.compiled_kernel.cache_info().misses == compiled


@pytest.mark.parametrize("engine", ["compiled", "brian2"])
def test_a_run_that_blows_up_names_the_variable_and_cannot_go_on(model, engine):
    circuit = model('[populations.cells]\nsize = 3\nequations = "dv/dt = (1 - v)/(0.01*ms) : 1"')
    simulator = hs.build(circuit, engine=engine)
    with pytest.raises(hs.SimulationError, match=r"cells\.v became NaN.*Shorten dt"):
        simulator.run("100 ms")
    with pytest.raises(hs.HipposimError, match="did not finish"):
        simulator.run("1 ms")


def test_slow_variables_move_by_default_and_are_refused_in_float32(model):
    text = """
        [populations.cells]
        size = 1
        equations = "dv/dt = (-50*mV - v)/tau : volt"
        parameters = { tau = "100 s", start = "-48 mV" }
        initial.v = "start"
    """
    v = hs.simulate(model(text), "1 s", record="cells.v").recording["cells.v"]
    assert v[-1].item() == pytest.approx(-0.05 + 0.002 * np.exp(-0.01), abs=1e-8)
    with pytest.raises(hs.HipposimError, match=r"cells\.tau.*too slow for float32"):
        hs.simulate(model(text, precision="float32"))
    with pytest.raises(hs.HipposimError, match="cannot change between phases"):
        hs.build(model(text)).run(hs.Phase("1 ms", {"cells.start": "0 mV"}))


def test_counts_use_the_clock_of_the_spikes():
    simulator = hs.build(ZOO)
    simulator.run("50 ms")
    later = simulator.run("20 ms")
    assert later.counts("drive", (0.05, 0.07)).sum() == later.spikes("drive").sizes["spike"] > 0
    for window in ((0, 0.02), (0.07, 0.05), (50, 70)):
        with pytest.raises(hs.HipposimError, match=r"from 0\.05 to 0\.07 s"):
            later.counts("drive", window)


@pytest.mark.parametrize("engine", ["compiled", "brian2"])
def test_event_driven_equations_must_be_linear(engine):
    with pytest.raises(hs.HipposimError, match=r"static: .*must be linear"):
        hs.simulate(
            ZOO, set={"static.equations": "dy/dt = -y**2/ms : 1 (event-driven)"}, engine=engine
        )


def test_brian2_warns_when_the_order_of_synapses_matters():
    with pytest.warns(UserWarning, match="depend on their order"):
        changes = {"static.on_pre": "g_post += weight; v_post += g_post*mV/nS"}
        hs.simulate(ZOO, "1 ms", set=changes, engine="brian2")


def test_equal_time_constants_are_refused_by_the_exact_method(model):
    circuit = model("""
        [populations.cells]
        size = 1
        method = "exact"
        equations = "dv/dt = (g - v)/tau_m : 1\\ndg/dt = -g/tau_s : 1"
        parameters = { tau_m = "5 ms", tau_s = "5 ms" }
    """)
    with pytest.raises(hs.HipposimError, match=r"tau_m.*tau_s.*time constants are equal"):
        hs.simulate(circuit)


@pytest.mark.parametrize(
    ("changes", "construct"),
    [
        ({"shunt.on_pre": "g_post += g_pre/10"}, "g_pre"),
        ({"static.equations": "dy/dt = -y/ms : 1 (clock-driven)"}, "clock-driven"),
    ],
)
def test_what_only_brian2_can_run_is_named(changes, construct):
    with pytest.raises(hs.HipposimError, match=f"{construct}.*--engine brian2"):
        hs.simulate(ZOO, "30 ms", set=changes)
    assert hs.simulate(ZOO, "30 ms", set=changes, engine="brian2").metrics["rate_hz.first"] > 0


@pytest.mark.parametrize(
    ("protocol", "options", "message"),
    [
        ("2", {}, "needs a unit of second"),
        ("-1 s", {}, "outside one step"),
        ("0.07 ms", {}, "outside one step"),
        ("1e9 s", {}, "outside one step"),
        (hs.Phase("1 ms", {"drive.rate": "-1 Hz"}), {}, "drive.rate: -1 Hz is outside"),
        (hs.Phase("1 ms", {"drive.rate": "20 kHz"}), {}, "the most that this dt allows"),
        (hs.Phase("1 ms", {"drive.rate": np.ones(60)}), {}, "needs a unit of hertz"),
        (hs.Phase("1 ms", {"first.tau": np.ones(3) * ms}), {}, "give 1 or 70 values"),
        (hs.Phase("1 ms", {"first.tua": "1 ms"}), {}, "Did you mean 'first.tau'"),
        (hs.Phase("1 ms", {"stdp.learning": 0.5}), {}, r"use 1 \(on\) or 0"),
        (hs.Phase("1 ms", {"stdp.tau_pre": "9 ms"}), {}, "cannot change between phases"),
        (hs.Phase("1 ms", {"drive.rate": np.nan / ms}), {}, "must be finite"),
        (hs.Phase("1 ms", {"shunt.gain": 3}), {}, "use 0 or 1"),
        ("1 ms", {"record": True}, "write POPULATION"),
        ("1 ms", {"record": "stdp.pre"}, "cannot be recorded"),
        ("1 ms", {"record": "first.u"}, "Allowed: v, g"),
        ("1 ms", {"record": "first.v[70]"}, "from 0 to 69"),
        ("1 ms", {"record": "first.v[0:900]"}, "from 0 to 69"),
        ("1e5 s", {"record": "second.v"}, "GB of memory"),
        ("1 ms", {"inject": "first[0]=5mV"}, "needs a unit of amp"),
        ("1 ms", {"inject": "first[0]=5pA,2ms"}, "within the run"),
        ("1 ms", {"inject": "drive=5pA"}, "no parameter i_inject"),
        ("1 ms", {"snapshot_every": "1 ms"}, "record a projection"),
    ],
)
def test_bad_requests(protocol, options, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.build(ZOO).run(protocol, **options)


def test_the_circuit_as_brian2_objects_takes_a_users_monitors(monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    built = hs.to_brian2(ZOO, seed=2)
    spikes, trace = SpikeMonitor(built.groups["first"]), StateMonitor(built.groups["first"], "v", 0)
    built.network.add(spikes, trace)
    built.network.run(50 * ms)
    assert spikes.num_spikes > 20
    assert trace.v.shape == (1, 500)
    assert_array_equal(built.synapses["stdp"].j[:], hs.build(ZOO, seed=2).edges("stdp").targets)


DERIVED = """
parameters.drive = "1 pA"
[populations.cells]
size = 2
equations = "dv/dt = (i_inject + drive)/pF : volt"
threshold = "v > volt"
parameters = { k = 1, factor = 1, i_inject = "k*pA", drive = "drive*factor" }
[projections.own]
source = "cells"
target = "cells"
fan_in = 1
delay = "1 ms"
equations = "dx/dt = -x*speed : 1 (event-driven)\\nspeed = 1/tau : Hz"
on_pre = "v_post += x*mV; x += 1"
parameters = { tau = "5 ms", half = 1, learning = "half" }
"""


def test_phases_reach_derived_parameters_once_and_keep_them_under_a_current(model):
    def slopes(values, **options):
        simulator = hs.build(model(DERIVED, **{"cells.factor": 2}))
        v = simulator.run(hs.Phase("0.25 ms", values), record="cells.v", **options)["cells.v"]
        assert len(v) == 3
        return np.diff(v, axis=0)[0] / 1e-4  # in pA

    assert slopes({"cells.factor": 5}) == pytest.approx([6, 6])
    assert slopes({"cells.k": 3}, inject="cells[0]=10pA") == pytest.approx([15, 5])
    for key, value in (("own.tau", "1 ms"), ("own.half", 0.5)):
        with pytest.raises(hs.HipposimError, match=r"cannot change|learning"):
            slopes({key: value})
    with pytest.raises(hs.HipposimError, match="give a number"):
        hs.load_model("context", {"mossy.release_probability": "false"})
