"""The models in circuits/ in plain Brian2, in the way that suits it: one group, and subgroups.

python standard_circuits_peer.py NAME SECONDS PRECISION THREADS
"""

import json
import sys
import tempfile
import tomllib
from pathlib import Path

import brian2 as b2
import numpy as np
from brian2 import ms, mV

name, seconds, precision, threads = sys.argv[1:]
model = tomllib.loads((Path(__file__).parent / "circuits" / f"{name}.toml").read_text())
cell, sizes = model["cell_types"]["cell"], [p["size"] for p in model["populations"].values()]
b2.prefs.core.default_float_dtype = getattr(np, precision)
b2.prefs.devices.cpp_standalone.openmp_threads = int(threads)
folder = tempfile.TemporaryDirectory()
b2.set_device("cpp_standalone", directory=folder.name)
b2.seed(1)

own = "".join(f"{value} : 1 (constant)\n" for value in ("a", "b", "c", "d", "noise"))
group = b2.NeuronGroup(
    sum(sizes),
    cell["equations"] + own * (name == "izhikevich"),
    threshold=cell["threshold"],
    reset=cell.get("reset"),
    refractory={"coba": 5 * ms, "cobahh": 3 * ms}.get(name, False),
    method=cell.get("method", "euler"),
    namespace={"tau": 20 * ms, "drive": 20 * mV, "e_leak": -60 * mV}
    | {"e_exc": 0 * mV, "e_inh": -80 * mV},
)
parts = group[: sizes[0]], group[sizes[0] :]
for part, population in zip(parts, model["populations"].values(), strict=True):
    spread = {"r": np.random.default_rng(1).random(len(part))}
    for key, value in population.get("parameters", {}).items():
        if key != "r":
            setattr(part, key, eval(str(value), spread))
for key, value in cell["initial"].items():
    setattr(group, key, str(value).replace(" mV", "*mV").replace(" nS", "*nS"))

pathways = []
for part, kind in zip(parts, model["synapse_types"].values(), strict=True):
    # A delay of one step is the shortest in hipposim; none is the quickest in Brian2.
    delay = 1 * ms if name == "izhikevich" else None
    pathways.append(b2.Synapses(part, group, kind.get("equations"), kind["on_pre"], delay=delay))
    pathways[-1].connect(p=1 if name == "izhikevich" else 0.02)
    for key, value in kind.get("initial", {}).items():
        setattr(pathways[-1], key, value)

monitor = b2.SpikeMonitor(group)
b2.Network(group, *pathways, monitor).run(float(seconds) * b2.second)
rate = int(monitor.num_spikes) / len(group) / float(seconds)
print(json.dumps({"simulate_s": b2.get_device()._last_run_time, "rates_hz": {"all": rate}}))
