"""Paired recordings of the mossy synapse, against Vyleta et al. (2016)."""

import numpy as np
import pytest

import hipposim as hs
from hipposim.analysis import potential_shape


def test_the_shape_of_a_ramp_and_an_exponential_fall():
    times = np.arange(0, 500, 0.1)
    trace = -70 - 3 * np.where(times < 10, times / 10, np.exp(-(times - 10) / 40))
    assert potential_shape(times, trace) == pytest.approx((-3, 6, 40), rel=1e-3)
    assert np.isnan(potential_shape(times[:200], trace[:200]).decay)


def test_the_slice_model_is_a_conditional_detonator(tmp_path):
    found = hs.run("detonation", set={"pairs": 500}, seed=2027, out=tmp_path).metrics
    for name, published, sem in (
        ("epsp_mv", 9.6, 2.4),
        ("ratio.2", 2.57, 0.42),
        ("ratio.3", 3.12, 0.62),
    ):
        assert found[name] == pytest.approx(published, abs=2 * sem)
    assert 0 < found["spike_probability.1"] <= 0.28 and found["spike_probability.3"] >= 0.64
    assert found["static_spike_probability.3"] < found["spike_probability.3"] - 0.25
    assert found["decay_ms"] == pytest.approx(
        61.4, rel=0.02
    )  # the cell's own, not the published 134
    u, x, sizes = 0.007, 1, []
    for _ in range(3):
        sizes.append(u * x / 0.007)
        x = 1 - (1 - x * (1 - u)) * np.exp(-20 / 151)
        u = 0.007 + (u + 0.0085 * (1 - u) - 0.007) * np.exp(-20 / 231)
    assert [found[f"ratio.{pulse}"] for pulse in (1, 2, 3)] == pytest.approx(sizes, rel=1e-3)


@pytest.mark.long
def test_a_cut_synapse_fires_nothing_and_brian2_agrees():
    assert hs.run("detonation", set={"mossy.gain": 0}).data.spike_probability.max() == 0
    ours, reference = (
        hs.run("detonation", set={"pairs": 20}, engine=e).metrics for e in ("compiled", "brian2")
    )
    assert ours == pytest.approx(reference)


def test_in_the_context_model_a_burst_detonates_only_with_context():
    settings = {"pulses": 6, "pairs": 5}
    table = hs.sweep(
        "detonation", {"context.strength": [0, 1]}, model="context", set=settings, progress=False
    ).table
    assert table.filter(regex="^spike_probability").max(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": {"projection": "mosy"}}, "Did you mean 'mossy'"),
        ({"set": {"context.strength": 1}}, "a parameter 'context'"),
        ({"engine": "rate"}, "follows single spikes"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.run("detonation", **options)


def test_pulses_between_two_steps_are_found():
    found = hs.run("detonation", set={"pairs": 50, "frequency_hz": 32}).metrics
    assert 1.5 < found["ratio.2"] < found["ratio.3"]
