"""Results and networks that are opened, repeated and exported later."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import nwbinspector
import pandas as pd
import pynapple
import pynwb
import pytest
import xarray as xr
from brian2 import ms, pA
from conftest import MODELS
from test_own_inputs import MODEL
from toys import SMALL_MODEL, Draw

import hipposim as hs
from hipposim.space.path_files import read_path

SAMPLES = MODELS.parent / "stored"
SMALL = {"items": 2, "contexts": 2, "measure.recruitment": False}
EQUAL = "The rerun equals the stored result."


@pytest.fixture(scope="module")
def recall(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recall")
    options = {"set": SMALL, "seed": 3, "record": "ca3.v[0:2]", "save_network": True}
    return hs.run("context-recall", out=folder, **options), folder


def test_a_result_opens_whole(recall):
    result, folder = recall
    loaded = hs.load_result(folder)
    assert json.dumps(loaded.summary()) == json.dumps(result.summary())
    assert loaded.data.identical(result.data)
    assert loaded.recording["ca3.v"].identical(result.recording["ca3.v"])
    assert list(loaded.recording.rates().items()) == list(result.recording.rates().items())
    assert loaded.recording.spikes("ca3").identical(result.recording.spikes("ca3"))
    assert len(loaded.plot().axes) == len(result.plot().axes)


@pytest.mark.parametrize("engine", ["compiled", "rate"])
def test_a_rerun_needs_none_of_the_users_files(tmp_path, engine):
    (own := tmp_path / "own").mkdir()
    (own / "model.toml").write_text(MODEL)
    (own / "rates.csv").write_text("time (ms),rate\n0,80\n50,10")
    step = hs.CurrentStep("cells[0]", 100 / 3 * pA, 10 * ms)
    result = hs.simulate(
        own / "model.toml", "80 ms", set={"input.rates": own / "rates.csv"}, inject=[step],
        seed=4, engine=engine, out=tmp_path / "a",
    )  # fmt: skip
    shutil.rmtree(own)
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert result.metrics["rate_hz.input"] > 0
    assert hs.load_result(moved).recording.rates() == pytest.approx(result.recording.rates())
    assert hs.rerun(moved).report == [EQUAL]
    next((moved / "inputs").iterdir()).write_text("time (ms),rate\n0,1")
    with pytest.raises(hs.HipposimError, match="has changed"):
        hs.rerun(moved)


def test_a_rerun_says_when_it_differs_and_never_replaces_the_original(tmp_path):
    hs.sweep(Draw(), {"x": [0, 1]}, seeds=2, out=tmp_path, jobs=1)
    with pytest.raises(hs.HipposimError, match="not part of hipposim"):
        hs.rerun(tmp_path)
    with pytest.raises(hs.HipposimError, match="would replace"):
        hs.rerun(tmp_path, experiment=Draw(), out=tmp_path)
    assert hs.rerun(tmp_path, experiment=Draw(), jobs=1).report == [EQUAL]
    summary = json.loads((tmp_path / "summary.json").read_text())
    summary["metrics"]["draw[x=0]"] = 2
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    assert "DIFFERS" in hs.rerun(tmp_path, experiment=Draw(), jobs=1).report[0]


def test_format_1_opens_repeats_and_resumes(tmp_path):
    folder = shutil.copytree(SAMPLES / "format-1", tmp_path / "copy")
    run = hs.load_result(folder / "simulate")
    assert run.recording.rates()["input"] == pytest.approx(6 / 3 / 0.05)
    assert run.recording["cells.v"].shape == (100, 2)
    assert hs.rerun(folder / "simulate").report == [EQUAL]
    network = hs.build(folder / "simulate/network", seed=9)
    learned = run.recording["drive.w"][-1].values
    assert learned.max() > 0.5
    assert (network.run("0.5 ms", record="drive.w")["drive.w"][0].values == learned).all()
    swept = hs.load_result(folder / "sweep")
    with xr.open_dataset(folder / "sweep/data.nc", group="measures") as plain:
        assert plain.identical(swept.data)
    assert swept.table.equals(pd.read_csv(folder / "sweep/table.csv"))
    assert hs.rerun(folder / "sweep", jobs=1).report == [EQUAL]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("summary.json", '{"format": 99}', "upgrade hipposim"),
        ("summary.json", "[1", "damaged"),
        ("data.nc", "cut short", "damaged"),
        ("summary.json", None, "unfinished"),
    ],
)
def test_a_folder_that_cannot_be_opened_says_why(tmp_path, file, content, message):
    folder = shutil.copytree(SAMPLES / "format-1/sweep", tmp_path / "copy")
    (folder / file).write_text(content) if content else (folder / file).unlink()
    with pytest.raises(hs.HipposimError, match=message):
        hs.load_result(folder)


def test_a_saved_network_recalls_under_new_input_and_a_naive_one_does_not(recall):
    _, folder = recall
    values = SMALL | {"recurrent.learning": 0}
    learned, naive = (
        hs.run("context-recall", model=folder / "network", set=values | own, seed=3).metrics
        for own in ({}, {"recurrent.initial.w": 0})
    )
    assert learned["assembly_correlation"] > naive["assembly_correlation"] + 0.1
    original, other = hs.build("context", seed=3), hs.build(folder / "network", seed=4)
    assert np.array_equal(original.edges("mossy"), other.edges("mossy"))
    assert original.run("50 ms").rates()["ec"] != other.run("50 ms").rates()["ec"]
    with pytest.raises(hs.HipposimError, match="lists other synapses"):
        hs.build(hs.load_model(folder / "network", {"network_seed": 4}))
    with pytest.raises(hs.HipposimError, match="other work"):
        original.save_network(folder / "network")


def test_saving_a_network_leaves_the_simulator_as_it_was(tmp_path):
    one, other = hs.build(SMALL_MODEL), hs.build(SMALL_MODEL)
    one.run("50 ms"), other.run("50 ms"), one.save_network(tmp_path / "net")
    assert one.run("50 ms").spikes("first").equals(other.run("50 ms").spikes("first"))


def inspected(path):
    worst = nwbinspector.Importance.CRITICAL
    return list(nwbinspector.inspect_nwbfile(path, importance_threshold=worst))


def test_nwb_passes_the_inspector_opens_in_pynapple_and_can_be_replayed(recall):
    result, folder = recall
    path = hs.export(folder, "nwb")
    assert not inspected(path)
    opened = pynapple.load_file(str(path))
    units, spikes = opened["units"], result.recording.spikes("ca3")
    cell = int(spikes.cell[0])
    (row,) = units.metadata.query("population == 'ca3' and cell == @cell").index
    assert units[row].t == pytest.approx(spikes.time[spikes.cell == cell].values)
    assert opened["ca3.v"].d[:] == pytest.approx(result.recording["ca3.v"].values)
    opened.close()
    assert hs.export(folder, "nwb") == path
    for source in (f"{path}#ec", hs.export(folder, "csv") / "spikes_ec.csv"):
        given = hs.load_model("context", {"ec.spikes": source}).populations["ec"].given
        assert np.array_equal(given, result.recording.fired("ec"))
    with pytest.raises(hs.HipposimError, match=r"pick a population.*ca3"):
        hs.load_model("context", {"ec.spikes": path})


def test_sweeps_snapshots_and_rates_export(tmp_path):
    in_rates = hs.simulate("context", "100 ms", engine="rate")
    for number, source in enumerate([*sorted((SAMPLES / "format-1").iterdir()), in_rates]):
        assert not inspected(hs.export(source, "nwb", tmp_path / f"{number}.nwb"))
        hs.export(source, "csv", tmp_path / str(number))
    weights = pd.read_csv(tmp_path / "0/variable_drive.w.csv")
    stored = hs.load_result(SAMPLES / "format-1/simulate").recording["drive.w"]
    with pynwb.NWBHDF5IO(tmp_path / "0.nwb") as io:
        assert np.array_equal(io.read().analysis["drive.w_columns"]["values"][:], stored.T)
    assert list(weights) == ["time (s)", "source", "target", "drive.w"]
    assert weights["drive.w"].to_numpy() == pytest.approx(stored.values.ravel())
    assert list(weights.target[: stored.shape[1]]) == list(stored.target)
    (tmp_path / "1/table.csv").write_text("edited")
    for to, place in (("csv", "1"), ("nwb", "0.nwb")):
        with pytest.raises(hs.HipposimError, match="left as it is"):
            hs.export(SAMPLES / "format-1/sweep", to, tmp_path / place)


def test_a_labs_nwb_file_gives_spikes_rates_and_a_path(tmp_path):
    file, times = pynwb.NWBFile("a session", "id", datetime.now(UTC)), np.arange(0, 8, 0.02)
    file.add_unit(spike_times=[0.5, 1.5], id=17)
    file.add_unit(spike_times=[0.25], id=40)
    centimetres = 30 * np.c_[np.sin(times), np.cos(times)]
    position = pynwb.behavior.SpatialSeries(
        name="head", data=centimetres, reference_frame="centre", timestamps=times, conversion=0.01
    )
    file.add_acquisition(position)
    file.add_acquisition(pynwb.TimeSeries(name="drive", data=[5.0, 9.0], unit="Hz", rate=10.0))
    with pynwb.NWBHDF5IO(path := tmp_path / "lab.nwb", "w") as io:
        io.write(file)
    assert read_path(path).positions == pytest.approx(centimetres / 100)
    trains, pattern = (
        hs.load_model("context", {key: path}).populations["ec"].given
        for key in ("ec.spikes", "ec.rates")
    )
    assert (list(trains.cells), list(trains.steps)) == ([1, 0, 0], [1250, 2500, 7500])
    assert (list(pattern.starts), list(pattern.rates[:, 0])) == ([0, 500], [5, 9])


def test_network_is_saved_after_a_progress_bar_has_closed(tmp_path):
    hs.run("rates", model=SMALL_MODEL, save_network=True, out=tmp_path / "run", progress=True)
    hs.simulate(SMALL_MODEL, "20 ms", save_network=True, out=tmp_path / "simulate", progress=True)
    assert len(list(tmp_path.glob("*/network/model.toml"))) == 2
