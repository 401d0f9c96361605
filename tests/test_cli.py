import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import xarray as xr

import hipposim as hs
from hipposim.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        monkeypatch.setattr(sys, "argv", ["hipposim", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = "".join(capsys.readouterr())
        assert exit_info.value.code == status, output
        return output

    return call


def test_help_imports_no_heavy_library():
    code = "import sys, hipposim.cli; print({'numpy', 'brian2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_list_and_describe(cli):
    assert all(name in cli("list") for name in ("benchmark", "context", "context-recall"))
    text = cli("describe context --set ca3.size=1200")
    assert all(part in text for part in ("ca3: 1,200 cells", "dv_d/dt", "mossy.weight", "Memory"))
    assert "cue.fraction = 0.6" in cli("describe context-recall")


def test_simulate_saves_all_that_it_recorded(cli, tmp_path):
    cli(
        "simulate context --duration 200ms --record ca3.v[0,2] --record recurrent.w "
        "--snapshot-every 100ms --inject ca3[0:9]=300pA --seed 3 --out a"
    )
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert summary["seed"] == 3
    assert summary["timing"].keys() >= {"build_s", "simulate_s"}
    with xr.open_datatree(tmp_path / "a/data.nc") as tree:
        assert summary["metrics"]["rate_hz.ca3"] == pytest.approx(
            tree["spikes/ca3/cell"].size / 480
        )
        assert set(tree["spikes/ca3/cell"].values) == set(range(9))
        assert tree["variables/ca3.v/value"].shape == (1000, 2)
        weights = tree["variables/recurrent.w/value"]
        assert weights.time.values == pytest.approx([0, 0.1, 0.2])
        assert weights[0].sum() == 0 < weights[2].sum()


def test_run_and_sweep_write_their_files(cli, tmp_path):
    cli("run context-recall --set items=2 --set mossy.weight=1.5nS")
    (folder,) = (tmp_path / "runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["metrics"].keys() >= {"accuracy", "assembly_correlation", "recruitment"}
    assert summary["parameters"]["items"] == 2
    assert summary["model"]["document"]["projections"]["mossy"]["parameters"]["weight"] == "1.5nS"
    cli(
        "sweep context-recall --set items=1 --vary lesion=none,mossy --vary context.strength=0,1 "
        "--seeds 2 --jobs 1 --out s"
    )
    table = pd.read_csv(tmp_path / "s/table.csv")
    assert list(table)[:4] == ["lesion", "context.strength", "seed", "memory_accuracy"]
    assert len(table) == 8
    assert {p.name for p in (tmp_path / "s").iterdir()} == {
        "data.nc",
        "figure.png",
        "summary.json",
        "table.csv",
        "points.jsonl",
        ".lock",
    }


def test_other_work_is_never_overwritten(cli, tmp_path):
    for _ in range(2):
        cli("simulate context --duration 10ms --out a")
    before = (tmp_path / "a/summary.json").read_bytes()
    assert "holds other work" in cli("simulate context --duration 20ms --out a", status=2)
    assert (tmp_path / "a/summary.json").read_bytes() == before
    (tmp_path / "figure.png").write_text("mine")
    assert "holds other work" in cli("simulate context --out .", status=2)
    assert "cannot write" in cli("simulate context --out figure.png", status=2)
    assert (tmp_path / "figure.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate contxt", "Did you mean 'context'"),
        ("simulate missing.toml", "no model file"),
        ("simulate context --duration 2", "needs a unit"),
        ("simulate context --set dt", "KEY=VALUE"),
        ("simulate context --set dt=1ms --set dt=2ms", "twice"),
        ("simulate context --set dg.tau_fast=0.01ms", "became NaN"),
        ("simulate context --threads 0", "threads = 0"),
        ("run recall", "context-recall"),
        ("dcn mnist", "fashion-mnist"),
        ("dcn fashion-mnist --features pixels --data .", "has no train-images"),
    ],
)
def test_mistakes_end_with_status_2_and_leave_nothing(cli, tmp_path, line, message):
    assert message in cli(line, status=2)
    assert not list(tmp_path.rglob("*.*"))


def test_an_interrupted_save_leaves_no_files(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    result = hs.simulate("context", "10 ms")
    monkeypatch.setattr(hs.Result, "plot", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "simulate context --duration 9000s",
        "simulate context --duration 900s --engine brian2",
        "sweep context-recall --seeds 500",
    ],
)
def test_ctrl_c_leaves_no_result_and_no_process(tmp_path, line):
    hs.simulate("context", "1 ms")  # so that the signal finds it simulating, not compiling
    process = subprocess.Popen(
        [sys.executable, "-m", "hipposim", *line.split(), "--out", tmp_path / "out"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (tmp_path / "out").exists():
        assert process.poll() is None
        time.sleep(0.1)
    time.sleep(4)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {
        "unfinished-run",
        "points.jsonl",
        ".lock",
    }
    assert all(
        p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(children, timeout=3)[1]
    )


@pytest.mark.long
def test_the_demo_needs_no_compiler(tmp_path):
    environment = os.environ | {"PATH": "", "CC": "missing", "CXX": "missing"}
    subprocess.run(
        [sys.executable, "-m", "hipposim", "demo", "--seed", "2027", "--out", tmp_path],
        env=environment,
        check=True,
    )
    metrics = json.loads((tmp_path / "summary.json").read_text())["metrics"]
    assert metrics["accuracy.circuit[context.strength=0, context.accuracy=1]"] < 0.35
    assert metrics["accuracy.circuit[context.strength=1, context.accuracy=1]"] > 0.85
    assert max(value for name, value in metrics.items() if name.startswith("control_")) < 0.35
    assert (tmp_path / "figure.png").stat().st_size > 50_000
    assert len(hs.load_result(tmp_path).plot().axes) == 11
