"""The GPU engine against the CPU's. On a GPU: pytest -m cuda. Without one, add the simulator:

NUMBA_ENABLE_CUDASIM=1 pytest -m cuda
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import MODELS
from numpy.testing import assert_allclose, assert_array_equal
from test_engines_agree import SYNAPSE_PROBES, assert_same

import hipposim as hs
from hipposim.engines.compiled import pathways

pytestmark = pytest.mark.cuda

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
on_a_real_gpu = pytest.mark.skipif(IS_SIMULATED, reason="too large for the simulator")


def _shared_array(self, shape, dtype):
    """The simulator's own looks and then stores, so two threads can get different arrays."""
    caller = sys._getframe(1)
    fresh = np.full(shape, 99, getattr(dtype, "name", dtype))  # a GPU's is not zeroed either
    return self._allocations.setdefault((caller.f_code, caller.f_lineno), fresh)


@pytest.fixture
def _small_blocks(monkeypatch):
    """Several tiles and batches, though the circuits are tiny."""
    from hipposim.engines.cuda import kernels

    monkeypatch.setattr(kernels, "THREADS", 4)
    monkeypatch.setattr(kernels, "_SHIFT", 1)
    monkeypatch.setattr(kernels, "_MAIL_WORDS", 8)
    if IS_SIMULATED:
        from numba.cuda.simulator.kernelapi import FakeCUDAShared

        monkeypatch.setattr(FakeCUDAShared, "array", _shared_array)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # the simulator polls its threads, and races show sooner
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize("most_listed", [0, 10**6], ids=["computed", "listed"])
def test_every_kind_of_synapse_gives_the_same_spikes_and_weights(monkeypatch, most_listed):
    monkeypatch.setattr(pathways, "MAX_LISTED_SYNAPSES", most_listed)
    protocol = [
        hs.Phase("7 ms"),
        hs.Phase("1.3 ms", {"stdp.learning": 0, "static.gain": 2, "drive.rate": "900 Hz"}),
    ]
    options = {
        "record": [*SYNAPSE_PROBES, "backward.count", "second.v[0,9]", "first.g", "odd.v"],
        "snapshot_every": "4 ms",
        "inject": "second[3:6]=200pA,1ms,3ms",
    }
    gpu, cpu = (hs.build(MODELS / "gpu.toml", seed=3, engine=e) for e in ("cuda", "compiled"))
    ours, reference = gpu.run(protocol, **options), cpu.run(protocol, **options)
    assert_same(ours, reference, rtol=1e-7 if IS_SIMULATED else 1e-4)  # noise is in float32
    assert (ours["stdp.w"][-1] != ours["stdp.w"][0]).mean() > 0.5

    gpu.restore(cpu.checkpoint())
    later = [each.run("2 ms", record="stdp.w") for each in (gpu, cpu)]
    for name, spikes in later[1].events.items():
        assert_array_equal(later[0].events[name], spikes)


@pytest.mark.usefixtures("_small_blocks")
def test_a_run_repeats_exactly_in_single_precision():
    circuit = hs.load_model(MODELS / "gpu.toml", {"precision": "float32"})
    first, second, cpu = (
        hs.build(circuit, engine=engine).run("2.5 ms", record="second.v")["second.v"].values
        for engine in ("cuda", "cuda", "compiled")
    )
    assert_array_equal(first, second)
    assert np.ptp(cpu) > 0.01
    assert abs(first - cpu).max() < 1e-6


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflow_names_its_variable(model):
    circuit = model(
        '[populations.a]\nsize = 6\nequations = "dv/dt = v*v/ms : 1"\ninitial.v = "i*1e99"'
    )
    with pytest.raises(hs.SimulationError, match=r"a\.v became NaN or infinite"):
        hs.build(circuit, engine="cuda").run("1 ms")


