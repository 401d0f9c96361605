from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import hipposim as hs
from hipposim import wiring

TEMPLATE = hs.load_model("context").projections["mossy"]


def resized(sources, targets, fan_in, rule, recurrent=False):
    source = replace(TEMPLATE.source, size=sources)
    target = source if recurrent else replace(TEMPLATE.target, size=targets)
    return replace(TEMPLATE, source=source, target=target, fan_in=fan_in, rule=rule)


def draw(sources, targets, fan_in, rule, seed=0, recurrent=False):
    return wiring.edges(resized(sources, targets, fan_in, rule, recurrent), seed)


def matrix(edges, shape):
    return sparse.coo_array((np.ones(len(edges.sources)), edges), shape=shape).toarray()


@given(
    st.integers(1, 400),
    st.integers(1, 300),
    st.floats(0, 1),
    st.sampled_from(["fixed", "independent"]),
    st.integers(0, 99),
)
def test_every_target_has_exactly_its_fan_in_and_no_pair_twice(sources, targets, share, rule, seed):
    fan_in = round(share * sources)
    edges = draw(sources, targets, fan_in, rule, seed)
    assert (np.bincount(edges.targets, minlength=targets) == fan_in).all()
    assert (np.diff(edges.sources.astype(int) * targets + edges.targets) > 0).all()


@given(st.integers(1, 3000), st.floats(0.001, 1), st.integers(0, 99), st.integers(0, 49))
def test_the_fixed_rule_runs_backwards(sources, share, seed, target):
    projection = resized(sources, 50, max(1, round(share * sources)), "fixed")
    edges, rule = wiring.edges(projection, seed), wiring.rule_of(projection, seed)
    slot, offset = divmod(target, rule.width)
    keys = wiring.shuffle_keys(wiring.fixed_slot(rule, 0, slot, 0)[1])
    found = [wiring.fixed_source(rule, offset, number, keys) for number in range(rule.fan_in)]
    assert sorted(found) == edges.sources[edges.targets == target].tolist()


@pytest.mark.parametrize("probability", [0.003, 0.05, 0.3, 0.7, 1])
def test_the_probability_rule_gives_binomial_in_degrees(probability):
    edges = draw(3000, 2000, 3000 * probability, "probability")
    degrees = np.bincount(edges.targets, minlength=2000)
    binomial = stats.binom(3000, probability)
    assert degrees.mean() == pytest.approx(binomial.mean(), abs=4 * binomial.std() / 2000**0.5)
    assert degrees.var() == pytest.approx(binomial.var(), rel=0.15)
    assert (np.diff(edges.sources.astype(int) * 2000 + edges.targets) > 0).all()


@pytest.mark.parametrize("rule", ["fixed", "probability"])
def test_computed_graphs_have_the_motifs_of_a_random_one(rule):
    computed, random = (
        matrix(draw(900, 900, 90, each, recurrent=True), (900, 900))
        for each in (rule, "independent")
    )
    assert not computed.diagonal().any()
    assert (computed * computed.T).sum() == pytest.approx((random * random.T).sum(), rel=0.08)
    assert (computed @ computed * computed).sum() == pytest.approx(
        (random @ random * random).sum(), rel=0.05
    )
    pairs = np.triu_indices(900, 1)
    for ours, theirs in (
        (computed.T @ computed, random.T @ random),
        (computed @ computed.T, random @ random.T),
    ):
        assert ours[pairs].std() == pytest.approx(theirs[pairs].std(), rel=0.2)
        assert ours[pairs].max() < 35


def test_wiring_depends_on_the_seed_and_name_but_not_on_other_projections(model):
    context = hs.build("context")
    pruned = hs.build(model('extends = "context"\nprojections.ec_dg = false'))
    assert np.array_equal(context.edges("mossy"), pruned.edges("mossy"))
    assert not np.array_equal(context.edges("mossy"), hs.build("context", seed=1).edges("mossy"))
    assert not np.array_equal(context.edges("mossy"), wiring.edges(replace(TEMPLATE, name="b"), 0))
