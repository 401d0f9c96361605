"""Against a real scheduler and worker processes, which cannot see the client's files."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client
from toys import SMALL_MODEL, Draw

import hipposim as hs


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    shared = [
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        "--scheduler-file=address.json",
    ]
    lines = [["scheduler", "--port=0"], *[["worker", "--no-nanny", "--nthreads=2"]] * 2]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *line, *shared], cwd=home, env=environment)
        for line in lines
    ]
    try:
        with Client(scheduler_file=str(home / "address.json"), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_and_one_job_give_one_table_from_a_users_files(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, interval in (("slow", 20), ("fast", 4)):
        rows = [f"{cell},{t}" for cell in range(30) for t in range(0, 100, interval)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["cell,time (ms)", *rows]))
    options = {"model": SMALL_MODEL, "set": {"duration": "100 ms"}, "seeds": 2}
    vary = {"drive.spikes": ["slow.csv", "fast.csv"]}
    hs.sweep("rates", vary, jobs=1, out="local", **options)
    result = hs.sweep("rates", vary, scheduler=cluster[0].scheduler.address, out="dask", **options)
    assert (tmp_path / "dask/table.csv").read_bytes() == (tmp_path / "local/table.csv").read_bytes()
    assert result.table["rate_hz.first"].nunique() > 1


def test_failures_come_back_with_their_reason(cluster):
    with pytest.warns(UserWarning, match="1 of 3 runs failed"):
        result = hs.sweep(Draw(), {"x": [0, -1, 1]}, scheduler=cluster[0])
    assert "ZeroDivisionError" in result.failures.error.item()
    assert cluster[0].status == "running"


def test_a_worker_killed_in_the_middle_of_a_batch_changes_nothing(cluster, tmp_path):
    log, seen = tmp_path / "points.jsonl", []

    def kill():
        for _ in range(3000):
            with contextlib.suppress(FileNotFoundError):
                if (lines := log.read_bytes().count(b"\n")) > 4:
                    seen.append(lines)
                    return cluster[1][0].send_signal(signal.SIGKILL)
            time.sleep(0.01)
        return None

    (killer := threading.Thread(target=kill)).start()
    vary = {"x": [0, 1, 2], "y": "0:11"}
    result = hs.sweep(Draw(), vary, set={"pause_s": 0.05}, scheduler=cluster[0], out=tmp_path)
    killer.join()
    assert seen[0] < 13  # runs were saved before their batch had ended
    assert result.table.equals(hs.sweep(Draw(), vary, jobs=1).table)
    assert len([json.loads(line) for line in log.open()]) == 37


def test_a_bad_address_is_named():
    with pytest.raises(hs.HipposimError, match="cannot reach a Dask scheduler at 'no://where'"):
        hs.sweep(Draw(), scheduler="no://where")
