import contextlib

import pytest
from brian2 import ms
from hypothesis import given, settings
from hypothesis import strategies as st

import hipposim as hs
from hipposim.circuit import documents

CONTEXT = hs.load_model("context")
TEXT = documents.shipped_models()["context"].read_text()


@pytest.mark.parametrize(
    "typed",
    ["10 ms", "10ms", "10*ms", "0.01 s", "1e-2s", "10000 µs", "1/100 Hz", "2*tau_fast", 10 * ms],
)
def test_values_as_people_type_them(typed):
    circuit = hs.load_model(CONTEXT, {"ca3.tau_inh": typed})
    assert circuit.populations["ca3"].values(0)["tau_inh"] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("mossy.weight", "2 mV", "mossy.weight=2 mV.*in volt, but needs a unit of siemens"),
        ("mossy.weight", 2, "has no unit, but needs a unit of siemens"),
        ("ca3.tau_fast", "5", "ca3.tau_fast=5: '5' has no unit.*such as ms"),
        ("ca3.tau_fast", "5 mss", "unknown name or unit 'mss'. Did you mean 'ms'"),
        ("ca3.tau_fast", "0,5 ms", "decimals with a point"),
        ("ca3.tau_fast", "2*tau_fast", "circle"),
        ("mossy.wieght", "2 nS", "Did you mean 'mossy.weight'"),
        ("mossy.fan_in", 5001, "fan_in: 5001 is outside 0 to 5000, the size of 'dg'"),
        ("mossy.fan_in", 2.5, "whole number"),
        ("mossy.delay", "0.1 ms", r"mossy: delay: '0.1 ms' is below dt \(0.2 ms\)"),
        ("mossy.source", "gc", "unknown source 'gc'"),
        ("mossy.target", "ec", "is an input"),
        ("mossy.rule", "random", "'fixed', 'probability' or 'independent'"),
        ("mossy.gain", -1, "negative"),
        ("ca3.size", 0, "use 1 to"),
        ("ca3.size", 10**12, "use 1 to"),
        ("ca3.threshold", "v", "must be a condition"),
        ("ca3.reset", "vv = v_reset; i_adapt += adapt_jump", "unknown variable 'vv'"),
        ("ca3.refractory", "-1 ms", "negative"),
        ("ca3.initial.v", -70, "initial.v.*needs a unit of volt"),
        ("ec.rate", 5, "needs a unit of hertz"),
        ("dt", "0 ms", "outside"),
        ("dt", "nan ms", "cannot read"),
        ("precision", "half", "'float32' or 'float64'"),
    ],
)
def test_bad_overrides_name_the_place_and_the_fix(key, value, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.load_model(CONTEXT, {key: value})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "fan_in = 25",
            "fanin = 25",
            "projections.mossy: unknown key 'fanin'. Did you mean 'fan_in'",
        ),
        ('delay = "2 ms"', "delay = 2 ms", r"line \d+.*needs quotes"),
        ('"-50 mV"', "-50", "threshold: the units.*give 'v_threshold' a unit such as mV"),
        ('"120 pF"', '"120 nS"', "give 'c_m' a unit such as pF"),
        ('delay = "2 ms"', "", "delay: it is missing"),
        ("-g_slow/tau_slow : siemens", "-g_slow/tau_slow", "g_slow: its line has no unit"),
        ("-g_slow/tau_slow", "-g_slow/(tau_slow", "g_slow: cannot read.*brackets"),
        ("-g_slow/tau_slow", "-g_slow*tau_slow", "equations: g_slow: .*needs a unit"),
        ("-g_slow/tau_slow", "-g_slo/tau_slow", "Did you mean 'g_slow'"),
        ("tau_slow : siemens", "tau_slow : nS", "base unit siemens"),
        ("(unless refractory)", "(unless refactory)", "Did you mean 'unless refractory'"),
        ('tau_slow = "50 ms"', 'tau_slwo = "50 ms"', "tau_slwo.*Did you mean 'tau_slow'"),
        ('type = "basket"', 'type = "baskets"', "Did you mean 'basket'"),
        ('learns = ["w"]', "", r'learns = \["w"\]'),
        ("[populations.ec]", '[populations."e c"]', "cannot be a name"),
        ('dt = "0.2 ms"', 'extends = "model.toml"', "extends itself"),
    ],
)
def test_bad_files_name_the_file_the_place_and_the_fix(model, old, new, message):
    assert old in TEXT
    with pytest.raises(hs.HipposimError, match=f"model.toml: .*{message}"):
        model(TEXT.replace(old, new, 1))


@pytest.mark.parametrize("code", ["open('{}', 'w')", "__import__('os').mkdir('{}')", "9**9**9"])
@pytest.mark.parametrize("old", ["-g_slow/tau_slow", "v > v_threshold", "120 pF", "v = v_reset"])
def test_a_model_file_runs_no_python(model, tmp_path, old, code):
    marker = tmp_path / "ran"
    with pytest.raises(hs.HipposimError):
        model(TEXT.replace(old, code.format(marker), 1))
    assert not marker.exists()


def test_a_variant_changes_only_what_it_lists(model):
    variant = model("""\ufeff
        extends = "context"\r
        cell_types.basket.parameters.c_m = "80 pF"
        populations.ca3.size = 1200
        projections.perforant = false
    """)
    assert variant.populations["dg_basket"].values(0)["c_m"] == pytest.approx(80e-12, abs=0)
    assert variant.populations["ca3"].size == 1200
    assert variant.populations["dg"] == CONTEXT.populations["dg"]
    assert CONTEXT.projections.keys() - variant.projections.keys() == {"perforant"}


@pytest.mark.parametrize(
    ("line", "meant"),
    [("parameters.scael = 2", "scale"), ("cell_types.piont.method = 'rk2'", "point")],
)
def test_a_misspelt_name_in_a_variant_is_not_ignored(model, line, meant):
    with pytest.raises(hs.HipposimError, match=f"Did you mean '{meant}'"):
        model(f'extends = "benchmark"\n{line}')


def test_benchmark_keys_scale_cells_and_fan_ins():
    circuit = hs.load_model("benchmark", {"scale": 4, "density": 2})
    assert circuit.populations["dg"].size == 200_000
    assert round(sum(p.expected_synapses for p in circuit.projections.values()) / 1e6) == 433


PIECES = [
    "1",
    "0",
    ".5",
    "e",
    "ms",
    " ",
    "*",
    "**",
    "/",
    "-",
    "(",
    ")",
    ",",
    "i",
    "N",
    "rand()",
    "v",
    ">",
    "=",
    "µ",
    "'",
    "\n",
    "exp",
    "9e999",
    ":",
    "t",
    "\0",
]
KEYS = [
    "dt",
    "ca3.size",
    "ca3.c_m",
    "ca3.refractory",
    "ca3.reset",
    "ca3.threshold",
    "ca3.equations",
    "ca3.initial.v",
    "mossy.delay",
    "mossy.fan_in",
    "mossy.gain",
    "mossy.on_pre",
]


@settings(max_examples=300)
@given(st.sampled_from(KEYS), st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_any_text_loads_or_gets_a_clear_error(key, text):
    with contextlib.suppress(hs.HipposimError):
        assert hs.load_model(CONTEXT, {key: text}).document != CONTEXT.document
