"""Cheap experiments, and a small circuit, for the tests of sweeps and stored results."""

import os
import signal
import time
from pathlib import Path

from conftest import MODELS

import hipposim as hs
from hipposim import seeds

SMALL_MODEL = MODELS / "synapses.toml"


class Draw(hs.Experiment):
    """It counts its runs in $TOY_RUNS, and is killed at x = $TOY_FATAL_X."""

    model = None
    measuring_keys = ("y",)

    class settings(hs.Settings):
        x: float = 0
        y: float = 0
        label: str = ""
        pause_s: float = 0

    def measure(self, bench, settings, prepared, record):
        if "TOY_RUNS" in os.environ:
            with Path(os.environ["TOY_RUNS"]).open("a") as file:
                file.write(f"{os.getpid()}\n")
        if str(settings.x) == os.environ.get("TOY_FATAL_X"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(settings.pause_s)
        draw = seeds.stream(bench.seed, settings.x, settings.y).random()
        return hs.Outcome({"draw": draw, "inverse_ms": 1 / (settings.x + 1)})
