"""Users' spike trains, rates, wiring and values, as they really come."""

import brian2
import numpy as np
import pandas as pd
import pytest
from brian2 import ms, mV, nS, pA
from scipy import sparse, stats

import hipposim as hs
from hipposim.space.path_files import read_path

MODEL = """
dt = "0.1 ms"
[populations.input]
type = "poisson"
size = 4
parameters.rate = "5 Hz"
[populations.cells]
size = 3
equations = "dv/dt = (i_inject/g_leak - v)/(1e6*second) : volt"
threshold = "v > 1*volt"
reset = "v = 0*volt"
parameters = { g_leak = "5 nS", i_inject = "0 pA" }
[projections.drive]
source = "input"
target = "cells"
fan_in = 2
delay = "1 ms"
on_pre = "v_post += weight"
parameters.weight = "1 mV"
"""
CELLS, TIMES = [0, 3, 0, 1], [0.0012, 0.0025, 0.0105, 0.0105]
SPIKES = "cell,time (ms)\n0,1.2\n3,2.5\n0,10.5\n1,10.5\n"
EDGES = "source,target,weight\n3,2,0.5\n0,0,2.5\n0,2,4\n"
MATRIX = np.array([[2.5, 0, 4], [0, 0, 0], [0, 0, 0], [0, 0, 0.5]])
LEAKS = "cell,g_leak (nS)\n2,6.5\n0,4.5\n1,5.5\n"
RATES = "time (s),a,b,c,d\n0.01,0,400,0,1.5\n0.5,400,0,0,1.5\n"

FORMS = {
    "plain": lambda text: text,
    "semicolons, decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs, CRLF, a mark": lambda text: "\ufeff" + text.replace(",", "\t").replace("\n", "\r\n"),
    "spaces": lambda text: text.replace(",", "  "),
    "capitals": lambda text: text.upper().replace("(NS)", "(nS)"),
    "titles, empty rows": lambda text: (
        "Cell times, rat 7\n3,2024\n\n" + text.replace("\n", "\n,,\n")
    ),
    "quotes": lambda text: (
        "\n".join(f'"{row}"' for row in text.replace(",", '","').split())
        if " " not in text
        else text
    ),
    "an empty row of units": lambda text: text.replace("\n", "\n-,-\n", 1),
    "row numbers": lambda text: "".join(
        f"{k - 1 if k else ''},{row}\n" for k, row in enumerate(text.splitlines())
    ),
}


@pytest.fixture
def load(model, tmp_path):
    """The model, with a key set to a file of this content."""

    def with_file(key, content, tail="", **others):
        if isinstance(content, str):
            (path := tmp_path / "data.csv").write_text(content, "utf-8", newline="")
        elif sparse.issparse(content):
            sparse.save_npz(path := tmp_path / "data.npz", content)
        else:
            np.save(path := tmp_path / "data.npy", content)
        return model(MODEL, **{key: f"{path}{tail}"}, **others)

    return with_file


def is_the_train(circuit):
    steps, cells = circuit.populations["input"].given
    return list(cells) == CELLS and np.allclose(steps * circuit.dt, TIMES)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_kind_of_file_reads_the_same_however_it_is_saved(load, form):
    assert is_the_train(load("input.spikes", form(SPIKES)))
    leaks = load("cells.g_leak", form(LEAKS)).populations["cells"].values(0)["g_leak"]
    assert leaks * 1e9 == pytest.approx([4.5, 5.5, 6.5])
    wiring = load("drive.edges", form(EDGES)).projections["drive"].listed
    assert [*zip(wiring.sources, wiring.targets, wiring.sizes.numbers, strict=True)] == [
        (0, 0, 2.5), (0, 2, 4), (3, 2, 0.5),
    ]  # fmt: skip
    starts, rates = load("input.rates", form(RATES)).populations["input"].given
    assert list(starts) == [0, 100, 5000]
    assert rates.tolist() == [[0] * 4, [0, 400, 0, 1.5], [400, 0, 0, 1.5]]


def test_spikes_from_arrays(load, model):
    assert is_the_train(load("input.spikes", np.c_[TIMES, CELLS]))
    assert is_the_train(load("input.spikes", np.c_[CELLS, np.multiply(TIMES, 1e3)], " in ms"))
    assert is_the_train(load("input.spikes", np.rec.fromarrays([TIMES, CELLS], names="t,neuron")))
    for given in (
        {"cell": CELLS, "time": TIMES * brian2.second},
        pd.DataFrame({"unit": CELLS, "time_ms": np.multiply(TIMES, 1e3)}),
        hs.simulate(load("input.spikes", SPIKES), "20 ms").recording.spikes("input"),
    ):
        assert is_the_train(model(MODEL, **{"input.spikes": given}))


@pytest.mark.parametrize("engine", ["compiled", "brian2", "rate"])
def test_each_given_spike_crosses_each_given_synapse_at_its_weight(load, engine):
    circuit = load("input.spikes", SPIKES, **{"drive.edges": sparse.csr_array(MATRIX)})
    simulator = hs.build(circuit, engine=engine)
    first, second = (simulator.run(t, record="cells.v") for t in ("5 ms", "35 ms"))
    assert second["cells.v"][-1].values == pytest.approx([5e-3, 0, 8.5e-3], rel=1e-3)
    assert first.counts("input", (0, 0.005))[0] == pytest.approx([1, 0, 0, 1])


