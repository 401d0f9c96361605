"""Rearranging an expression must not change its value."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import special, stats

import hipposim as hs
from hipposim.engines.lowering.graph import Level, Scope, evaluate, leaf
from hipposim.engines.lowering.synapses import lower_synapses
from hipposim.native import mathlib

VALUES = {"a": 0.7, "b": -1.3, "p": 2.1, "q": 0.4, "x": 1.9, "y": -0.6}
LEVELS = dict(
    zip(
        VALUES,
        [Level.CONSTANT, Level.CONSTANT, Level.PER_CELL, Level.TERMINAL, Level.STATE, Level.STATE],
        strict=True,
    )
)
EXPRESSIONS = st.recursive(
    st.sampled_from([*VALUES, "0.0", "1.0", "2.5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*+-*/"), inner),
        st.builds(
            str.format, st.sampled_from(["(-{})", "({})**2", "({})**-1", "exp({})**0.3"]), inner
        ),
    ),
    max_leaves=12,
)


@settings(max_examples=600)
@given(EXPRESSIONS)
def test_graphs_equal_python(text):
    try:
        with np.errstate(all="raise"):
            expected = eval(text, {"exp": np.exp} | {k: np.float64(v) for k, v in VALUES.items()})
    except ArithmeticError:
        assume(False)
    assume(abs(expected) < 1e6)
    node = Scope("", {name: leaf("test", name, LEVELS[name]) for name in VALUES}, {}).read(text)
    assert evaluate(node, {}, VALUES) == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_only_weights_are_kept_at_every_recurrent_synapse():
    lowered = lower_synapses(hs.load_model("context").projections["recurrent"])
    assert lowered.synapse_variables == ["w"]
    assert lowered.terminal_variables == ["x", "pre_trace"]
    assert list(lowered.target_rows) == ["post_trace"]


def test_float32_functions_match_scipy():
    x = np.concatenate([np.linspace(-87, 88, 4001), np.linspace(-1, 1, 2001)]).astype(np.float32)
    exact = x.astype(float)
    assert [mathlib.exp32(v) for v in x] == pytest.approx(np.exp(exact), rel=3e-7, abs=0)
    assert [mathlib.exprel32(v) for v in x] == pytest.approx(special.exprel(exact), rel=1e-6)
    assert mathlib.exp32(np.float32(-200)) == 0
    assert mathlib.exp32(np.float32(200)) == np.inf
    assert np.isnan(mathlib.exp32(np.float32("nan")))


def test_float64_functions_match_scipy():
    x = np.concatenate([np.linspace(-708, 709, 4001), np.linspace(-1, 1, 2001), [1e-300]])
    assert [mathlib.exp64(v) for v in x] == pytest.approx(np.exp(x), rel=5e-16, abs=0)
    assert [mathlib.exprel64(v) for v in x] == pytest.approx(special.exprel(x), rel=2e-15, abs=0)
    assert (mathlib.exp64(-1e4), mathlib.exp64(1e4)) == (0, np.inf)
    assert np.isnan(mathlib.exp64(np.nan))


def test_counter_based_draws_have_the_right_distributions():
    @njit
    def draws(count):
        keys = [mathlib.mix(k // 1000) for k in range(count)]
        return [
            (mathlib.rand(keys[k], k % 1000), mathlib.randn(keys[k], k % 1000))
            for k in range(count)
        ]

    uniform, normal = np.array(draws(200_000)).T
    assert stats.kstest(uniform, "uniform").pvalue > 0.001
    assert stats.kstest(normal, "norm").pvalue > 0.001
    assert np.mean(abs(normal) > 3) == pytest.approx(2 * stats.norm.sf(3), rel=0.2)
