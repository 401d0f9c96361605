"""Redraw the manual's figures, each by its command.

    python scripts/figures.py [NAME ...] [--to DIR] [--fashion-mnist DIR] [--cifar100 DIR]

All of them take over an hour. Those on images download their data, unless given its folder.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATASETS = ("fashion-mnist", "cifar100")
COMMANDS = {
    "demo": "hipposim demo",
    "strength": "hipposim sweep context-recall "
    "--vary context.strength=0,0.25,0.5,0.75,1,1.5,2,4 --vary control=none,no_learning "
    "--seeds 8 --seed 2027",
    "sequence-recall": "hipposim run sequence-recall --seed 2027",
    "sequence-compare": "hipposim compare --seeds 8 --seed 2027",
    "sequence-capacity": "hipposim sweep sequence-capacity --seeds 4 --seed 2027",
    "compare": "hipposim compare --experiment context-recall --seeds 20 --seed 2027",
    "separation": "hipposim run separation --seed 2027",
    "completion": "hipposim run completion --seed 2027",
    "interference": "hipposim run interference --seed 2027",
    "timescales": "hipposim run timescales --seed 2027",
    "remapping": "hipposim run remapping --set path=sargolini --seed 2027",
    "capacity": "hipposim run capacity --set cells=10000 --set pool.fraction=0.2 "
    "--set cue.noise=0.1 --seed 2027",
    "fashion-mnist": "hipposim dcn fashion-mnist --seed 2027",
    "cifar100": "hipposim dcn cifar100 --seed 2027",
    "images": "hipposim compare --dataset fashion-mnist --seeds 4 --seed 2027",
    "hebbian": "scripts/hebbian_experiments.py",
    "detonators": "scripts/detonator_map.py",
    "rate-engine": "scripts/benchmarks/rate_engine.py",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--to", type=Path, default=ROOT / "docs" / "figures")
    for dataset in DATASETS:
        parser.add_argument(f"--{dataset}", dest=dataset, type=Path)
    arguments = parser.parse_args()
    for name in arguments.names or COMMANDS:
        if name not in COMMANDS:
            raise SystemExit(f"there is no figure '{name}'; choose from {', '.join(COMMANDS)}")
        program, *options = COMMANDS[name].split()
        folders = (vars(arguments)[dataset] for dataset in DATASETS if dataset in options)
        options += [f"--data={folder.resolve()}" for folder in folders if folder]
        start = ["-m", program] if program == "hipposim" else [ROOT / program]
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, *start, *options], cwd=folder, check=True)
            (picture,) = Path(folder).rglob("*.png")
            shutil.copy(picture, arguments.to / f"{name}.png")
