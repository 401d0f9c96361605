"""Hippocampal circuits under entorhinal context."""

from typing import TYPE_CHECKING, Any

from hipposim.errors import HipposimError, SimulationError
from hipposim.importing import imported

if TYPE_CHECKING:
    from hipposim.circuit import Circuit, load_model
    from hipposim.engines import Simulator, build
    from hipposim.engines.brian_network import to_brian2
    from hipposim.experiments import Experiment, Outcome, run
    from hipposim.experiments.background import simulate
    from hipposim.exports import export
    from hipposim.protocol import CurrentStep, Phase
    from hipposim.report.running import reproduce
    from hipposim.results.recording import Recording
    from hipposim.results.result import Result
    from hipposim.settings import Settings
    from hipposim.starter import new
    from hipposim.stored import load_result, rerun
    from hipposim.studies.comparison import compare, demo
    from hipposim.sweeps.running import sweep
    from hipposim.validation import validate

__all__ = [
    "Circuit", "CurrentStep", "Experiment", "HipposimError", "Outcome", "Phase", "Recording",
    "Result", "Settings", "SimulationError", "Simulator", "build", "compare", "demo", "export",
    "load_model", "load_result", "new", "reproduce", "rerun", "run", "simulate", "sweep",
    "to_brian2", "validate",
]  # fmt: skip

# Brian2, Numba and matplotlib take seconds to import, so each name is loaded on first use.
_MODULES = {
    "circuit": ("Circuit", "load_model"),
    "engines": ("Simulator", "build"),
    "engines.brian_network": ("to_brian2",),
    "experiments": ("Experiment", "Outcome", "run"),
    "experiments.background": ("simulate",),
    "protocol": ("CurrentStep", "Phase"),
    "results.recording": ("Recording",),
    "results.result": ("Result",),
    "settings": ("Settings",),
    "studies.comparison": ("compare", "demo"),
    "sweeps.running": ("sweep",),
    "starter": ("new",),
    "report.running": ("reproduce",),
    "stored": ("load_result", "rerun"),
    "exports": ("export",),
    "validation": ("validate",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(imported(module), name)
    raise AttributeError(f"module 'hipposim' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
