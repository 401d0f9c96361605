"""A colleague's file can hold anything. It gives a circuit or a clear error, and runs no code."""

import contextlib
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_own_inputs import EDGES, LEAKS, MODEL, RATES, SPIKES

import hipposim as hs
from hipposim.circuit import units
from hipposim.circuit.loading import from_document, override_paths
from hipposim.sweeps.axes import listed

WORDS = "0 1 -1 2.5 1e999 1e-320 nan inf ms mV nS µs Hz s volt i j N t dt v v_post weight xi true"
PIECES = [
    *WORDS.split(), *"+-*/%()[]{},.:;=>#'\"\\$@^\n\t\0é２ ", "**", "+=", "false", "and", "not",
    "rand()", "exp(", "normal(", "linspace(", "x.csv", " in ", "9" * 400, "__import__", "~x",
]  # fmt: skip
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
clear_errors = contextlib.suppress(hs.HipposimError)


@pytest.fixture(scope="module")
def circuit(tmp_path_factory):
    (path := tmp_path_factory.mktemp("model") / "small.toml").write_text(MODEL)
    return hs.load_model(path)


@settings(max_examples=400)
@given(TEXTS)
def test_fuzzed_values_and_ranges(text):
    with clear_errors:
        assert abs(units.to_si(text, units.SECOND)) < float("inf")
    with clear_errors:
        assert listed("key", text)


@settings(max_examples=400)
@given(st.data(), VALUES)
def test_fuzzed_overrides(circuit, data, value):
    key = data.draw(st.sampled_from(list(override_paths(circuit))))
    with clear_errors:
        assert hs.load_model(circuit, {key: value}).populations


def mutated(text, rng):
    pieces = re.findall(r"\w+|.", text, re.S)
    for _ in range(rng.randint(1, 3)):
        first = rng.randrange(len(pieces))
        pieces[first : first + rng.randrange(3)] = [rng.choice(rng.choice([PIECES, pieces]))]
    return "".join(pieces)


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_fuzzed_files(model, circuit, tmp_path, count):
    rng, loaded = random.Random(count), 0
    files = {
        "input.spikes": SPIKES,
        "input.rates": RATES,
        "drive.edges": EDGES,
        "cells.g_leak": LEAKS,
    }
    for _ in range(count):
        key, text = rng.choice([*files.items()])
        (tmp_path / "data.csv").write_text(mutated(text, rng), "utf-8")
        with clear_errors:
            hs.load_model(circuit, {key: tmp_path / "data.csv"})
        with clear_errors:
            loaded += bool(model(mutated(MODEL, rng)))
    assert 0 < loaded < count


def test_no_key_runs_python(circuit, tmp_path):
    call = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    texts = [call, f"1*ms + {call}", f"x = {call} : 1", f"x : {call}", f"v += 1*mV; {call}"]
    for key in override_paths(circuit):
        for text in texts:
            with pytest.raises(hs.HipposimError):
                hs.load_model(circuit, {key: text})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("engine", ["compiled", "rate", "brian2"])
def test_names_descriptions_and_comments_stay_text(circuit, tmp_path, engine):
    code = f"open('{tmp_path}/ran', 'w')"
    text = f"\"\"\"\n{code}\n'''\n{{{{ 1/0 }}}} [/bold] $\\x$"
    document = {**circuit.document, "description": text}
    drive = document["projections"]["drive"] | {"description": text}
    document["projections"] = {"exec": drive | {"on_pre": f"v_post += weight  # {code}"}}
    hs.simulate(from_document(text, document), "1 ms", engine=engine, progress=True).plot()
    assert not (tmp_path / "ran").exists()


DOUBLING = "\\n".join(f"a{k + 1} = a{k}*a{k} : 1" for k in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" + ".a" * 400_000 + " = 1", "nested"),
        ("a = " + "[" * 20 + "]" * 20, "nested"),
        ("a = " + "[" * 5000 + "]" * 5000, "not valid TOML"),
        ("[parameters]\n" + "".join(f"p{k} = 1\n" for k in range(501)), "at most 500"),
        (MODEL.replace(': volt"', f': volt\\na0 : 1\\n{DOUBLING}"'), "written out"),
        (MODEL.replace("v_post += weight", "v_post += weight;" * 101), "more than 100"),
    ],
    ids=range(6),
)
def test_files_past_the_limits_are_refused(model, text, message):
    with pytest.raises(hs.HipposimError, match=message):
        model(text)