def test_weights_with_a_unit_replace_the_models(load):
    circuit = load(
        "drive.edges",
        sparse.coo_array(MATRIX),
        " in uvolt",
        **{"input.spikes": {"cell": CELLS, "time (s)": TIMES}},
    )
    voltages = hs.build(circuit).run("20 ms", record="cells.v")["cells.v"]
    assert voltages[-1].values == pytest.approx([5e-6, 0, 8.5e-6], rel=1e-6)
    with pytest.raises(hs.HipposimError, match="scale with gain"):
        hs.load_model(circuit, {"drive.weight": "2 mV"})


def test_a_rate_pattern_gives_its_rates_however_the_run_is_cut(load, monkeypatch):
    circuit, windows = load("input.rates", RATES), [(0, 0.01), (0.01, 0.5), (0.5, 1)]
    expected = np.array([[0] * 4, [0, 196, 0, 0.735], [200, 0, 0, 0.75]])
    whole, pieces = hs.build(circuit).run("1 s"), hs.build(circuit).run(["333 ms", "667 ms"])
    assert whole.spikes("input").equals(pieces.spikes("input"))
    assert (abs(whole.counts("input", windows) - expected) <= 4 * np.sqrt(expected)).all()
    in_rates = hs.build(circuit, engine="rate").run(["10 ms", "490 ms", "500 ms"])
    assert in_rates.counts("input", windows) == pytest.approx(expected, rel=1e-4)
    monkeypatch.setitem(brian2.prefs, "codegen.target", "numpy")
    built = hs.to_brian2(circuit)
    built.network.add(monitor := brian2.SpikeMonitor(built.groups["input"]))
    built.network.run(110 * ms)
    assert monitor.count[1] > 15 and not monitor.count[0] and min(monitor.t) >= 10 * ms


def test_numbered_columns_of_rates_may_come_in_any_order(load):
    circuit = load("input.rates", "time (s),cell_3,cell_1,cell_4,cell_2\n0,30,10,40,20")
    assert circuit.populations["input"].given.rates.tolist() == [[10, 20, 30, 40]]


def test_an_offset_starts_the_run_inside_a_recording(load):
    late = "cell,time (s)\n2,4396.9\n" + "".join(
        f"{c},{t + 4397}\n" for c, t in zip(CELLS, TIMES, strict=True)
    )
    assert is_the_train(load("input.spikes", late, **{"input.offset": "4397 s"}))
    circuit = load(
        "input.rates", "time (s),rate (spikes/s)\n0,1\n1,2\n2,3", **{"input.offset": "1.5 s"}
    )
    starts, rates = circuit.populations["input"].given
    assert (list(starts), list(rates[:, 0])) == ([0, 5000], [2, 3])


def test_a_sweep_never_replaces_a_given_file(model):
    with pytest.raises(hs.HipposimError, match="edges"):
        hs.sweep(
            "rates",
            {"drive.fan_in": [1, 2]},
            model=model(MODEL),
            set={"drive.edges": sparse.coo_array(MATRIX)},
        )


@pytest.mark.parametrize("heading", ["conductance_mV,distance", "weight/mV", "g [mV]"])
def test_a_weights_unit_may_be_written_in_any_way(load, heading):
    circuit = load("drive.edges", f"pre,post,{heading}\n0,1,2" + ",7" * heading.count(","))
    assert circuit.projections["drive"].listed.sizes.numbers == pytest.approx([2e-3])


def test_an_empty_train_is_silent(load):
    assert hs.build(load("input.spikes", "cell,time (s)\n")).run("1 s").rates()["input"] == 0


