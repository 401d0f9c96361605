"""How many patterns an attractor network holds, with a context and without."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from hipposim import machine, seeds
from hipposim.associative import theory
from hipposim.associative.attractors import (
    GatedNetwork,
    Network,
    SparseDesign,
    SparseNetwork,
    UngatedNetwork,
    find_capacity,
)
from hipposim.experiments.base import Bench, Experiment, Outcome
from hipposim.figures import capacity
from hipposim.results.result import Result
from hipposim.settings import Settings

MIN_POOL = 20
MAX_SIMULATED_CELLS = 20_000
CONTROL_CELLS = 2000  # at most, in the dense network's controls; capacity is counted for each cell

_SPARSE_FIELDS = ("active", "connectivity", "rule", "strength", "cue_fraction", "cue_sharers")


class CapacitySettings(Settings):
    network: Literal["dense", "sparse"] = Field(
        "dense", description="Gated cells of 1 and -1, or biased cells of 1 and 0"
    )
    cells: int | None = Field(
        None, ge=20, le=10**7, description="In all. Default: 2,000 in a pool, or 2,000 if sparse"
    )
    contexts: int = Field(50, ge=1, le=1000, description="Each holds the same number of patterns")
    pool_fraction: float | None = Field(
        None,
        alias="pool.fraction",
        gt=0,
        le=1,
        description="A context's share of the cells. Default: the best in theory",
    )
    active: int = Field(40, ge=2, description="Sparse: the active cells in a pattern")
    connectivity: float = Field(0.3, gt=0, le=1, description="Sparse: the chance of a synapse")
    rule: Literal["clipped", "covariance"] = Field(
        "clipped", description="Sparse: the learning rule"
    )
    strength: float = Field(
        0.25,
        alias="context.strength",
        ge=0,
        le=1000,
        description="Sparse: the bias, as a share of a whole pattern's input",
    )
    cue_fraction: float = Field(
        0.5,
        alias="cue.fraction",
        gt=0,
        le=1,
        description="Sparse: the share of a pattern in its cue",
    )
    cue_noise: float = Field(
        0, alias="cue.noise", ge=0, le=1, description="The fraction of the cue that is wrong"
    )
    cue_sharers: int = Field(
        1, alias="cue.shared", ge=1, description="Sparse: the contexts whose patterns one cue fits"
    )
    criterion: float = Field(
        0.9, ge=0.2, lt=1, description="Sparse: the mean overlap that counts as recall"
    )
    control: Literal["none", "no_learning"] = Field("none", description="Leave the weights at 0")

    @property
    def share(self) -> float:
        return self.pool_fraction or theory.best_pool_fraction(self.contexts)

    @property
    def size(self) -> int:
        return self.cells or round(2000 / self.share if self.network == "dense" else 2000)

    @property
    def pool(self) -> int:
        return round(self.share * self.size)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        is_dense, fields = self.network == "dense", type(self).model_fields
        for name in (
            name
            for name in (*_SPARSE_FIELDS, "criterion")
            if is_dense and getattr(self, name) != fields[name].default
        ):
            raise ValueError(f"{fields[name].alias or name} needs network=sparse")
        if self.cue_sharers > self.contexts:
            raise ValueError(
                f"cue.shared is {self.cue_sharers}, but there are {self.contexts} contexts"
            )
        if not is_dense and self.criterion * self.pool < 2 * self.active:
            raise ValueError(
                f"{self.active} active cells of a pool's {self.pool} overlap by half the criterion "
                f"({self.criterion}) or more by chance; lower active, or enlarge the pool"
            )
        if self.pool < MIN_POOL:
            raise ValueError(
                f"cells x pool.fraction is {self.pool}; a pool needs {MIN_POOL} cells or more"
            )
        if (self.pool if is_dense else self.size) > MAX_SIMULATED_CELLS:
            where = "in a pool" if is_dense else "in a sparse network"
            raise ValueError(f"use at most {MAX_SIMULATED_CELLS:,} cells {where}; lower cells")
        if is_dense and self.control == "no_learning":
            criterion = min(condition.criterion for condition in _dense(self).values())
            if 1 - 2 * self.cue_noise >= criterion:
                raise ValueError(
                    f"with control=no_learning the cue never changes, and cue.noise="
                    f"{self.cue_noise:g} meets the criterion at every load; set cue.noise above "
                    f"{(1 - criterion) / 2:.3f}"
                )
        return self


@dataclass(frozen=True)
class Condition:
    """A network to fill. `guess` is in patterns for each cell."""

    build: Callable[[np.random.Generator], Network]
    cells: int
    contexts: int
    guess: float
    growth: float
    criterion: float


def conditions(settings: CapacitySettings) -> dict[str, Condition]:
    return _dense(settings) if settings.network == "dense" else _sparse(settings)


def _dense(settings: CapacitySettings) -> dict[str, Condition]:
    size, contexts, share = settings.size, settings.contexts, settings.pool / settings.size
    gated, plain = theory.gated_limit(contexts, share), theory.gated_limit()
    small = min(size, max(CONTROL_CELLS, round(20 / share)), MAX_SIMULATED_CELLS)
    return {
        "context": Condition(
            partial(GatedNetwork, size, contexts, settings.pool, cue_noise=settings.cue_noise),
            size,
            contexts,
            gated.patterns_per_cell,
            1.05,
            gated.overlap,
        ),
        "equal_sparseness": Condition(
            partial(
                UngatedNetwork, small, max(2, round(share * small)), cue_noise=settings.cue_noise
            ),
            small,
            1,
            0.1 / share**0.5,
            1.1,
            gated.overlap,
        ),
        "ungated": Condition(
            partial(GatedNetwork, small, 1, small, cue_noise=settings.cue_noise),
            small,
            1,
            plain.patterns_per_cell,
            1.05,
            plain.overlap,
        ),
    }


def _sparse(settings: CapacitySettings) -> dict[str, Condition]:
    size, contexts = settings.size, settings.contexts
    own = {name: getattr(settings, name) for name in (*_SPARSE_FIELDS, "cue_noise")}
    design = SparseDesign(cells=size, contexts=contexts, pool=settings.pool, **own)
    designs = {
        "context": design,
        "equal_sparseness": replace(design, pool=size, strength=0, contexts=design.cue_sharers),
        "shuffled": replace(design, shuffles_context=True),
    }
    guess = 0.5 * _sparse_theory(settings)
    return {
        name: Condition(
            partial(SparseNetwork, each), size, each.contexts, guess, 1.15, settings.criterion
        )
        for name, each in designs.items()
    }


def _sparse_theory(settings: CapacitySettings) -> float:
    activity = settings.active / settings.size
    if settings.rule == "clipped":
        return float(theory.clipped_patterns(settings.connectivity, activity) / settings.size)
    return float(theory.treves_rolls_patterns(settings.connectivity, activity))


class Capacity(Experiment):
    """Fill binary attractor networks until recall fails, with context and at equal sparseness."""

    name = "capacity"
    model = None
    settings = CapacitySettings

    def measure(
        self, bench: Bench, settings: CapacitySettings, prepared: None, record: Sequence[str]
    ) -> Outcome:
        is_dense = settings.network == "dense"
        simulated = settings.pool if is_dense else settings.size
        machine.require_memory(20 * simulated**2, "this network", "Use fewer cells.")
        metrics, data = (
            {},
            xr.Dataset(attrs={"pool_fraction": settings.share, "cells": settings.size}),
        )
        report = []
        for name, each in conditions(settings).items():
            per_cell = each.contexts / each.cells
            build = partial(each.build, seeds.stream(bench.seed, "capacity", name))
            curve = find_capacity(
                build,
                each.guess / per_cell,
                each.growth,
                each.criterion,
                bench.threads,
                is_plastic=settings.control == "none",
            )
            metrics["patterns_per_cell" + f".{name}" * (name != "context")] = (
                curve.capacity * per_cell
            )
            if not curve.capacity:
                report.append(
                    f"{name}: recall fails at the least load, {each.contexts} pattern(s), with an "
                    f"overlap of {curve.overlaps[0]:.2f}. Its capacity is given as 0."
                )
            load = {f"load_{name}": curve.loads * per_cell}
            data[f"overlap_{name}"] = xr.DataArray(
                curve.overlaps, load, attrs={"criterion": each.criterion}
            )
        limit = theory.gated_limit(settings.contexts, settings.share).patterns_per_cell
        metrics["patterns_per_cell.theory"] = limit if is_dense else _sparse_theory(settings)
        metrics["patterns"] = metrics["patterns_per_cell"] * settings.size
        if is_dense:
            metrics["bits_per_synapse"] = metrics["patterns_per_cell"] * settings.share
        return Outcome(metrics, data, report=report)

    def plot(self, result: Result) -> Figure:
        return capacity.overview(result)
