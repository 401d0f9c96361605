"""Time sweeps: the cost of a point, resuming, memory, two workers, and one against Brian2.

    python scripts/benchmarks/sweeps.py [--peers DIR] [--peer-python PYTHON]

DIR holds context_recall_brian2.py, whose CONDITIONS give a strength and a gain for each recall.
Times are of a whole process, with warm caches, and in brackets without imports and the final save.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import CORES

CHEAP = """
import sys, hipposim as hs
class Cheap(hs.Experiment):
    model = None
    class settings(hs.Settings):
        x: float = 0
    def measure(self, bench, settings, prepared, record):
        return hs.Outcome({"y": settings.x + bench.seed % 7})
points, jobs, out = sys.argv[1:]
hs.sweep(Cheap(), {"x": range(int(points))}, jobs=int(jobs), out=out)
"""
PEER = """
import sys
sys.path.insert(0, sys.argv.pop(1))
import context_recall_brian2 as peer
peer.CONDITIONS = {str(k / 4): (k / 4, 1) for k in range(9)}
peer.main()
"""
RECALL = "-m hipposim sweep context-recall --set measure.recruitment=false"


def timed(*arguments: object, python: str = sys.executable) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    started = time.perf_counter()
    command = [python, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def best(line: str, repeats: int = 3) -> tuple[float, float]:
    """Of the process, and of its sweep."""
    with tempfile.TemporaryDirectory() as out:
        folders = [f"{out}/{k}" for k in range(repeats)]
        return min((timed(*line.split(), f"--out={f}")[0], inside(f)) for f in folders)


def inside(folder: str) -> float:
    return json.loads(Path(folder, "summary.json").read_text())["timing"]["wall_s"]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peers", type=Path)
parser.add_argument("--peer-python", default=sys.executable)
arguments = parser.parse_args()

for points, jobs in ((1000, 1), (10_000, 1), (10_000, 2), (100_000, 1)):
    with tempfile.TemporaryDirectory() as folder:
        (first, peak), (again, _) = (timed("-c", CHEAP, points, jobs, folder) for _ in range(2))
        own = inside(folder)
    print(
        f"{points:7,} cheap points, {jobs} job(s): {first:5.1f} s, {1e3 * first / points:.2f} ms "
        f"each, {peak:.0f} MB; resumed in {again:.1f} s ({own:.1f} s)",
        flush=True,
    )

line = "-m hipposim sweep rates --model context --set duration=10ms --jobs 1"
spent, _ = best(f"{line} --vary mossy.weight=linspace(1nS,2nS,300)", 1)
print(f"300 variants of a circuit: {spent:.1f} s", flush=True)

line = f"{RECALL} --vary context.strength=0,1 --seeds 16 --threads 1"
turns = [[best(f"{line} --jobs {jobs}", 1) for jobs in (1, 2)] for _ in range(3)]
one, two = map(min, zip(*turns, strict=True))
for kind, a, b in zip(("", " (in the sweep)"), one, two, strict=True):
    print(f"16 seeds of recall{kind}: 1 worker {a:.1f} s, 2 workers {b:.1f} s, {a / b:.2f}x")

ours, _ = best(f"{RECALL} --vary context.strength=0:2:0.25 --seeds 5")
print(f"9 strengths by 5 seeds: {ours:.1f} s", flush=True)
if arguments.peers:
    started = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        each = [
            pool.submit(
                timed, "-c", PEER, arguments.peers, f"--seed={seed}", python=arguments.peer_python
            )
            for seed in range(5)
        ]
    spent, in_turn = time.perf_counter() - started, sum(run.result()[0] for run in each)
    print(f"  Brian2, a seed on each core: {spent:.0f} s, {spent / ours:.1f}x")
    print(f"  Brian2, the sum of its seeds: {in_turn:.0f} s, {in_turn / ours:.1f}x")
