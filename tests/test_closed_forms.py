"""Engines against results that can be worked out on paper."""

import numpy as np
import pytest
from brian2 import Hz, ms, pA
from scipy import stats

import hipposim as hs

LIF = """
dt = "0.02 ms"
[populations.cells]
size = 20
method = "exact"
equations = "dv/dt = (-v + i_inject/(10*nS))/(10*ms) : volt (unless refractory)"
threshold = "v > 15*mV"
reset = "v = 0*mV"
refractory = "2 ms"
parameters.i_inject = "160 pA + 20 pA*i"
"""
NOISY = """
precision = "float32"
[populations.cells]
size = 2000
equations = "dv/dt = -v/tau + sigma*sqrt(2/tau)*xi : volt"
parameters = { tau = "5 ms", sigma = "3 mV" }
"""
ENGINES = pytest.mark.parametrize("engine", ["compiled", "brian2"])


@ENGINES
def test_lif_intervals(model, engine):
    spikes = hs.build(model(LIF), engine=engine).run("150 ms").spikes("cells")
    for cell in range(20):
        drive = 16 + 2 * cell
        intervals = np.diff(spikes.time[spikes.cell == cell])
        assert len(intervals) >= 3
        assert intervals == pytest.approx(2e-3 + 0.01 * np.log(drive / (drive - 15)), abs=3e-5)


@ENGINES
def test_a_current_step_charges_only_its_cells(model, engine):
    step = hs.CurrentStep("cells[3]", 100 * pA, 5 * ms, 25 * ms)
    simulator = hs.build(model(LIF, **{"cells.i_inject": "0 pA"}), engine=engine)
    v = simulator.run("40 ms", record="cells.v[2:4]", inject=[step])["cells.v"]
    t = v.time.values
    expected = 0.01 * (1 - np.exp(-np.clip(t - 0.005, 0, 0.02) / 0.01))
    expected *= np.exp(-np.maximum(t - 0.025, 0) / 0.01)
    assert v.sel(cell=3).values == pytest.approx(expected, abs=1e-6)
    assert not v.sel(cell=2).any()
    assert v.attrs["units"] == "volt"


@ENGINES
@pytest.mark.parametrize("method", ["euler", "heun", "milstein"])
def test_white_noise_gives_the_ornstein_uhlenbeck_process(model, engine, method):
    simulator = hs.build(model(NOISY, **{"cells.method": method}), engine=engine)
    v = simulator.run("80 ms", record="cells.v")["cells.v"].values[300:]
    assert v.std() == pytest.approx(3e-3, rel=0.03)
    assert stats.kstest(v[-1] / 3e-3, "norm").pvalue > 1e-3
    assert np.mean(v[50:] * v[:-50]) / v.var() == pytest.approx(np.exp(-1), abs=0.03)
    assert abs(np.mean(v[:, 1:] * v[:, :-1]) / v.var()) < 0.03


@ENGINES
def test_random_thresholds_samples_and_release(model, engine):
    circuit = model("""
        [populations.senders]
        size = 200
        equations = "draw = randn() : 1 (constant over dt)"
        threshold = "rand() < 0.2 and draw > 0"
        [populations.counters]
        size = 100
        equations = "count : 1"
        [projections.unreliable]
        source = "senders"
        target = "counters"
        fan_in = 200
        delay = "0.1 ms"
        on_pre = "count += int(rand() < 0.3)"
    """)
    recording = hs.build(circuit, engine=engine).run("50 ms", record="counters.count")
    assert recording.rates()["senders"] == pytest.approx(1000, rel=0.04)
    sent, counts = len(recording.events["senders"].steps), recording["counters.count"][-1].values
    assert counts.mean() == pytest.approx(0.3 * sent, rel=0.02)
    assert counts.std() == pytest.approx(np.sqrt(sent * 0.3 * 0.7), rel=0.25)


def test_input_is_a_bernoulli_process_even_at_high_rates(model):
    circuit = model('[populations.ec]\ntype = "poisson"\nsize = 300\nparameters.rate = "0 Hz"')
    rates = np.repeat([0, 20, 6000], 100)
    recording = hs.build(circuit).run(hs.Phase("1 s", {"ec.rate": rates * Hz}))
    counts = recording.counts("ec", (0, 1)).reshape(3, 100)
    assert counts.mean(axis=1) == pytest.approx([0, 20, 6000], rel=0.07)
    assert counts[2].var() == pytest.approx(10_000 * 0.6 * 0.4, rel=0.4)
    steps, cells = recording.fired("ec").between(0, recording.stop)
    assert (np.diff(steps.astype(int) * 300 + cells) > 0).all()


def test_mossy_synapses_follow_the_tsodyks_markram_recursion(model):
    circuit = model("""
        extends = "context"
        precision = "float64"
        populations.dg.size = 1
        populations.ca3.size = 1
        populations.ca3.parameters.tau_fast = "1e9 s"
        projections.mossy.fan_in = 1
        projections.recurrent = false
        projections.dg_feedback = false
        projections.ca3_feedback = false
    """)
    recording = hs.build(circuit).run("300 ms", inject="dg=400pA", record="ca3.g_fast")
    jumps = np.diff(recording["ca3.g_fast"].values[:, 0])
    times, u, x, expected = recording.spikes("dg").time.values, 0.007, 1.0, []
    for gap in np.diff(times, prepend=0):
        u, x = 0.007 + (u - 0.007) * np.exp(-gap / 0.231), 1 - (1 - x) * np.exp(-gap / 0.151)
        expected.append(1.45e-9 * u * x / 0.007)
        u, x = u + 0.0085 * (1 - u), x * (1 - u)
    assert expected[9] > 4 * expected[0]
    assert jumps[jumps > 0][:10] == pytest.approx(expected[:10], rel=1e-4, abs=0)
