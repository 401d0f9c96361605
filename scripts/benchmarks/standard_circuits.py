"""Time three standard circuits against Brian2's C++ mode.

    python scripts/benchmarks/standard_circuits.py [PEER_PYTHON]

The models in circuits/ are written as a user would, so they run in float64 unless told otherwise.
"""

import sys
from pathlib import Path

from timing import CORES, peer, report, simulate

HERE = Path(__file__).parent
SECONDS = {"coba": 10, "cobahh": 2, "izhikevich": 10}
PRECISIONS = ("float64", "float32")

python = sys.argv[1] if len(sys.argv) > 1 else sys.executable
for name, seconds in SECONDS.items():
    model = HERE / "circuits" / f"{name}.toml"
    ours = {p: simulate(model, seconds, f"--set=precision={p}", repeats=3) for p in PRECISIONS}
    peers = {
        f"Brian2, {precision}, {threads} OpenMP threads": peer(
            python, HERE / "standard_circuits_peer.py", name, str(seconds), precision, str(threads)
        )
        for precision in PRECISIONS
        for threads in (0, CORES)
    }
    report(f"{name}, {seconds} s", ours, peers)
