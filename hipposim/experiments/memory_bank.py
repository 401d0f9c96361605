"""Ponce-Morado et al.'s first model: a binary network that learns a code over repeated trials."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim import seeds
from hipposim.associative import MemoryBank
from hipposim.associative.memory_bank import Trial
from hipposim.experiments.base import Bench, Experiment, Outcome
from hipposim.experiments.pattern_task import MAX_LISTED, InputSettings, shown
from hipposim.figures import associative
from hipposim.results.result import Result

PAPER_PATTERN = "110"


class BankSettings(InputSettings):
    granule_cells: int | None = Field(
        None, alias="dg.size", ge=1, description="Default: 8 for every 3 EC cells"
    )
    rate: float = Field(
        0.2, alias="learning.rate", ge=0, le=1, description="A weight's change in one trial"
    )
    max_trials: int = Field(
        100, alias="trials.limit", ge=1, le=10_000, description="When to give up on a pattern"
    )


class MemoryBankExperiment(Experiment):
    """Repeat each binary pattern until CA3 banks it, then ask which patterns are familiar."""

    name = "memory-bank"
    model = None
    settings = BankSettings

    def measure(
        self, bench: Bench, settings: BankSettings, prepared: None, record: Sequence[str]
    ) -> Outcome:
        patterns, rng = settings.inputs(PAPER_PATTERN, bench.seed), seeds.stream(bench.seed, "bank")
        network = MemoryBank(
            patterns.shape[1],
            rng,
            granule_cells=settings.granule_cells,
            learning_rate=settings.rate,
        )
        histories = [_repeat(network, pattern, settings.max_trials) for pattern in patterns]
        tests = [network.present(pattern, learn=False) for pattern in patterns]
        is_familiar = np.array([test.is_familiar for test in tests])
        stored = {pattern.tobytes() for pattern in patterns}
        changed = patterns.copy()
        changed[np.arange(len(changed)), rng.integers(changed.shape[1], size=len(changed))] ^= True
        lures = [
            network.present(row, learn=False).is_familiar
            for row in changed
            if row.tobytes() not in stored
        ]
        metrics = {
            "trials": np.mean([len(history) for history in histories]),
            "converged": is_familiar.all(),
            "familiar": is_familiar.mean(),
            "false_familiar": np.mean(lures) if lures else np.nan,
            "ca1_accuracy": np.mean(
                [(test.ca1 == row).all() for test, row in zip(tests, patterns, strict=True)]
            ),
        }
        report = [
            f"Trial {number + 1}: {shown(patterns[0])} is novel; CA3 gives {shown(trial.ca3)}"
            for number, trial in enumerate(histories[0][:MAX_LISTED] if len(patterns) == 1 else ())
        ]
        for pattern, history, test in list(zip(patterns, histories, tests, strict=True))[
            :MAX_LISTED
        ]:
            if test.is_familiar:
                report.append(
                    f"{shown(pattern)} is familiar after {len(history)} trial(s); "
                    f"CA1 gives {shown(test.ca1)}"
                )
        if len(patterns) > MAX_LISTED:
            report.append(f"All {len(patterns)} patterns and their trials are in data.nc.")
        if not is_familiar.all():
            report.append(
                f"Training did not converge: {np.sum(~is_familiar)} of {len(patterns)} patterns "
                f"were still novel after {settings.max_trials} trials."
            )
        first = [*histories[0], tests[0]]
        data = xr.Dataset(
            {
                "input": (("pattern", "cell"), patterns.astype(np.int8)),
                "trials": ("pattern", [len(history) for history in histories]),
                "familiar": ("pattern", is_familiar.astype(np.int8)),
                "ca3": (("trial", "cell"), np.array([trial.ca3 for trial in first], np.int8)),
                "ca1": (("trial", "cell"), np.array([trial.ca1 for trial in first], np.int8)),
                "ec_dg": (("cell", "granule_cell"), network.ec_dg.astype(np.float32)),
            }
        )
        return Outcome({name: float(value) for name, value in metrics.items()}, data, report=report)

    def plot(self, result: Result) -> Figure:
        return associative.memory_bank(result)


def _repeat(network: MemoryBank, pattern: np.ndarray, limit: int) -> list[Trial]:
    """The trials in which the pattern was novel."""
    trials: list[Trial] = []
    while len(trials) < limit and not (trial := network.present(pattern)).is_familiar:
        trials.append(trial)
    return trials
