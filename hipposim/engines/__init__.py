"""Engines run a circuit. All give the same wiring and input for the same seed."""

from collections.abc import Mapping
from importlib import import_module

from hipposim.circuit import Model, load_model
from hipposim.engines.base import Simulator
from hipposim.engines.checkpoints import Checkpoint
from hipposim.errors import unknown

__all__ = ["ENGINES", "Checkpoint", "Simulator", "build", "check_engine"]

ENGINES = {
    "compiled": ("hipposim.engines.compiled.simulator", "CompiledSimulator"),
    "cuda": ("hipposim.engines.cuda.simulator", "CudaSimulator"),
    "rate": ("hipposim.engines.rate.simulator", "RateSimulator"),
    "brian2": ("hipposim.engines.reference", "Brian2Simulator"),
    "brian2-standalone": ("hipposim.engines.reference", "StandaloneSimulator"),
}


def check_engine(engine: str) -> str:
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    return engine


def build(
    model: Model,
    *,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    engine: str = "compiled",
    threads: int | None = None,
) -> Simulator:
    """Wire a circuit, ready to run phase by phase.

    Parameters
    ----------
    model
        A shipped model's name, a file's path, or the result of `load_model`.
    threads
        At most this many; by default, one for each core.
    """
    module, name = ENGINES[check_engine(engine)]
    simulator: Simulator = getattr(import_module(module), name)(
        load_model(model, set), seed, threads
    )
    return simulator
