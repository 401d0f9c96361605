"""What the benchmarks of the spiking engines share: fresh processes, their times and memory."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

CORES = os.cpu_count() or 1


class Timing(NamedTuple):
    simulate_s: float
    peak_mb: float
    rates: dict[str, float]
    build_s: float = 0

    def __str__(self) -> str:
        rates = " ".join(f"{rate:.3g}" for rate in self.rates.values())
        return f"{self.simulate_s:7.3f} s {self.peak_mb:6,.0f} MB   Hz: {rates}"


def simulate(model: object, seconds: float, *options: str, repeats: int = 1) -> Timing:
    """The best of some runs of ``hipposim simulate``, which saves its result as usual."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            command = ["simulate", str(model), f"--duration={seconds}s", f"--out={out}", *options]
            process = subprocess.Popen(
                [sys.executable, "-m", "hipposim", *command, "--seed=1"],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"failed: hipposim {' '.join(command)}")
            summary = json.loads((Path(out) / "summary.json").read_text())
        spent, peak_mb = summary["timing"], usage.ru_maxrss / 1024
        runs.append(Timing(spent["simulate_s"], peak_mb, summary["metrics"], spent["build_s"]))
    best = min(runs, key=lambda run: run.simulate_s)
    return best._replace(peak_mb=runs[-1].peak_mb)  # the first may have compiled


def peer(python: str, script: Path, *options: str) -> Timing:
    """A script whose last line is JSON with ``simulate_s``."""
    output = subprocess.run([python, script, *options], check=True, stdout=subprocess.PIPE)
    return parse_timing(output.stdout)


def parse_timing(output: str | bytes) -> Timing:
    found = json.loads(output.splitlines()[-1])
    return Timing(found["simulate_s"], found.get("peak_mb", 0), found.get("rates_hz", {}))


@contextmanager
def build_peers(commands: dict[str, list]) -> Iterator[dict[str, subprocess.Popen]]:
    """Start all `commands` concurrently, and yield when each has printed "ready" or exited.

    After "ready", a peer must block on stdin: a newline starts its simulation, and EOF cancels it.
    """
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = {
            name: stack.enter_context(subprocess.Popen(command, **pipes))
            for name, command in commands.items()
        }
        for process in processes.values():
            for line in process.stdout:
                if line == "ready\n":
                    break
        yield processes


def time_peers(processes: dict[str, subprocess.Popen]) -> Iterator[tuple[str, Timing]]:
    """Run the processes of `build_peers` sequentially. Failures go to stderr, and are skipped."""
    for name, process in processes.items():
        output, _ = process.communicate("\n")
        if process.returncode:
            print(f"{name} failed with exit code {process.returncode}", file=sys.stderr)
        else:
            yield name, parse_timing(output)


def report(title: str, ours: dict[str, Timing], peers: dict[str, Timing]) -> None:
    fastest = min((each.simulate_s for each in peers.values()), default=float("nan"))
    print(title)
    for name, timing in (ours | peers).items():
        print(f"  {name:<44}{fastest / timing.simulate_s:5.1f}x {timing}", flush=True)
