"""Routes through a forked maze, as EC input, and the phases that store and cue them.

A route is a stem followed by an arm. Positions are given in seconds of running.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from hipposim import analysis, seeds
from hipposim.circuit import Circuit, units
from hipposim.engines import Simulator
from hipposim.experiments.context_input import Carrier, ContextSettings
from hipposim.experiments.memory_task import get_output_gain_overrides, lasting
from hipposim.experiments.requirements import require_cells, storing
from hipposim.experiments.storage import ASSEMBLY_SPIKES
from hipposim.protocol import Phase
from hipposim.results.recording import Recording

# Durations in seconds; all tuned.
STEM_S, ARM_S, LAP_REST_S = 0.6, 1.2, 0.3
ROUTE_S = STEM_S + ARM_S
LAP_S = ROUTE_S + LAP_REST_S
FIELD_WIDTH_S = 0.8  # of an EC cell's raised-cosine field, at its base
FORK_OVERLAP_S = 0.2  # fields that begin this close to the fork are replaced by the arm's
INPUT_STEP_S = 0.05
CUE_POSITION_S = 0.175
LEAD_S, WINDOW_S, TRIAL_REST_S = 0.2, 0.55, 0.2
SETTLING_S = 0.7  # after encoding, for adaptation and depression to decay
MAX_ROUTES = 256


class RouteSettings(ContextSettings):
    """The keys that all experiments on routes share."""

    contexts: int = Field(4, ge=1, le=MAX_ROUTES, description="Contexts")
    cue_duration_ms: float = Field(
        100, alias="cue.duration_ms", ge=1, le=100, description="The duration of the cue"
    )
    encoding_gain: float = Field(
        0.1,
        alias="encoding.recurrent_gain",
        ge=0,
        description="Recurrent and Schaffer gain during encoding",
    )
    item_fraction: float = Field(
        0.1,
        alias="item.fraction",
        gt=0,
        le=0.25,
        description="The fraction of EC cells with a field at any one position",
    )
    item_rate_hz: float = Field(
        50, alias="item.rate_hz", ge=0, description="The mean rate that a field adds to its cell"
    )

    @property
    def cue_end_s(self) -> float:
        """The end of the cue, from the start of a trial."""
        return LEAD_S + self.cue_duration_ms / 1e3

    @property
    def trial_s(self) -> float:
        return self.cue_end_s + WINDOW_S + TRIAL_REST_S


class Fields(NamedTuple):
    """Each cell's mean position during encoding, in seconds; NaN where it has no field."""

    stems: np.ndarray  # stems by cells
    arms: np.ndarray  # routes by cells