def test_too_many_projections_onto_one_population_are_refused(model):
    cells = '[populations.a]\nsize = 2\nequations = "v : 1"\nthreshold = "v > 1"\n'
    each = 'source = "a"\ntarget = "a"\nfan_in = 1\ndelay = "1 ms"\non_pre = "v_post += 1"\n'
    circuit = model(cells + "".join(f"[projections.p{k}]\n{each}" for k in range(41)))
    with pytest.raises(hs.HipposimError, match="'a' gets 41 projections"):
        hs.build(circuit, engine="cuda").run("1 ms")


@on_a_real_gpu
def test_a_large_circuit_gives_the_cpus_spikes():
    circuit = hs.load_model("benchmark", {"precision": "float64", "scale": 1.5})
    gpu, cpu = (hs.build(circuit, seed=3, engine=e).run("203.7 ms") for e in ("cuda", "compiled"))
    for name, spikes in cpu.events.items():
        assert spikes.total > 1000
        assert_array_equal(gpu.events[name].between(0, 2037), spikes.between(0, 2037))


@on_a_real_gpu
def test_a_small_rat_learns_the_cpus_weights():
    quiet = {f"{region}_basket.noise": "0 mV" for region in ("dg", "ca3", "ca1")}
    values = {"scale": 0.02, "recurrent.encoding": 1, "precision": "float64", **quiet}
    gpu, cpu = (
        hs.build("rat", set=values, seed=3, engine=engine).run("500 ms", record="recurrent.w")
        for engine in ("cuda", "compiled")
    )
    assert gpu.rates() == cpu.rates()
    assert (cpu["recurrent.w"][-1] > 0).sum() > 1000
    assert_allclose(gpu["recurrent.w"], cpu["recurrent.w"], rtol=1e-7, atol=1e-12)


@on_a_real_gpu
def test_a_large_noisy_circuit_repeats_exactly():
    first, second = (
        hs.build("rat", set={"scale": 0.2}, engine="cuda").run("300 ms").events for _ in range(2)
    )
    for name, spikes in first.items():
        assert spikes.total > 100
        assert_array_equal(spikes, second[name])


@on_a_real_gpu
def test_context_steers_recall():
    right, cut = (
        hs.run("context-recall", engine="cuda", seed=3, set={"context.strength": s}).metrics
        for s in (1, 0)
    )
    assert right["accuracy"] > 0.9
    assert cut["accuracy"] < 0.5


COMPILE = """
import sys, types
import numba.cuda.dispatcher
from numba import cuda
import hipposim as hs
from hipposim.engines.compiled.program import Program
from hipposim.engines.cuda import kernels, memory, window_end, writer
from hipposim.engines.generation.cache import compiled_kernel

hopper = types.SimpleNamespace(compute_capability=(9, 0))
numba.cuda.dispatcher.get_current_device = lambda: hopper

def check(kernel, dtypes):
    signature = (*(getattr(numba, dtype)[::1] for dtype in dtypes), *[numba.int64] * 2)
    ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))
    assert ".entry" in ptx and "bar.sync" in ptx

circuit = hs.load_model(sys.argv[1], {"precision": sys.argv[2]})
program = Program(circuit, 0, None, kernels.BlockKernel)
cells = [each for each in circuit.populations.values() if not each.is_input]
writers = [program.tile_kernel(each, frozenset()).writer for each in cells]
writers += map(kernels.terminal_kernel, program.terminals)
check(compiled_kernel(writer.kernel_source(writers, kernels.inbox_words())), memory.DTYPES)
check(window_end.gather, ("int32", "int64"))
"""


@pytest.mark.parametrize(
    ("name", "precision"),
    [("rat", "float32"), (MODELS / "gpu.toml", "float32"), (MODELS / "gpu.toml", "float64")],
)
def test_nvidias_compiler_accepts_the_kernels(name, precision):
    """The simulator runs them as Python, so it finds no error of types."""
    subprocess.run(
        [sys.executable, "-c", COMPILE, name, precision],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"},
        check=True,
    )
