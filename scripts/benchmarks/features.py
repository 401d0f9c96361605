"""Time every feature on a small and a large input, from the command line and from Python.

    python scripts/benchmarks/features.py [--only WORD] [--images DIR]

A command is a whole process. A call is made in this process, whose imports are done. Kernels are
cached for both. DIR holds Fashion-MNIST, without which the features on images are left out.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import hipposim as hs
from hipposim import dcn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", default="")
parser.add_argument("--images")
arguments = parser.parse_args()
scratch = tempfile.TemporaryDirectory()
folders = (Path(scratch.name) / str(number) for number in count())


def spike_file(spikes: int) -> Path:
    path, rng = next(folders).with_suffix(".csv"), np.random.default_rng(1)
    slots = rng.choice(1000 * 50_000, spikes, replace=False)
    pd.DataFrame({"cell": slots % 1000, "time (ms)": slots // 1000}).to_csv(path, index=False)
    return path


def stored(duration: str) -> Path:
    hs.simulate("hippocampus", duration, record="ca3.v[0:3]", seed=9, out=(out := next(folders)))
    return out


def experiment(name: str, small: dict, large: dict) -> tuple:
    return f"run {name}", hs.run, lambda size: ([name], {"set": (small, large)[size]})


FEW, MANY = {"items": 2, "contexts": 3}, {"items": 11, "contexts": 5}
IMAGES = {"data": arguments.images, "features": "pixels"}
# A name, a function, and its arguments for the sizes 0 and 1.
FEATURES = [
    ("describe", hs.load_model, lambda size: ([("detonator", "rat")[size]], {})),
    ("simulate", hs.simulate, lambda size: (["hippocampus"], {"duration": ("70ms", "23s")[size]})),
    (
        "simulate in rates",
        hs.simulate,
        lambda size: (["context"], {"duration": ("70ms", "90s")[size], "engine": "rate"}),
    ),
    (
        "simulate from a file",
        hs.simulate,
        lambda size: (["context"], {"set": {"ec.spikes": spike_file((300, 2_000_000)[size])}}),
    ),
    experiment("sequence-recall", {"items": 1, "contexts": 2}, {"items": 3, "contexts": 5}),
    experiment("sequence-capacity", {"memories": 2}, {"memories": 7}),
    experiment("context-recall", FEW, MANY),
    experiment("separation", {"items": 2}, {"items": 13}),
    experiment("completion", {"memories": 2, "measure.curve": False}, {"memories": 5}),
    experiment("interference", {"test": "load", "memories": 4}, {"test": "lists", "pairs": 3}),
    experiment("timescales", FEW, {"items": 7}),
    experiment("remapping", {"visit_s": 2, "switches": 2}, {"visit_s": 17}),
    experiment("detonation", {"pairs": 7}, {"pairs": 3000}),
    experiment("pairing", {}, {"start": 0.6}),
    experiment("memory-bank", {}, {"ec.size": 60, "patterns.count": 30}),
    experiment("hebbian-recall", {}, {"ec.size": 300, "ca3.size": 50, "patterns.count": 70}),
    experiment("spiking-recall", {}, {"input.size": 30, "output.size": 6, "patterns.count": 9}),
    experiment("capacity", {"cells": 300, "contexts": 3}, {"cells": 7000, "contexts": 13}),
    (
        "sweep",
        hs.sweep,
        lambda size: (
            ["context-recall"],
            {"vary": {"cue.fraction": "0.4,0.7"}, "seeds": (2, 9)[size]},
        ),
    ),
    (
        "compare",
        hs.compare,
        lambda size: ([], {"seeds": 2, "set": ({"items": 1, "contexts": 2}, {"items": 3})[size]}),
    ),
    ("validate", hs.validate, lambda size: ([], {"only": ("T6", "T6,T7,T8")[size], "seeds": 2})),
    ("demo", hs.demo, lambda size: None if size else ([], {})),
    ("rerun", hs.rerun, lambda size: ([stored(("70ms", "11s")[size])], {})),
    *(
        (
            f"export {to}",
            hs.export,
            lambda size, to=to: ([stored(("70ms", "11s")[size])], {"to": to}),
        )
        for to in ("csv", "nwb", "pdf")
    ),
    (
        "dcn",
        dcn.classify,
        lambda size: (
            arguments.images and (["fashion-mnist"], IMAGES | {"trials": 1, "epochs": (1, 3)[size]})
        ),
    ),
]


def command(name: str, given: list, options: dict) -> None:
    words = [name.split()[0], *map(str, given)]
    for option, value in options.items():
        pairs = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else [value]
        words += [f"--{option}={each}" for each in pairs]
    subprocess.run(
        [sys.executable, "-m", "hipposim", *words], check=True, stdout=subprocess.DEVNULL
    )


def seconds(action, *given, **options) -> float:
    started = time.perf_counter()
    action(*given, **options)
    return time.perf_counter() - started


def saving(name: str, options: dict) -> dict:
    return options if name == "describe" else options | {"out": next(folders)}


print(f"| Seconds{'':<17} | Small: command | Call | Large: command | Call |\n{'|---' * 5}|")
for name, function, arguments_for in (each for each in FEATURES if arguments.only in each[0]):
    times = []
    for size, (given, options) in enumerate(filter(None, map(arguments_for, (0, 1)))):
        if not size:
            function(*given, **saving(name, options))  # to import, and to compile
        times.append(seconds(command, name, given, saving(name, options)))
        times.append(seconds(function, *given, **saving(name, options)))
    if times:
        cells = [f"{each:.1f}" for each in times] + [""] * (4 - len(times))
        print(f"| {name:<24} | {' | '.join(cells)} |", flush=True)
