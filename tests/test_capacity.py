"""Binary attractor networks against theory and published tables."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hipposim as hs
from hipposim import wiring
from hipposim.associative import theory
from hipposim.associative.attractors import SparseDesign, SparseNetwork, find_capacity
from hipposim.associative.dynamics import settle

SEED = 2027
# Podlaski, Agnes and Vogels's data: simulated and theoretical patterns per cell, and the overlap.
GATING = {
    (2, 0.15): (0.040, 0.041, 0.968),
    (10, 0.15): (0.183, 0.183, 0.961),
    (50, 0.15): (0.643, 0.622, 0.937),
    (100, 0.15): (0.971, 0.922, 0.913),
    (2, 0.25): (0.066, 0.066, 0.967),
    (10, 0.25): (0.256, 0.253, 0.951),
    (50, 0.25): (0.656, 0.630, 0.907),
    (100, 0.25): (0.858, 0.806, 0.878),
}
CORRELATIONS = [0.25, 0.5, 0.75, 0.9, 0.95]
SEPARATION = {
    0.10: [0.193, 0.324, 0.512, 0.689, 0.779],
    0.05: [0.123, 0.244, 0.440, 0.637, 0.742],
    0.02: [0.068, 0.169, 0.364, 0.580, 0.699],
}


def capacity(**values):
    keys = {name.replace("_", "."): value for name, value in values.items()}
    return hs.run("capacity", set=keys, seed=SEED).metrics


def without_context(cells, active, connectivity, rule):
    design = SparseDesign(
        cells=cells, contexts=1, pool=cells, active=active, connectivity=connectivity, rule=rule,
        strength=0, cue_fraction=1, cue_noise=0, cue_sharers=1,
    )  # fmt: skip
    return partial(SparseNetwork, design, np.random.default_rng(SEED))


@pytest.mark.long
def test_hopfields_limit():
    assert theory.gated_limit() == pytest.approx((0.1379, 0.968), abs=0.001)
    found = capacity(cells=2000, contexts=1)
    assert found["patterns_per_cell"] == pytest.approx(0.1379, abs=0.01)
    assert found["patterns_per_cell.ungated"] == pytest.approx(0.1379, abs=0.01)


def test_the_theory_of_gating_is_the_published_one():
    for condition, (_, load, overlap) in GATING.items():
        assert theory.gated_limit(*condition) == pytest.approx((load, overlap), abs=0.004)
    best = [theory.best_pool_fraction(contexts) for contexts in (2, 5, 10, 50, 100)]
    assert best == [0.84, 0.52, 0.39, 0.20, 0.15]


@pytest.mark.parametrize(
    ("contexts", "fraction"),
    [
        key if key in [(10, 0.25), (100, 0.15)] else pytest.param(*key, marks=pytest.mark.slow)
        for key in GATING
    ],
)
def test_gating_gives_the_published_capacity(contexts, fraction):
    found = capacity(cells=round(4000 / fraction), contexts=contexts, pool_fraction=fraction)
    assert found["patterns_per_cell"] == pytest.approx(GATING[contexts, fraction][0], rel=0.1)
    assert 0.1 < found["patterns_per_cell.equal_sparseness"] < 0.3


def test_gating_beats_equal_sparseness_only_with_many_contexts():
    many, few = (
        capacity(cells=4000, contexts=count, pool_fraction=0.15, cue_noise=0.1)
        for count in (100, 2)
    )
    assert many["patterns_per_cell"] > 2.5 * many["patterns_per_cell.equal_sparseness"] > 0
    assert 0 < few["patterns_per_cell"] < few["patterns_per_cell.equal_sparseness"]


@pytest.mark.parametrize("network", ["dense", "sparse"])
def test_capacity_is_zero_without_learning(network):
    metrics = capacity(
        network=network, cells=1000, pool_fraction=0.5, cue_noise=0.2, control="no_learning"
    )
    assert metrics["patterns_per_cell"] == metrics["patterns_per_cell.equal_sparseness"] == 0


def test_the_covariance_rule_follows_treves_and_rolls():
    fan_ins, found = np.array([300, 600, 1200]), []
    for fan_in in fan_ins:
        expected = theory.treves_rolls_patterns(fan_in, 0.1)
        build = without_context(3000, 300, fan_in / 3000, "covariance")
        found.append(find_capacity(build, 1.2 * expected, 1.15, 0.5, 1).capacity)
        assert 0.5 < found[-1] / expected < 2
    assert np.polyfit(np.log(fan_ins), np.log(found), 1)[0] == pytest.approx(1, abs=0.15)
    assert theory.treves_rolls_patterns(12_000, 0.02) == pytest.approx(36_000, rel=0.1)


def test_clipped_synapses_fill_and_fail_as_in_theory():
    build = without_context(4000, 100, 0.2, "clipped")
    network = build()
    for stored in (500, 1000):
        network.store(500)
        share = network.weights().sum() / network.connected.sum()
        assert share == pytest.approx(theory.potentiated_share(0.025, stored), rel=0.02)
    expected = theory.clipped_patterns(0.2, 0.025)
    assert 0.5 < find_capacity(build, expected, 1.15, 0.9, 1).capacity / expected < 2
    assert theory.clipped_patterns(0.2, 225 / 70_000) == pytest.approx(20_000, rel=0.05)


@pytest.mark.parametrize("rule", ["fixed", "independent"])
def test_a_random_projection_separates_as_in_theory(rule):
    changes = {"ec.size": 2000, "dg.size": 10_000, "ec_dg.fan_in": 400, "ec_dg.rule": rule}
    sources, targets = wiring.edges(hs.load_model("context", changes).projections["ec_dg"], SEED)
    weights, rng = (
        sparse.csr_array((np.ones(len(sources)), (targets, sources))),
        np.random.default_rng(SEED),
    )
    overlaps = np.zeros((len(SEPARATION), len(CORRELATIONS)))
    for _ in range(10):
        order, ties = rng.permutation(2000), rng.random(10_000)
        for column, correlation in enumerate(CORRELATIONS):
            moved = round(400 * (1 - correlation) * 0.8)
            inputs = np.array([order < 400, (order >= moved) & (order < 400 + moved)])
            drives = (weights @ inputs.T).T + ties
            for row, activity in enumerate(SEPARATION):
                fired = drives > np.quantile(drives, 1 - activity, axis=1, keepdims=True)
                overlaps[row, column] += fired.all(axis=0).sum() / fired[0].sum() / 10
    for found, (activity, published) in zip(overlaps, SEPARATION.items(), strict=True):
        assert theory.separated_overlap(CORRELATIONS, activity) == pytest.approx(
            published, abs=0.001
        )
        assert found == pytest.approx(published, abs=0.03)


@pytest.mark.slow
def test_at_equal_sparseness_context_pays_only_for_bad_cues():
    plain, noisy, shared = (
        hs.sweep(
            "capacity",
            {},
            set={"network": "sparse", **cue},
            seeds=3,
            seed=SEED,
            jobs=1,
            progress=False,
        ).metrics
        for cue in ({}, {"cue.noise": 0.65}, {"cue.shared": 2})
    )
    context, control = "patterns_per_cell", "patterns_per_cell.equal_sparseness"
    assert plain[control] > plain[context] > 1.5 * plain["patterns_per_cell.shuffled"] > 0
    assert noisy[context] > 1.1 * noisy[control] > 0
    assert shared[context] > 0.1 and shared[control] == shared["patterns_per_cell.shuffled"] == 0


@given(
    st.integers(0, 999), st.integers(1, 12), st.sampled_from([(None, True), (8, True), (8, False)])
)
def test_settling_equals_plain_synchronous_updates(seed, steps, kind):
    (active, signed), rng = kind, np.random.default_rng(seed)
    weights = rng.integers(-2, 3, (30, 30)).astype(np.float32)
    weights += weights.T * (seed % 2)
    states = cues = rng.choice([-1, 1] if signed else [0] * 20 + [1], (5, 30))
    bias = rng.random(30, np.float32) / 2
    for _ in range(steps):
        fields = states @ weights
        drive = (abs(fields) if signed else fields) + bias
        states = np.where(fields == 0, states, np.sign(fields)) if signed else 1
        states = states * (drive >= np.sort(drive)[:, [-(active or 30)]])
    found = settle(weights, cues, steps=steps, active=active, signed=signed, bias=bias, threads=2)
    assert (found == states).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cue_fraction": 0.4}, "cue.fraction needs network=sparse"),
        ({"control": "no_learning"}, "meets the criterion at every load; set cue.noise above"),
        ({"cells": 10**6}, "at most 20,000 cells in a pool"),
        ({"cells": 50}, "a pool needs 20"),
        ({"network": "sparse", "active": 300}, "by chance"),
        ({"network": "sparse", "contexts": 2, "cue_shared": 3}, "there are 2 contexts"),
    ],
)
def test_mistakes_are_named(values, message):
    with pytest.raises(hs.HipposimError, match=message):
        capacity(**values)


def test_the_control_does_not_depend_on_the_number_of_contexts():
    few, many = (
        capacity(network="sparse", cells=1000, contexts=n, pool_fraction=0.5) for n in (2, 500)
    )
    assert (
        few["patterns_per_cell.equal_sparseness"] == many["patterns_per_cell.equal_sparseness"] > 0
    )
    assert "least load" in hs.run("capacity", set={"network": "sparse", "cells": 500}).report[0]