class SequenceTask:
    """Builds the input for a set of routes.

    Parameters
    ----------
    route_stems : ndarray
        The stem index of each route. Routes that share a stem get identical input along it.
    """

    def __init__(
        self, settings: RouteSettings, circuit: Circuit, seed: int, route_stems: np.ndarray
    ) -> None:
        self.settings, self.route_stems, self._seed = settings, route_stems, seed
        self.carrier = Carrier(settings, circuit)
        require_cells(circuit, "ec", "item.fraction", settings.item_fraction)
        require_cells(circuit, self.carrier.population, "pool.fraction", settings.pool_fraction)
        self._ec_size = circuit.populations["ec"].size
        spacing_s = FIELD_WIDTH_S / (settings.item_fraction * self._ec_size)
        self._field_onsets = np.arange(-FIELD_WIDTH_S, ROUTE_S, spacing_s)
        rng, size = self.create_rng("pools"), self.carrier.size
        pool_size = round(settings.pool_fraction * size)
        self.pools = np.array([rng.permutation(size) < pool_size for _ in range(settings.contexts)])

    def create_rng(self, *names: object) -> np.random.Generator:
        return seeds.stream(self._seed, "sequence task", *names)

    def compute_ec_rates(self, route: int, positions_s: np.ndarray) -> np.ndarray:
        """Return the rate in Hz that a route adds to each EC cell, as positions by cells."""
        onsets = self._field_onsets
        stem_count, shared_count = np.searchsorted(onsets, [STEM_S, STEM_S - FORK_OVERLAP_S])
        cells = self.create_rng("stem", self.route_stems[route]).permutation(self._ec_size)
        arm_cells = self.create_rng("arm", route).permutation(cells[stem_count:])
        cells_after_fork = np.concatenate([cells[:shared_count], arm_cells])[: len(onsets)]
        rates = np.zeros((len(positions_s), self._ec_size))
        for row, position_s in zip(rates, positions_s, strict=True):
            field_cells = cells[:stem_count] if position_s < STEM_S else cells_after_fork
            phases = np.clip((position_s - onsets[: len(field_cells)]) / FIELD_WIDTH_S, 0, 1)
            row[field_cells] = self.settings.item_rate_hz * (1 - np.cos(2 * np.pi * phases))
        return rates

    def run_laps(
        self,
        simulator: Simulator,
        routes: np.ndarray,
        context_strengths: np.ndarray,
        overrides: Mapping[str, object],
    ) -> Recording:
        """Run one lap of each of `routes`, with a row of `context_strengths` for each."""
        gains = get_output_gain_overrides(simulator, self.settings.encoding_gain)
        common = gains | storing(simulator) | dict(overrides)
        positions_s = INPUT_STEP_S * (np.arange(round(ROUTE_S / INPUT_STEP_S)) + 0.5)
        phases = []
        for route, strengths in zip(routes, context_strengths, strict=True):
            context = common | self.carrier.values(simulator, strengths)
            for rates_hz in self.compute_ec_rates(route, positions_s):
                phases.append(lasting(INPUT_STEP_S, context | _add_ec_rates(simulator, rates_hz)))
            phases.append(lasting(LAP_REST_S, common))
        return simulator.run([*phases, lasting(SETTLING_S, common)])

    def make_trial_phases(
        self,
        simulator: Simulator,
        route: int | None,
        context_strengths: np.ndarray,
        overrides: Mapping[str, object],
    ) -> list[Phase]:
        """Return the phases of one recall trial. If `route` is None, there is no cue."""
        context = self.carrier.values(simulator, context_strengths) | dict(overrides)
        cue = {}
        if route is not None:
            (rates_hz,) = self.compute_ec_rates(route, np.array([CUE_POSITION_S]))
            cue = _add_ec_rates(simulator, rates_hz)
        return [
            lasting(LEAD_S, context),
            lasting(self.settings.cue_duration_ms / 1e3, context | cue),
            lasting(WINDOW_S, context),
            lasting(TRIAL_REST_S, overrides),
        ]

    def find_fields(self, recording: Recording, population: str, routes: np.ndarray) -> Fields:
        """Find the cells of each stem and arm, from the recording of `run_laps` over `routes`.

        A cell has a field on an arm if it fires `ASSEMBLY_SPIKES` there in a mean lap. Cells that
        also have one on that arm's stem, or on another arm of that stem, are left out, because
        they do not tell the arms apart.
        """
        spikes, size = recording.spikes(population), recording.sizes[population]
        laps, positions_s = np.divmod(spikes.time.values - recording.start_s, LAP_S)
        is_running = (laps < len(routes)) & (positions_s < ROUTE_S)
        spike_routes = routes[laps[is_running].astype(int)]
        cells, positions_s = spikes.cell.values[is_running], positions_s[is_running]
        stem_count = self.route_stems.max() + 1
        segments = np.where(
            positions_s < STEM_S, self.route_stems[spike_routes], stem_count + spike_routes
        )
        shape = (stem_count + len(self.route_stems), size)
        counts, position_sums = (
            np.bincount(segments * size + cells, weights, np.prod(shape)).reshape(shape)
            for weights in (None, positions_s)
        )
        laps_per_route = len(routes) // len(np.unique(routes))
        has_field = counts >= ASSEMBLY_SPIKES * laps_per_route
        fields_per_stem = has_field[:stem_count].astype(int)
        np.add.at(fields_per_stem, self.route_stems, has_field[stem_count:])
        has_field[stem_count:] &= fields_per_stem[self.route_stems] == 1
        positions = np.where(has_field, position_sums / np.maximum(counts, 1), np.nan)
        return Fields(*np.split(positions.astype(np.float32), [stem_count]))

    def score_trials(
        self, recording: Recording, population: str, arms: np.ndarray, trial_count: int
    ) -> Sequence[analysis.Replay]:
        """Score the first `trial_count` trials of a recording, on the spikes after each cue."""
        spikes, settings = recording.spikes(population), self.settings
        times, cells = spikes.time.values, spikes.cell.values
        starts = recording.start_s + settings.cue_end_s + settings.trial_s * np.arange(trial_count)
        bounds = np.searchsorted(times, starts[:, None] + [0, WINDOW_S])
        return [analysis.score_replay(times[a:b], cells[a:b], arms) for a, b in bounds]


def _add_ec_rates(simulator: Simulator, rates_hz: np.ndarray) -> dict[str, object]:
    return {"ec.rate": units.with_unit(simulator.defaults["ec"]["rate"] + rates_hz, units.HERTZ)}
