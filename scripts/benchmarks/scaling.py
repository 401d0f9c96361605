"""How time and memory grow with cells, events and duration, and what a busy core costs.

python scripts/benchmarks/scaling.py
"""

import subprocess
import sys

from timing import simulate

import hipposim as hs

simulate("benchmark", 0.01)  # compile
for scale, density in ((1, 1), (3, 1), (10, 1), (1, 0.3), (1, 3)):
    size = {"scale": scale, "density": density}
    timing = simulate("benchmark", 1, *(f"--set={k}={v}" for k, v in size.items()), repeats=2)
    projections = hs.load_model("benchmark", size).projections.values()
    events = sum(
        p.expected_synapses * timing.rates[f"rate_hz.{p.source.name}"] for p in projections
    )
    print(f"benchmark, 1 s, {size}, {events:.2g} events".ljust(62), timing)
for scale in (0.1, 0.3, 1):
    print(
        f"rat, 1 s, scale {scale}".ljust(62), simulate("rat", 1, f"--set=scale={scale}", repeats=2)
    )
for seconds in (10, 30, 100):
    print(f"benchmark, {seconds} s".ljust(62), simulate("benchmark", seconds), flush=True)

busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
try:
    for label, options in (("one thread", ["--threads=1"]), ("default", [])):
        times = [simulate("benchmark", 2, *options).simulate_s for _ in range(5)]
        print(f"benchmark, 2 s, one core busy, {label}: {min(times):.2f} to {max(times):.2f} s")
finally:
    busy.kill()
