"""Whatever stops a sweep, the same call finishes it with the table of an undisturbed one."""

import importlib
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from toys import SMALL_MODEL, Draw

import hipposim as hs
from hipposim.sweeps.log import open_log
from hipposim.sweeps.points import Job
from hipposim.sweeps.pools import packed

VARY = {"x": "0:5", "y": [0, 1]}
TESTS = str(Path(__file__).parent)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Returns the number of runs since the last call."""
    path = tmp_path / "runs.txt"
    monkeypatch.setenv("TOY_RUNS", str(path))
    path.touch()

    def count():
        found = len(path.read_text().split())
        path.write_text("")
        return found

    return count


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def saved(folder):
    log = folder / "points.jsonl"
    return log.read_bytes().count(b'"metrics"') if log.exists() else 0


def start(call, prelude=""):
    code = f"import hipposim as hs\nfrom toys import *\n{prelude}\n{call}"
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=TESTS, stderr=subprocess.PIPE, text=True
    )


def test_a_grown_grid_computes_only_its_new_points(tmp_path, runs):
    hs.sweep(Draw(), {"x": [1, 2], "y": [0]}, seeds=2, jobs=1, out=tmp_path / "a")
    assert runs() == 4
    grown = {"y": ["0.0", 1], "x": [2.0, 0.5, 1]}
    resumed = hs.sweep(Draw(), grown, seeds=3, jobs=1, out=tmp_path / "a")
    assert runs() == 18 - 4
    assert resumed.table.equals(hs.sweep(Draw(), grown, seeds=3, jobs=1).table)


def test_a_value_in_another_unit_is_the_same_point(tmp_path):
    options = {"model": SMALL_MODEL, "set": {"duration": "5 ms"}, "jobs": 1, "out": tmp_path}
    hs.sweep("rates", {"first.i_inject": ["300pA"]}, **options)
    result = hs.sweep("rates", {"first.i_inject": ["0.1 nA", "0.3 nA"]}, **options)
    assert result.report == ["1 of 2 runs were already saved."]
    with pytest.raises(hs.HipposimError, match=r"differs in model.document.dt"):
        hs.sweep(
            "rates",
            {"first.i_inject": ["300pA"]},
            **options | {"set": {"duration": "5 ms", "dt": "50 us"}},
        )


class Edited(Draw):
    name = "Draw"

    def measure(self, bench, settings, prepared, record):
        return hs.Outcome({"draw": 0})


@pytest.mark.parametrize("is_finished", [True, False])
def test_other_work_is_neither_overwritten_nor_mixed_in(tmp_path, is_finished):
    hs.sweep(Draw(), {"x": [1, 2]}, out=tmp_path, jobs=1)
    for file in () if is_finished else ("summary.json", "data.nc", "table.csv", "figure.png"):
        (tmp_path / file).unlink()
    before = contents(tmp_path)
    for call, message in [
        (lambda: hs.sweep(Draw(), {"x": [1, 2]}, set={"y": 1}, out=tmp_path), "parameters.y"),
        (lambda: hs.sweep(Draw(), {"y": [1, 2]}, out=tmp_path), "vary.x"),
        (lambda: hs.sweep(Edited(), {"x": [1, 2]}, out=tmp_path), "differs in code"),
        (lambda: hs.run(Draw(), out=tmp_path), "differs in command"),
        *[(lambda: hs.sweep(Draw(), {"x": [1, 3]}, out=tmp_path), "lacks x = 2")] * is_finished,
    ]:
        with pytest.raises(hs.HipposimError, match=message):
            call()
        assert contents(tmp_path) == before


def test_a_users_file_of_the_logs_name_is_kept(tmp_path):
    (tmp_path / "points.jsonl").write_text('{"mine": 1}\n')
    with pytest.raises(hs.HipposimError, match="other work"):
        hs.sweep(Draw(), out=tmp_path)
    assert contents(tmp_path) == {"points.jsonl": b'{"mine": 1}\n'}


def test_a_second_sweep_on_a_busy_folder_is_refused(tmp_path):
    request = hs.sweep(Draw(), VARY, jobs=1).request
    with open_log(tmp_path, request), pytest.raises(hs.HipposimError, match="another sweep"):
        hs.sweep(Draw(), VARY, out=tmp_path)
    assert not saved(tmp_path)


def test_a_log_cut_at_any_byte_resumes(tmp_path, runs, monkeypatch):
    whole = hs.sweep(Draw(), VARY, jobs=1, out=tmp_path / "whole").table
    log = (tmp_path / "whole/points.jsonl").read_bytes()
    monkeypatch.setattr(hs.Result, "save", lambda *_: None)
    for cut in (0, 5, len(log) - 1, *random.Random(1).sample(range(len(log)), 40)):
        (folder := tmp_path / str(cut)).mkdir(exist_ok=True)
        (folder / "points.jsonl").write_bytes(log[:cut])
        runs()
        assert hs.sweep(Draw(), VARY, jobs=1, out=folder).table.equals(whole)
        assert runs() == 12 - max(log[:cut].count(b"\n") - 1, 0)
        assert len([json.loads(line) for line in (folder / "points.jsonl").open()]) == 13


@pytest.mark.long
def test_failed_runs_are_recorded_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FATAL_X", "2.0")
    vary = {"x": "-1:3", "y": [0, 1]}
    with pytest.warns(UserWarning, match="4 of 10 runs failed"):
        result = hs.sweep(Draw(), vary, jobs=2, out=tmp_path)
    assert list(result.failures.x) == [-1, -1, 2, 2]
    assert "ZeroDivisionError" in result.failures.error.iloc[0]
    assert "worker died" in result.failures.error.iloc[2]
    assert result.data.draw.isnull().sum() == 4
    assert hs.load_result(tmp_path).failures.equals(result.failures)
    monkeypatch.delenv("TOY_FATAL_X")
    mended = hs.sweep(Draw(), vary | {"x": "0:3"}, jobs=2, out=tmp_path)
    assert mended.table.equals(hs.sweep(Draw(), vary | {"x": "0:3"}, jobs=1).table)


def test_a_sweep_in_which_nothing_worked_does_not_claim_its_folder(tmp_path):
    with pytest.raises(hs.HipposimError, match="every run failed"):
        hs.sweep(Draw(), {"y": [0, 1]}, set={"x": -1}, out=tmp_path, jobs=1)
    assert len(hs.sweep(Draw(), {"y": [0, 1]}, out=tmp_path, jobs=1).table) == 2


@pytest.mark.long
def test_kill_9_loses_no_finished_run_and_leaves_no_worker(tmp_path):
    call = f"hs.sweep(Draw(), {VARY}, set={{'pause_s': 0.2}}, jobs=2, out='{tmp_path}')"
    process = start(call)
    while saved(tmp_path) < 3:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate(timeout=20)  # the workers hold its pipe until they end
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(workers, 1)[1])
    resumed = hs.sweep(Draw(), VARY, set={"pause_s": 0.2}, jobs=1, out=tmp_path)
    assert "already saved" in resumed.report[0]
    assert resumed.table.equals(hs.sweep(Draw(), VARY, jobs=1).table)


def test_a_full_disk_stops_a_sweep_with_a_message_and_loses_nothing(tmp_path):
    """A limit on the size of files stands in for the disk: first the log meets it, then data.nc."""
    call = f"""
