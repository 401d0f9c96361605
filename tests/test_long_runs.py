"""Spikes on disk, checkpoints in files, and runs that are cut off and go on."""

import json
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from conftest import MODELS
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hipposim as hs
from hipposim import machine
from hipposim.engines.journal import Journal
from hipposim.results import spikes
from hipposim.results.spikes import Spikes, Spool

ZOO = MODELS / "synapses.toml"
OPTIONS = {
    "record": ["stdp.w", "second.v[0,899]"],
    "snapshot_every": "20 ms",
    "inject": "second[0:400]=100pA,15ms,70ms",
}


def saved(folder):
    return xr.load_datatree(folder / "data.nc")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    result = hs.simulate(ZOO, "95 ms", **OPTIONS)
    assert min(result.metrics.values()) > 5
    return saved(result.save(folder))


def cut_off(monkeypatch, folder, legs):
    """Stop as Ctrl+C would, after simulating a leg and before its checkpoint."""
    save, done = Journal._save, []

    def stopping(*arguments):
        if len(done) == legs:
            raise KeyboardInterrupt
        done.append(save(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "_save", stopping)
        hs.simulate(ZOO, "95 ms", checkpoint_every="13.3 ms", out=folder, **OPTIONS)


@given(st.lists(st.integers(0, 40), max_size=60), st.integers(0, 41), st.integers(0, 41))
def test_a_spool_answers_as_spikes_in_memory_do(steps, one, other):
    whole = Spikes(np.sort(np.array(steps, np.int32)), np.arange(len(steps), dtype=np.int32) % 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spikes, "MAX_IN_MEMORY", 8)
        patch.setattr(spikes, "_PIECE", 5)
        spool, window = Spool(), np.array([sorted((one, other))])
        for part in (whole.between(0, 17), whole.between(17, 41)):
            spool.add(part)
        assert_array_equal(spool.counts(window, 7), whole.counts(window, 7))
        assert_array_equal(spool.between(*window[0]), whole.between(*window[0]))
        assert_array_equal(pickle.loads(pickle.dumps(spool)), whole)


def test_spikes_on_disk_are_saved_as_those_in_memory(undisturbed, tmp_path, monkeypatch):
    monkeypatch.setattr(spikes, "MAX_IN_MEMORY", 50)
    monkeypatch.setattr(spikes, "_PIECE", 33)
    recording = hs.simulate(ZOO, "95 ms", out=tmp_path, **OPTIONS).recording
    assert isinstance(recording.events["second"], Spool)
    assert saved(tmp_path).identical(undisturbed)
    assert_array_equal(recording.spikes("second").time, undisturbed["spikes/second"].time)


def test_a_run_that_was_cut_off_twice_ends_as_if_undisturbed(undisturbed, tmp_path, monkeypatch):
    cut_off(monkeypatch, tmp_path, legs=2)
    cut_off(monkeypatch, tmp_path, legs=1)
    assert not (tmp_path / "summary.json").exists()
    with pytest.raises(hs.HipposimError, match="unfinished run that differs in seed,"):
        hs.simulate(ZOO, "95 ms", seed=1, out=tmp_path, **OPTIONS)
    with pytest.raises(hs.HipposimError, match="unfinished run that differs in command"):
        hs.run("rates", model=ZOO, out=tmp_path)
    with FileLock(tmp_path / "unfinished-run/lock"), pytest.raises(hs.HipposimError, match="using"):
        hs.simulate(ZOO, "95 ms", out=tmp_path, **OPTIONS)

    starts, execute = [], hs.Simulator.execute
    monkeypatch.setattr(
        hs.Simulator, "execute", lambda s, p: starts.append(p.start) or execute(s, p)
    )
    result = hs.simulate(ZOO, "95 ms", out=tmp_path, **OPTIONS)
    assert starts == [3 * 133]
    assert saved(tmp_path).identical(undisturbed)
    assert result.timing["biological_s"] == pytest.approx(0.095)
    assert {path.name for path in tmp_path.iterdir()} == {"data.nc", "figure.png", "summary.json"}


@pytest.mark.parametrize("damage", [lambda data: data[:-8], lambda data: data[::-1]])
def test_damaged_spikes_are_noticed(tmp_path, monkeypatch, damage):
    cut_off(monkeypatch, tmp_path, legs=1)
    path = tmp_path / "unfinished-run/spikes-0.bin"
    count = json.loads(str(np.load(path.with_name("checkpoint.npz"))["header"]))["notes"]["spikes"]
    path.write_bytes(damage(path.read_bytes()[: 8 * count["drive"][0]]))
    with pytest.raises(hs.HipposimError, match=r"missing or damaged\. To start again"):
        hs.simulate(ZOO, "95 ms", out=tmp_path, **OPTIONS)


def test_a_users_file_among_the_checkpoints_stays(tmp_path):
    (notes := tmp_path / "unfinished-run/notes.txt").parent.mkdir()
    notes.write_text("mine")
    hs.simulate(ZOO, "5 ms", checkpoint_every="2 ms", out=tmp_path)
    assert list(notes.parent.iterdir()) == [notes]


def test_threads_can_read_one_spool_at_once():
    steps = np.arange(spikes.MAX_IN_MEMORY + 1, dtype=np.int32)
    spool = Spool()
    spool.add(Spikes(steps, steps))
    starts = range(0, 500_000, 2500)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda start: spool.between(start, start + 9999).cells, starts)
    assert_array_equal(list(found), np.add.outer(starts, np.arange(9999)))


