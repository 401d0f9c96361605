"""What an experiment must provide."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import xarray as xr
from matplotlib.figure import Figure

from hipposim import machine, seeds
from hipposim.circuit import Circuit
from hipposim.figures import activity, curves
from hipposim.results.recording import Recording
from hipposim.results.result import Result
from hipposim.settings import Settings


@dataclass(frozen=True)
class Outcome:
    metrics: dict[str, float]
    data: xr.Dataset = field(default_factory=xr.Dataset)
    recording: Recording | None = None
    report: Sequence[str] = ()  # lines for the user to read


class Bench:
    """What an experiment without a circuit gets: a seed and a number of threads."""

    def __init__(self, seed: int, threads: int | None) -> None:
        self.seed, self.threads = seeds.check_seed(seed), machine.workers(threads, "threads")
        self.on_progress: Callable[[float], None] | None = None
        self._started = time.perf_counter()

    @property
    def timing(self) -> dict[str, float]:
        return {"build_s": 0.0, "simulate_s": time.perf_counter() - self._started}

    def checkpoint(self) -> Any:
        """There is no state to keep."""

    def restore(self, checkpoint: Any) -> None:
        """There is no state to go back to."""


class Experiment(ABC):
    """Subclass this, and pass an instance to `run` or `sweep`.

    Attributes
    ----------
    model : str or None
        The model to use when none is given. With None there is no circuit, and `prepare` and
        `measure` get a `Bench` in place of a `Simulator`.
    settings : type
        A subclass of `Settings`, with the experiment's keys and their defaults.
    measuring_keys : tuple of str
        Keys that `prepare` does not read. Points of a sweep that differ only in these share one
        preparation.
    """

    name: ClassVar[str]
    model: ClassVar[str | None] = "context"
    settings: ClassVar[type[Settings]] = Settings
    measuring_keys: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def fetch(self, settings: Any, threads: int, progress: bool) -> str | None:
        """Get the data that the runs will need, before any worker starts.

        It may return their fingerprint, so that runs on other data are never mixed in.
        """
        return None

    def check(self, circuit: Circuit, settings: Any) -> None:  # noqa: B027
        """Raise `HipposimError` if the circuit does not suit this experiment."""

    def adapt(self, circuit: Circuit, settings: Any) -> Circuit:
        """The circuit to run, if it is only a part of the model. Measuring keys have no say."""
        return circuit

    def biological_seconds(self, settings: Any) -> float | None:
        """The length of one whole run, if known, for the progress bar."""
        return None

    def get_preparation_key(self, settings: Any) -> Hashable:
        """Return what `prepare` reads from `measuring_keys`, such as whether learning is off.

        Points of a sweep share a preparation only if their preparation keys are equal.
        """
        return None

    def prepare(self, simulator: Any, settings: Any, /) -> Any:
        """Run what comes before the measurement, such as learning. `measure` gets the result."""
        return None

    @abstractmethod
    def measure(
        self, simulator: Any, settings: Any, prepared: Any, record: Sequence[str], /
    ) -> Outcome:
        """Go on from the state that `prepare` left. Hand `record` on to `Simulator.run`."""

    def plot(self, result: Result) -> Figure:
        return activity.overview(result)

    def plot_sweep(self, result: Result) -> Figure:
        return curves.sweep_figure(result)
