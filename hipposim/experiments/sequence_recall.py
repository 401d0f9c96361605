"""A cue starts a learned sequence, and context decides which branch it takes."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import CONTEXT_CELLS, draw_given_contexts
from hipposim.experiments.memory_task import lasting
from hipposim.experiments.requirements import (
    cut,
    frozen,
    require_parts,
    require_pathways,
    require_spikes,
)
from hipposim.experiments.sequence_task import (
    LAP_S,
    LEAD_S,
    MAX_ROUTES,
    SETTLING_S,
    STEM_S,
    WINDOW_S,
    Fields,
    RouteSettings,
    SequenceTask,
)
from hipposim.experiments.storage import require_shuffle, shuffle_weights
from hipposim.figures import sequences
from hipposim.results.result import Result

MAX_TOTAL_LAPS = 1024
BASELINE_S = 1.0
MAX_UNCUED_CONTEXTS = 4


class SequenceSettings(RouteSettings):
    context_accuracy: float = Field(
        1,
        alias="context.accuracy",
        ge=0,
        le=1,
        description="The fraction of trials that get the correct context",
    )
    items: int = Field(
        2, ge=1, le=MAX_ROUTES, description="Stems, each with one arm for each context"
    )
    laps: int = Field(1, ge=1, le=MAX_TOTAL_LAPS, description="Laps of each route")
    lesion: str = Field("none", description="Projections cut at recall, as in mossy+perforant")
    control: Literal["none", "no_learning", "shuffled", "shuffled_context", "uniform", "no_cue"] = (
        Field("none", description="Remove one ingredient of recall")
    )

    @property
    def route_count(self) -> int:
        """Routes are numbered ``stem * contexts + context``."""
        return self.items * self.contexts

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.route_count > MAX_ROUTES:
            raise ValueError(f"items x contexts is {self.route_count}; the maximum is {MAX_ROUTES}")
        if (lap_count := self.route_count * self.laps) > MAX_TOTAL_LAPS:
            raise ValueError(
                f"items x contexts x laps is {lap_count}; the maximum is {MAX_TOTAL_LAPS}"
            )
        if self.contexts == 1 and self.context_accuracy < 1:
            raise ValueError("context.accuracy below 1 needs a wrong context; set contexts >= 2")
        return self


class SequenceRecall(Experiment):
    """Run each route of a forked maze once, then replay it from a brief cue and its context."""

    name = "sequence-recall"
    model = "dual-pathway"
    settings = SequenceSettings
    measuring_keys = (
        "context.strength",
        "context.accuracy",
        "cue.duration_ms",
        "lesion",
        "control",
    )

    def check(self, circuit: Circuit, settings: SequenceSettings) -> None:
        require_parts(self.name, circuit, "recurrent", parent="dual-pathway")
        require_pathways(circuit, settings.lesion)
        create_task(settings, circuit, 0)
        for name in _get_shuffled_projections(circuit, settings.control):
            require_shuffle(circuit, name, f"control={settings.control}")

    def biological_seconds(self, settings: SequenceSettings) -> float:
        trial_count = settings.route_count + min(settings.contexts, MAX_UNCUED_CONTEXTS)
        encoding_s = settings.route_count * settings.laps * LAP_S + SETTLING_S
        return encoding_s + trial_count * settings.trial_s + BASELINE_S

    def get_preparation_key(self, settings: SequenceSettings) -> bool:
        return settings.control == "no_learning"

    def prepare(self, simulator: Simulator, settings: SequenceSettings) -> dict[str, Fields]:
        require_spikes(self.name, simulator)
        task = create_task(settings, simulator.circuit, simulator.seed)
        rng = task.create_rng("encoding order")
        routes = np.concatenate(
            [rng.permutation(settings.route_count) for _ in range(settings.laps)]
        )
        overrides = frozen(simulator) if settings.control == "no_learning" else {}
        pools = task.pools[routes % settings.contexts]
        recording = task.run_laps(simulator, routes, pools, overrides)
        populations = [name for name in ("ca3", "ca1") if name in recording.sizes]
        return {name: task.find_fields(recording, name, routes) for name in populations}

    def measure(
        self,
        simulator: Simulator,
        settings: SequenceSettings,
        prepared: dict[str, Fields],
        record: Sequence[str],
    ) -> Outcome:
        task = create_task(settings, simulator.circuit, simulator.seed)
        for name in _get_shuffled_projections(simulator.circuit, settings.control):
            shuffle_weights(simulator, name)
        routes = np.arange(settings.route_count)
        given_contexts = draw_trial_contexts(settings, task)
        strengths = np.broadcast_to(
            task.carrier.uniform_level if settings.control == "uniform" else task.pools,
            task.pools.shape,
        ) * float(settings.strength)
        uncued_count = min(settings.contexts, MAX_UNCUED_CONTEXTS)
        cues = [None if settings.control == "no_cue" else route for route in routes]
        trials = [
            *zip(cues, given_contexts, strict=True),
            *((None, context) for context in range(uncued_count)),
        ]
        overrides = frozen(simulator) | cut(settings.lesion)
        phases = [
            phase
            for cue, context in trials
            for phase in task.make_trial_phases(simulator, cue, strengths[context], overrides)
        ]
        recording = simulator.run([*phases, lasting(BASELINE_S, overrides)], record=record)

        replays = {
            name: task.score_trials(recording, name, fields.arms, len(routes))
            for name, fields in prepared.items()
        }
        answers, recruitment, correlation = map(np.array, zip(*replays["ca3"], strict=True))
        starts = recording.start_s + settings.trial_s * np.arange(len(trials) + 1)
        context_s = settings.cue_end_s + WINDOW_S
        uncued = recording.counts("ca3", starts[len(routes) : -1, None] + [0, context_s])
        baseline = recording.counts("ca3", starts[-1] + np.array([0, BASELINE_S]))
        given_routes = task.route_stems * settings.contexts + given_contexts
        metrics = {"accuracy": np.mean(answers == routes)}
        if "ca1" in replays:
            metrics["ca1_accuracy"] = np.mean(
                [replay.answer for replay in replays["ca1"]] == routes
            )
        metrics |= {
            "given_context_accuracy": np.mean(answers == given_routes),
            "rank_correlation": correlation.diagonal().mean(),
            "recruitment": recruitment.diagonal().mean(),
            "false_recruitment": (recruitment - np.diag(recruitment.diagonal())).max(1).mean(),
            "context_alone_rate_hz": uncued.mean() / context_s,
            "baseline_rate_hz": baseline.mean() / BASELINE_S,
            "assembly_size": np.isfinite(prepared["ca3"].arms).sum(axis=1).mean(),
        }
        seconds = {"units": "second"}
        data = xr.Dataset(
            {
                "answer": ("trial", answers),
                "given_context": ("trial", given_contexts),
                "trial_start": ("trial", starts[: len(routes)], seconds),
                "recruitment": (("trial", "route"), recruitment),
                "rank_correlation": (("trial", "route"), correlation),
            },
            attrs={"fork_s": STEM_S, "cue_start_s": LEAD_S, "window_s": WINDOW_S},
        )
        for name, fields in prepared.items():
            data[f"{name}_stem_position"] = ("stem", f"{name}_cell"), fields.stems, seconds
            data[f"{name}_arm_position"] = ("route", f"{name}_cell"), fields.arms, seconds
        return Outcome({name: float(value) for name, value in metrics.items()}, data, recording)

    def plot(self, result: Result) -> Figure:
        return sequences.draw_recall(result)


def create_task(settings: SequenceSettings, circuit: Circuit, seed: int) -> SequenceTask:
    route_stems = np.arange(settings.route_count) // settings.contexts
    return SequenceTask(settings, circuit, seed, route_stems)


def draw_trial_contexts(settings: SequenceSettings, task: SequenceTask) -> np.ndarray:
    """Return the context that is given in the trial of each route."""
    contexts = np.arange(settings.route_count) % settings.contexts
    rng = task.create_rng("recall")
    return draw_given_contexts(contexts, settings.contexts, settings.context_accuracy, rng)


def find_ec_projections(circuit: Circuit, sources: Sequence[str]) -> list[str]:
    """Return the names of the plastic projections from `sources` to CA3."""
    return [
        name
        for name, projection in circuit.projections.items()
        if projection.source.name in sources
        and projection.target.name == "ca3"
        and projection.learns
    ]


def _get_shuffled_projections(circuit: Circuit, control: str) -> list[str]:
    if control != "shuffled_context":
        return ["recurrent"] if control == "shuffled" else []
    names = find_ec_projections(circuit, ("ec", CONTEXT_CELLS))
    if not names:
        raise HipposimError(
            f"control=shuffled_context needs a plastic projection from EC to 'ca3', which the "
            f"model '{circuit.name}' lacks"
        )
    return names