@pytest.mark.slow
def test_a_killed_command_goes_on(tmp_path):
    def command(name):
        options = ["--duration=20s", "--checkpoint-every=0.7s", f"--out={tmp_path / name}"]
        return [sys.executable, "-m", "hipposim", "simulate", "benchmark", *options]

    checkpoint = tmp_path / "killed/unfinished-run/checkpoint.npz"
    for wait_s in (0, 0.13, 0.31, 0.5):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        with subprocess.Popen(command("killed")) as process:
            while not checkpoint.exists() or checkpoint.stat().st_mtime_ns == before:
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(wait_s)
            process.kill()
    last = subprocess.run(command("killed"), check=True, capture_output=True, text=True)
    assert "Going on from the checkpoint" in last.stderr
    subprocess.run(command("whole"), check=True)
    assert saved(tmp_path / "killed").identical(saved(tmp_path / "whole"))


def test_a_checkpoint_file_is_checked(tmp_path):
    path, simulator = tmp_path / "state.npz", hs.build(ZOO)
    simulator.run("10 ms")
    simulator.save_checkpoint(path)
    for other, difference in (
        (hs.build(ZOO, seed=1), "seed"),
        (hs.build(hs.load_model(ZOO, {"static.weight": "1 nS"})), "model"),
        (hs.build(ZOO, engine="brian2"), "engine"),
    ):
        with pytest.raises(hs.HipposimError, match=f"another {difference}"):
            other.restore(path)

    arrays = dict(np.load(path))
    header = json.loads(str(arrays["header"])) | {"checkpoint": 2}
    for changes, message in (
        ({"synapses/stdp/w": np.zeros(3)}, "does not fit"),
        ({"header": json.dumps(header)}, "upgrade"),
    ):
        np.savez(tmp_path / "changed.npz", **arrays | changes)
        with pytest.raises(hs.HipposimError, match=message):
            simulator.restore(tmp_path / "changed.npz")
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(hs.HipposimError, match="damaged"):
        simulator.restore(path)

    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hs.HipposimError, match="only a checkpoint may be replaced"):
        simulator.save_checkpoint(notes)
    assert notes.read_text() == "mine"


def test_a_checkpoint_of_format_1_goes_on_as_a_fresh_run_does():
    """The file holds 20 ms of synapses.toml, with 20 cells in `second`."""
    stored = MODELS / "checkpoint-1.npz"
    _, seed, document = json.loads(str(np.load(stored)["header"]))["owner"]
    fresh, resumed = (hs.build(hs.load_model(document), seed=seed) for _ in range(2))
    fresh.run("20 ms")
    resumed.restore(stored)
    ours, expected = (each.run("30 ms", record="stdp.w") for each in (resumed, fresh))
    assert min(expected.rates().values()) > 5
    assert_allclose(ours["stdp.w"], expected["stdp.w"], rtol=1e-9)
    for name, events in expected.events.items():
        assert_array_equal(ours.events[name], events)


def test_a_model_too_large_is_refused_with_a_size_that_fits(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 120e6)
    with pytest.raises(hs.HipposimError, match=r"GB is free.*--set scale=") as refusal:
        hs.build(hs.load_model("benchmark", {"scale": 400}))
    scale = float(str(refusal.value).rpartition("=")[2].rstrip("."))
    assert scale > 3
    hs.build(hs.load_model("benchmark", {"scale": scale}))
    with pytest.raises(hs.HipposimError, match=r"about [\d,]+ cells in all would fit"):
        hs.build(hs.load_model("context", {"dg.size": 40_000_000}))
