"""What the report is made of, and how a verdict is reached."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from hipposim.analysis import mean_and_margin
from hipposim.experiments import run
from hipposim.figures.style import grid
from hipposim.results.folders import SUMMARY
from hipposim.results.result import Result
from hipposim.stored import load_result
from hipposim.sweeps.running import sweep

HOLDS, DIFFERS, UNCLEAR, SKIPPED = "Holds", "Differs", "Unclear", "Skipped"


class Finding(NamedTuple):
    claim: str
    measured: str
    verdict: str


@dataclass
class Section:
    """`method` says what was done, for a reader who has not seen the manual."""

    title: str
    method: str
    findings: list[Finding]
    figure: Figure | None = None
    commands: list[str] = field(default_factory=list)


def estimate(samples: ArrayLike, digits: int = 2) -> str:
    mean, margin = mean_and_margin(samples)
    if np.isnan(mean):
        return "never"
    count, size = np.isfinite(np.asarray(samples, float)).sum(), np.size(samples)
    text = f"{mean:.{digits}f}" + (f" ± {margin:.{digits}f}" if margin > 0 else "")
    return text + f" (in {count} of {size} seeds)" * bool(count < size)


def exceeds(greater: Any, lesser: Any) -> str:
    """By the 95% interval of the difference, paired by seed."""
    mean, margin = mean_and_margin(np.asarray(greater) - np.asarray(lesser))
    return HOLDS if mean > margin else DIFFERS if mean <= -margin else UNCLEAR


def holds_if(is_true: object) -> str:
    return HOLDS if is_true else DIFFERS


def together(*verdicts: str) -> str:
    return next((each for each in (DIFFERS, UNCLEAR) if each in verdicts), HOLDS)


def best(verdicts: list[str]) -> str:
    return next((each for each in (HOLDS, UNCLEAR) if each in verdicts), DIFFERS)


def figure_of(result: Result, across: str, labels: dict[str, str]) -> Figure:
    """A sweep's curves, with a panel for each family of metrics in `labels`."""
    figure, axes = grid(list(labels), 2, (4.8, 3.8))
    for (family, label), panel in zip(labels.items(), axes.values(), strict=True):
        shown = result.data[[name for name in result.data if str(name).split(".")[0] == family]]
        replace(result, data=shown).plot(panel, panel=len(result.request["vary"]) - 1)
        panel.set(xlabel=across, ylabel=label)
    figure.suptitle(f"Means and 95% intervals over {result.data.sizes['seed']} seeds", size=11)
    return figure


@dataclass
class Lab:
    """Runs the report's work into `folder`, where a later call finds it, and notes each command."""

    folder: Path
    seed: int
    seeds: int
    jobs: int | None
    progress: bool
    commands: list[str] = field(default_factory=list)

    def sweep(
        self,
        name: str,
        experiment: str,
        vary: dict[str, str],
        fixed: dict[str, Any],
        seeds: int = 0,
        model: str | None = None,
    ) -> Result:
        seeds = seeds or self.seeds
        experiment_on = f"{experiment} --model {model}" if model else experiment
        self.note(
            f"sweep {experiment_on}{_options('vary', vary)}{_options('set', fixed)} --seeds {seeds}"
        )
        return sweep(
            experiment,
            vary,
            set=fixed,
            model=model,
            seeds=seeds,
            seed=self.seed,
            jobs=self.jobs,
            out=self.folder / f"{name}-{seeds}-seeds",
            progress=self.progress,
        )

    def example(self, experiment: str, fixed: dict[str, Any]) -> Figure:
        """The experiment's own figure, from one run."""
        self.note(f"run {experiment}{_options('set', fixed)}")
        if ((out := self.folder / f"{experiment}-figure") / SUMMARY).exists():
            return load_result(out).plot()
        return run(experiment, set=fixed, seed=self.seed, out=out, progress=self.progress).plot()

    def note(self, command: str) -> None:
        self.commands.append(f"hipposim {command} --seed {self.seed}")


def _options(name: str, values: dict[str, Any]) -> str:
    return "".join(f" --{name} {key}={value}" for key, value in values.items())
