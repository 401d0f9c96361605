"""Time the compiled engine, or the GPU's, against hand-written Brian2, side by side.

    python scripts/benchmarks/engines.py [--peers DIR] [--peer-python PYTHON] [--gpu] [WORK ...]

Each contender runs the same work at each of its settings. Build and compile times are left out.
DIR may hold benchmark_brian2.py and context_recall_brian2.py: Brian2 versions that print a JSON
line with "simulate_s". With --gpu, they need Brian2CUDA, and GeNN joins in if it is installed.
The GPU peers are built concurrently and timed sequentially.
"""

import argparse
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from timing import CORES, Timing, build_peers, peer, report, simulate, time_peers

import hipposim as hs
from hipposim.experiments.memory_task import MemoryTask, RecallSettings

RECALLS = [{"context.strength": 0}, {}, {"lesion": "recurrent"}, {"context.strength": 2}]
# Runs the script in argv[1] with C++17, which CUDA 13 requires, and the barrier of build_peers.
BRIAN2CUDA_LAUNCHER = """
import runpy, sys
import brian2, brian2cuda
del sys.argv[0]
brian2.prefs.devices.cuda_standalone.cuda_backend.extra_compile_args_nvcc += ["-std=c++17"]
brian2.prefs.codegen.cpp.extra_compile_args_gcc += ["-std=c++17"]
barrier = 'cudaDeviceSynchronize(); puts("ready"); fflush(stdout); if (getchar() == EOF) exit(1);'
brian2.all_devices["cuda_standalone"].insert_code("before_network_run", barrier)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def context_recall(engine: str, threads: int) -> Timing:
    """One encoding and four recalls: 74.4 biological seconds."""
    simulator = hs.build("context", seed=21, engine=engine, threads=threads)
    tasks = [MemoryTask(RecallSettings.checked(v), simulator.circuit, 21) for v in RECALLS]
    phases = tasks[0].encoding_phases(simulator, tasks[0].encoding_trials())
    for task in tasks:
        phases += task.recall_phases(simulator, task.recall_trials())
    rates = simulator.run(phases).rates()
    return Timing(simulator.timing["simulate_s"], 0, rates)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("works", nargs="*", default=["small", "large", "recall", "rat"])
parser.add_argument("--peers", type=Path)
parser.add_argument("--peer-python", default=sys.executable)
parser.add_argument("--gpu", action="store_true")
arguments = parser.parse_args()
OURS = (
    [("cuda", 1), ("compiled", CORES)]
    if arguments.gpu
    else [("compiled", threads) for threads in sorted({1, CORES})]
)
REPEATS = 3 if arguments.gpu else 5


def ours(time: Callable[[str, int], Timing], contenders: list = OURS) -> dict[str, Timing]:
    return {f"{engine}, {n} thread(s)": time(engine, n) for engine, n in contenders}


def command(model: str, seconds: float, *values: str, repeats: int = REPEATS) -> Callable:
    options = [f"--set={value}" for value in values]
    return lambda engine, threads: simulate(
        model, seconds, *options, f"--engine={engine}", f"--threads={threads}", repeats=repeats
    )


def brian2(script: str, work: str, ways: list[str]) -> dict[str, Timing]:
    return {
        f"Brian2 {way}": peer(
            arguments.peer_python, arguments.peers / script, *f"{work} {way}".split()
        )
        for way in ways
        if arguments.peers
    }


def get_gpu_peer_commands(work: str) -> dict[str, list]:
    commands = {}
    if arguments.peers:
        launcher = [arguments.peer_python, "-c", BRIAN2CUDA_LAUNCHER]
        script = arguments.peers / "benchmark_brian2.py"
        options = [*work.split(), "--dtype=float32", "--device=cuda_standalone"]
        commands["Brian2CUDA"] = [*launcher, script, *options]
    if find_spec("pygenn"):
        script = Path(__file__).with_name("benchmark_genn.py")
        options = [*work.split(), f"--repeats={REPEATS}", "--wait"]
        for thread_count in (0, 8, 32, 256):
            setting = f"--threads-per-spike={thread_count}"
            commands[f"GeNN {setting}"] = [sys.executable, script, *options, setting]
    return commands


def benchmark(seconds: int, scale: int, density: int, *dtypes: str) -> None:
    work = f"--seconds={seconds} --scale={scale} --density={density}"
    time_engine = command("benchmark", seconds, f"scale={scale}", f"density={density}")
    if arguments.gpu:
        with build_peers(get_gpu_peer_commands(work)) as processes:
            report(f"benchmark {work}", ours(time_engine), dict(time_peers(processes)))
    else:
        ways = [f"--dtype={dtype} --threads={n}" for dtype in dtypes for n in (0, CORES)]
        report(f"benchmark {work}", ours(time_engine), brian2("benchmark_brian2.py", work, ways))


if "small" in arguments.works:
    benchmark(2, 1, 1, "float32", "float64")
if "large" in arguments.works:
    benchmark(1, 4, 2, "float32")
if "recall" in arguments.works:
    report(
        "context recall",
        ours(lambda *way: min(context_recall(*way) for _ in range(3))),
        {} if arguments.gpu else brian2("context_recall_brian2.py", "", [""]),
    )
if "rat" in arguments.works:
    rat = command("rat", 1, repeats=2)
    report("rat, 1 s", ours(rat, OURS if arguments.gpu else OURS[-1:]), {})