def test_values_for_each_cell_in_every_form(load, model):
    for circuit in (
        load("cells.g_leak", "4.5\n5.5\n6.5", " in nS"),
        load("cells.g_leak", "leak (nS)\n4.5\n5.5\n6.5"),
        load("cells.g_leak", "cell;g/nS\n0;4,500\n1;5,5\n2;6,500"),
        model(
            MODEL,
            **{
                "cells.g_leak": pd.Series(
                    [6.5, 4.5, 5.5], pd.Index([2, 0, 1], name="cell"), name="g (nS)"
                )
            },
        ),
        load("cells.g_leak", "leak_nS\n4.5\n5.5\n6.5"),
        load("cells.g_leak", "tau (ms);leak [pS]\n1;4500\n1;5500\n1;6500", "#leak"),
        load("cells.g_leak", np.array([4.5, 5.5, 6.5]), " in nS"),
        model(MODEL, **{"cells.g_leak": [4.5, 5.5, 6.5] * nS}),
        model(MODEL.replace('"5 nS"', '["4.5 nS", "5500 pS", "6.5*nS"]')),
    ):
        assert circuit.populations["cells"].values(0)["g_leak"] * 1e9 == pytest.approx(
            [4.5, 5.5, 6.5]
        )
    values = {"cells.initial.v": [1, 2, 3] * mV, "cells.i_inject": [0, 1, 2] * pA}
    voltages = hs.build(model(MODEL, **values)).run("1 ms", record="cells.v")["cells.v"]
    assert voltages[0].values == pytest.approx([1e-3, 2e-3, 3e-3])


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("uniform(4nS, 6 nS)", stats.uniform(4, 2)),
        ("normal(5 nS, 0.5 nS)", stats.norm(5, 0.5)),
        ("lognormal(5 nS, 2 nS)", stats.lognorm(np.sqrt(np.log(1.16)), scale=5 / np.sqrt(1.16))),
    ],
)
def test_distributions_match_scipys(model, text, reference):
    cells = model(MODEL, **{"cells.g_leak": text, "cells.size": 20_000}).populations["cells"]
    assert stats.kstest(cells.values(1)["g_leak"] * 1e9, reference.cdf).pvalue > 0.01
    assert reference.mean() == pytest.approx(5)


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("input.spikes", "i,t (ms)\n0,1.01\n1,1.02\n0,1.03", "line 4: cell 0 fires twice"),
        ("input.spikes", "cell,time\n0,12.5\n1,480.2", "may not be seconds"),
        ("input.spikes", "cell,time (samples)\n0,1.5", "no unit of time"),
        ("input.spikes", "cell,time\n4,0.5", "line 2: the cell 4 is not .* 0 to 3"),
        ("input.spikes", "cell,time\n1,-0.5", "first time is -0.5 s"),
        ("input.spikes", "cell,time (s)\n1,4397.5", "offset"),
        ("input.spikes", "0,1\n2.0,0.5", "numbers of the columns"),
        ("input.spikes", "# times in ms\ncell,time\n0,0.5", "mentions 'ms'"),
        ("input.spikes", "cell,Time (\ufffds)\n0,2", "not UTF-8"),
        ("input.spikes", "trial,cell,time\n1,0,0.1\n2,0,0.2", "several trials"),
        ("input.spikes", "cell\ttime (ms)\n0\t1,200\n1\t1,500", "thousands"),
        ("input.rates", "time (s),rate_kHz\n0,0.1", "not in Hz"),
        ("input.rates", "time (s),rate (spikes/ms)\n0,0.1", "not in Hz"),
        ("drive.edges", "pre,post,g\n0,1,2", "could be the weights"),
        ("input.spikes", "cell,time\n1,0.5\n2,", "line 3: column 2 has no value"),
        ("input.spikes", "cell;time (ms)\n1;12.5\n2;1,234", "thousands"),
        ("input.spikes", "cell;time (ms)\n1;12.5\n1,000;13.5", "thousands"),
        ("input.spikes", 'cell,time (ms)\n1,980\n1,"1,020"', "line 3: .* thousands"),
        ("input.spikes", "1,2\n2,3", "not clear"),
        ("input.spikes", "0,x\n1,0.5\n2,0.7", "line 1"),
        ("input.spikes", "cell,time\n1,0.1\ncell,time\n2,0.2", "line 3"),
        ("input.spikes", np.array([{}]), "no NumPy file of numbers"),
        ("cells.spikes", SPIKES.replace("3,", "2,"), "only inputs"),
        ("input.rates", "time,a,b\n0,1,2", "2 columns of rates"),
        ("input.rates", "time,rate\n0,1e9", "outside 0 to 9900 Hz"),
        ("input.rates", "time,rate\n0,1\n100,5\n200,3", "may not be seconds"),
        ("cells.g_leak", "4\n5\n6", "name the unit"),
        ("cells.g_leak", "g_leak (nS)\n4\n5", "2 values"),
        ("cells.g_leak", "cell,g (nS)\n0,4\n0,5\n1,5", "cell 0 twice"),
        ("drive.weight", "1\n2\n3", "give one value"),
        ("drive.edges", "pre,post\n0,1\n0,1", "line 3: the synapse from 0 to 1 is there twice"),
        ("drive.edges", "pre,post,delay\n0,1,2", "delays cannot differ"),
        ("drive.edges", "pre,post,weight\n0,1,2e-9", "name their unit"),
        ("drive.edges", sparse.csr_array(MATRIX.T), r"shape is \(3, 4\)"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(load, key, content, message):
    with pytest.raises(hs.HipposimError, match=message):
        load(key, content)


def test_files_are_found_beside_the_model_that_names_them(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/spikes.csv").write_text(SPIKES)
    text = MODEL.replace(
        'type = "poisson"\nsize = 4\nparameters.rate = "5 Hz"', 'spikes = "spikes.csv"'
    )
    (tmp_path / "in/parent.toml").write_text(text)
    (tmp_path / "child.toml").write_text('extends = "in/parent.toml"')
    assert is_the_train(hs.load_model(tmp_path / "child.toml"))


def test_a_path_from_an_array_file(tmp_path):
    times = np.arange(0, 10, 0.02)
    np.save(tmp_path / "path.npy", np.c_[times, np.sin(times) / 4, np.cos(times) / 4])
    assert read_path(tmp_path / "path.npy").positions[:, 0] == pytest.approx(np.sin(times) / 4)
