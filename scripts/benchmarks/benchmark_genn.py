"""The model `benchmark`, written for GeNN 5 as a peer. It needs PyGeNN, and prints a JSON line.

    python scripts/benchmarks/benchmark_genn.py [--scale N] [--density N] [--seconds N]

All spikes are recorded and fetched, as in hipposim. Building and compiling are not timed.
"""

import argparse
import json
import tempfile
import time

import numpy as np

CELLS = {"ec": 10_000, "dg": 50_000, "dg_basket": 500, "ca3": 15_000, "ca3_basket": 500}
# In ms, mV, nS, pF and pA. Source, target, conductance, fan-in, weight, delay.
PROJECTIONS = [
    ("ec", "dg", "exc", 500, 0.15, 2),
    ("ec", "ca3", "distal", 500, 0.15, 2),
    ("ec", "dg_basket", "exc", 500, 0.2, 1),
    ("dg", "dg_basket", "exc", 2000, 0.2, 1),
    ("dg_basket", "dg", "inh", 50, 0.18, 1),
    ("dg", "ca3", "mossy", 50, 4, 2),
    ("dg", "ca3_basket", "exc", 1000, 0.5, 1),
    ("ca3", "ca3", "exc", 1000, 0.1, 2),
    ("ca3", "ca3_basket", "exc", 1000, 0.3, 1),
    ("ca3_basket", "ca3", "inh", 100, 0.25, 1),
]
DECAY_MS = {"exc": 5, "inh": 8, "mossy": 8, "distal": 10}
STEPS_PER_MS = 10
POINT = "if (rest == 0) v += dt * ({g}*({e} - v) - g_exc*v + g_inh*(-75.0 - v)) * (1.0/{c});"
PYRAMID = """
const scalar axial = 15.0*(v_d - v);
if (rest == 0) v += dt * (10.0*(-68.0 - v) + 20.0*exp(0.5*(v + 52.0)) - (g_exc + g_mossy)*v
                          + g_inh*(-75.0 - v) + axial - w) * (1.0/180.0);
v_d += dt * (5.0*(-68.0 - v_d) - g_distal*v_d - axial + (id % 5 == 0 ? 60.0 : 0.0)) * (1.0/90.0);
w -= dt * w * 0.01;
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scale", type=float, default=1)
parser.add_argument("--density", type=float, default=1)
parser.add_argument("--seconds", type=float, default=1)
parser.add_argument("--backend", default="cuda")
parser.add_argument("--threads-per-spike", type=int, default=0, help="0: one for each target")
parser.add_argument("--repeats", type=int, default=1, help="report the fastest of this many runs")
parser.add_argument("--wait", action="store_true", help='after building, print "ready", read stdin')
arguments = parser.parse_args()

import pygenn  # noqa: E402  (so that --help needs none)

model = pygenn.GeNNModel("float", "benchmark", backend=arguments.backend, optimize_code=True)
model.dt, model.seed, model.default_narrow_sparse_ind_enabled = 1 / STEPS_PER_MS, 1, True
size = {name: round(count * arguments.scale) for name, count in CELLS.items()}


def cells(name: str, update: str, threshold: str, reset: str, initial: dict) -> object:
    inputs = sorted({"inh", *(each[2] for each in PROJECTIONS if each[1] == name)})
    kind = pygenn.create_neuron_model(
        name,
        vars=[*((variable, "scalar") for variable in initial), ("rest", "int")],
        additional_input_vars=[(f"g_{each}", "scalar", 0.0) for each in inputs],
        sim_code=f"if (rest > 0) rest--;\n{update}",
        threshold_condition_code=f"rest == 0 && {threshold}",
        reset_code=f"rest = {2 * STEPS_PER_MS}; {reset}",
    )
    return model.add_neuron_population(name, size[name], kind, {}, initial | {"rest": 0})


def point_cells(name: str, c: float, g: float, e: float) -> object:
    return cells(name, POINT.format(c=c, g=g, e=e), "v > -50.0", "v = -65.0;", {"v": e})


rates = np.where(np.arange(size["ec"]) % 10 == 0, 32, 2)
poisson = pygenn.create_neuron_model(
    "ec",
    vars=[("chance", "scalar", pygenn.VarAccess.READ_ONLY)],
    threshold_condition_code="gennrand_uniform() < chance",
)
groups = {
    "ec": model.add_neuron_population("ec", size["ec"], poisson, {}, {"chance": rates * 1e-4}),
    "dg": point_cells("dg", 60.0, 3.0, -75.0),
    "dg_basket": point_cells("dg_basket", 100.0, 12.0, -65.0),
    "ca3": cells(
        "ca3", PYRAMID, "v > -40.0", "v = -60.0; w += 40.0;", {"v": -68, "v_d": -68, "w": 0}
    ),
    "ca3_basket": point_cells("ca3_basket", 100.0, 12.0, -65.0),
}
conductance = pygenn.create_postsynaptic_model(
    "conductance", params=["kept"], sim_code="injectCurrent(inSyn); inSyn *= kept;"
)
for source, target, kind, fan_in, weight, delay in PROJECTIONS:
    density = 1 if kind == "mossy" else arguments.density
    synapses = model.add_synapse_population(
        f"{source}_to_{target}",
        "SPARSE",
        groups[source],
        groups[target],
        pygenn.init_weight_update("StaticPulseConstantWeight", {"g": weight / density}),
        pygenn.init_postsynaptic(conductance, {"kept": 1 - model.dt / DECAY_MS[kind]}),
        pygenn.init_sparse_connectivity(
            "FixedProbability", {"prob": min(1, fan_in * density / size[source])}
        ),
    )
    synapses.post_target_var, synapses.axonal_delay_steps = f"g_{kind}", delay * STEPS_PER_MS
    if arguments.threads_per_spike:
        synapses.parallelism_hint = pygenn.ParallelismHint.PRESYNAPTIC
        synapses.num_threads_per_spike = arguments.threads_per_spike
for group in groups.values():
    group.spike_recording_enabled = True

steps = round(arguments.seconds * 1000 * STEPS_PER_MS)
durations_s = []
with tempfile.TemporaryDirectory() as build_directory:
    model.build(build_directory)
    if arguments.wait:
        input("ready\n")
    for _ in range(arguments.repeats):
        model.load(num_recording_timesteps=steps)
        groups["dg"].vars["v"].pull_from_device()  # waits for the wiring
        started = time.perf_counter()
        for _ in range(steps):
            model.step_time()
        model.pull_recording_buffers_from_device()
        durations_s.append(time.perf_counter() - started)
        if len(durations_s) == 1:  # decoding the spikes is slow, and all runs have the same seed
            rates_hz = {
                name: len(group.spike_recording_data[0][0]) / size[name] / arguments.seconds
                for name, group in groups.items()
            }
        model.unload()
print(json.dumps({"simulate_s": min(durations_s), "rates_hz": rates_hz}))