for limit in (1500, 6000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        hs.sweep(Draw(), {VARY}, jobs=1, out='{tmp_path}')
    except hs.HipposimError as error:
        print(error, file=sys.stderr)
"""
    process = start(call, "import resource, sys; hs.sweep(Draw()).plot()")
    first, second = process.communicate()[1].splitlines()
    assert process.returncode == 0
    assert "of 12 runs are saved" in first
    assert "12 of 12 runs are saved" in second
    resumed = hs.sweep(Draw(), VARY, jobs=1, out=tmp_path)
    assert resumed.table.equals(hs.sweep(Draw(), VARY, jobs=1).table)


@pytest.mark.slow
def test_a_spiking_sweep_survives_20_kills_at_random_moments(tmp_path):
    line = "sweep context-recall --vary context.strength=0:2:0.25 --vary mossy.weight=1.4nS,1.6nS"
    command = [sys.executable, "-m", "hipposim", *line.split(), "--seeds=6", "--set=items=2"]
    subprocess.run([*command, "--jobs=1", f"--out={tmp_path}/calm"], check=True)
    rng, folder, counts = random.Random(2027), tmp_path / "killed", []
    for turn in range(20):
        process = subprocess.Popen([*command, f"--out={folder}"], start_new_session=True)
        wanted = (
            saved(folder) + rng.randrange(4) if turn < 17 else 108
        )  # the last ones hit the save
        while saved(folder) < wanted and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 1) if turn <= 17 else rng.uniform(2, 4))
        if process.poll() is None:
            (os.killpg if turn % 2 else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        counts.append(saved(folder))
    subprocess.run([*command, f"--out={folder}"], check=True)
    assert counts == sorted(counts) and len({*counts}) > 8
    assert saved(folder) == 108
    assert (folder / "table.csv").read_bytes() == (tmp_path / "calm/table.csv").read_bytes()


def test_a_users_helper_module_travels_and_its_changes_are_noticed(tmp_path, monkeypatch):
    (tmp_path / "scaled.py").write_text(
        "import hipposim as hs, my_helper\n"
        "class Scaled(hs.Experiment):\n"
        "    model = None\n"
        "    def measure(self, *_): return hs.Outcome({'k': my_helper.K})\n"
    )
    (helper := tmp_path / "my_helper.py").write_text("K = 7")
    monkeypatch.syspath_prepend(tmp_path)
    experiment = importlib.import_module("scaled").Scaled()
    hs.sweep(experiment, out=tmp_path / "out")
    helper.write_text("K = 1000")
    with pytest.raises(hs.HipposimError, match="differs in code"):
        hs.sweep(experiment, seeds=2, out=tmp_path / "out")
    sent = packed(Job(experiment, None, "compiled"))
    helper.unlink()
    for name in ("scaled", "my_helper"):
        monkeypatch.delitem(sys.modules, name)
    assert pickle.loads(sent).experiment.measure().metrics == {"k": 7}
