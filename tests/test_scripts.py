import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
# The benchmarks run these.
HELPERS = {"timing.py", "benchmark_genn.py", "pytorch_peer.py", "standard_circuits_peer.py"}
OUTPUTS = {
    "simulate.py": r"[12]\d\.\d% of biased pyramids fired, and [0-3]\.\d% of others",
    "hebbian_experiments.py": r"backprop +1\.00",
    "detonator_map.py": r"1\.00 +0\.\d+ +0\.[89]",
    "sweep_context.py": r"1\.0 +none +(1\.0|0\.[89])",
    "compare_with_ann.py": r"each route \d+ times",
    "rat_recall.py --scale 0.02 --seeds 2": r"assembly_correlation +-?\d",
    "figures.py separation --to .": r"separation\.dg +0\.\d",
    "benchmarks/capacity.py": r"\d s",
    "benchmarks/dcn.py fashion-mnist --trials 1 --epochs 1": r"\d s",
    "benchmarks/engines.py": r"rat, 1 s",
    "benchmarks/features.py --only export": r"export pdf +\| \d",
    "benchmarks/rate_engine.py --seeds 2": r"largest error",
    "benchmarks/scaling.py": r"\d MB",
    "benchmarks/standard_circuits.py": r"izhikevich",
    "benchmarks/sweeps.py": r"9 strengths by 5 seeds: \d",
}


@pytest.mark.parametrize(
    "line",
    [pytest.param(line, marks=[pytest.mark.slow] * (line != "simulate.py")) for line in OUTPUTS],
)
def test_scripts_run(line, tmp_path):
    script, *options = line.split()
    if "dcn" in script and not find_spec("torch"):
        pytest.skip("it needs PyTorch")
    command = [sys.executable, SCRIPTS / script, *options]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.search(OUTPUTS[line], output.stdout)


def test_no_script_is_left_out():
    tested = {Path(line.split()[0]).name for line in OUTPUTS}
    assert {file.name for file in SCRIPTS.rglob("*.py")} == tested | HELPERS
