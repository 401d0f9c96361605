"""A checked, frozen circuit: what every engine runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hipposim.circuit import expressions
from hipposim.circuit.equations import EVENT_DRIVEN, SUBEXPRESSION, SUMMED, Equation
from hipposim.circuit.expressions import Statement
from hipposim.circuit.given_activity import RatePattern, SpikeTrains
from hipposim.circuit.given_values import Synapses
from hipposim.circuit.parameters import Parameters, evaluate, random_draws
from hipposim.circuit.units import DIMENSIONLESS, Dimension, Numbers
from hipposim.errors import HipposimError, at, unknown

SIZE, WEIGHT = "synapse_size", "weight"


@dataclass(frozen=True, kw_only=True)
class Part:
    """What populations and projections share: equations, parameters and initial values."""

    name: str
    description: str
    parameters: Parameters
    equations: tuple[Equation, ...] = ()
    initial: Mapping[str, str] = field(default_factory=dict)
    method: str = "euler"
    start_parameters: frozenset[str] = frozenset()  # which nothing reads during a run
    network_seed: int | None = None
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def built_by(self, seed: int) -> int:
        """The seed of wiring and random parameters: the run's, unless the model fixes one."""
        return seed if self.network_seed is None else self.network_seed

    @property
    def variables(self) -> dict[str, Dimension]:
        """The state variables, with their dimensions."""
        return {line.name: line.dimension for line in self.equations if line.kind != SUBEXPRESSION}

    def _initial_state(
        self, values: Mapping[str, Numbers], seed: int, count: int, names: Iterable[str]
    ) -> dict[str, np.ndarray]:
        draws, state = random_draws(seed, self.name, count), {n: np.zeros(count) for n in names}
        with at(f"{self.name}: initial"):
            for name, text in self.initial.items():
                if name in state:
                    state[name] += evaluate(text, {**values, **state}, draws(name))
        return state


@dataclass(frozen=True, kw_only=True)
class Population(Part):
    """Cells of one type. An input population fires Poisson spikes at its ``rate``."""

    size: int
    is_input: bool = False
    given: SpikeTrains | RatePattern | None = field(default=None, repr=False, compare=False)
    threshold: str | None = None
    reset: tuple[Statement, ...] = ()
    refractory: str | None = None

    @property
    def recordable(self) -> list[str]:
        return list(self.variables)

    @property
    def fires(self) -> bool:
        return self.is_input or self.threshold is not None

    def values(self, seed: int) -> dict[str, Numbers]:
        """Parameter values in SI units: a number, or an array if cells differ."""
        with at(self.name):
            draws = random_draws(self.built_by(seed), self.name, self.size)
            return self.parameters.values({"i": np.arange(self.size, dtype=float)}, draws)

    def initial_state(self, seed: int) -> dict[str, np.ndarray]:
        return self._initial_state(self.values(seed), seed, self.size, self.variables)


@dataclass(frozen=True, kw_only=True)
class Projection(Part):
    """Synapses from one population to another.

    Its equations and statements already include the switches ``gain`` and ``learning``, and name
    every variable of a cell with ``_pre`` or ``_post``.
    """

    source: Population
    target: Population
    fan_in: float
    rule: str
    delay_steps: int
    on_pre: tuple[Statement, ...] = ()
    on_post: tuple[Statement, ...] = ()
    learns: tuple[str, ...] = ()
    structural_parameters: frozenset[str] = frozenset()  # of wiring, delay and exact decay
    only_adds: bool = True  # to its target, so that any gain makes sense
    listed: Synapses | None = None  # the wiring, under the rule 'listed'
    listed_initial: Mapping[str, Synapses] = field(default_factory=dict)

    @property
    def recordable(self) -> list[str]:
        """The variables that are up to date between spikes, such as weights."""
        lazy = [line.name for line in self.equations if EVENT_DRIVEN in line.flags]
        return [name for name in self.variables if name not in lazy]

    @property
    def uniform(self) -> list[str]:
        """The variables that start with the same value at every synapse."""
        varying = {"i", "j", *expressions.RANDOM}
        starts = {name: self.initial.get(name, "0") for name in self.variables}
        starts |= dict.fromkeys([*self.listed_initial, *[SIZE] * self._has_sizes], "i")
        return [
            name for name, text in starts.items() if varying.isdisjoint(expressions.names(text))
        ]

    @property
    def _has_sizes(self) -> bool:
        return bool(self.listed and self.listed.sizes)

    @property
    def effects(self) -> list[str]:
        """The target's variables that an arriving spike changes."""
        changed = dict.fromkeys(line.target for line in self.on_pre)
        return [name.removesuffix("_post") for name in changed if name.endswith("_post")]

    @property
    def sums(self) -> dict[str, str]:
        """By variable of the target, the expression that is summed over its synapses."""
        summed = (line for line in self.equations if SUMMED in line.flags)
        return {line.name.removesuffix("_post"): line.expression for line in summed}

    @property
    def is_recurrent(self) -> bool:
        return self.source.name == self.target.name

    @property
    def expected_synapses(self) -> int:
        lost_to_autapses = self.fan_in if self.is_recurrent and not self.listed else 0
        return round(self.fan_in * self.target.size - lost_to_autapses)

    def values(self, seed: int) -> dict[str, Numbers]:
        return self.parameters.values()

    def initial_state(
        self, seed: int, sources: np.ndarray, targets: np.ndarray, names: Iterable[str]
    ) -> dict[str, np.ndarray]:
        values = {**self.values(seed), "i": sources.astype(float), "j": targets.astype(float)}
        state = self._initial_state(values, self.built_by(seed), len(sources), names)
        if self.listed and self.listed.sizes and SIZE in state:
            sizes = self.listed.sizes
            state[SIZE] *= sizes.numbers / (
                1 if sizes.dimension is DIMENSIONLESS else values[WEIGHT]
            )
        for name in state.keys() & self.listed_initial.keys():
            own = self.listed_initial[name]
            if not (np.array_equal(own.sources, sources) and np.array_equal(own.targets, targets)):
                raise HipposimError(
                    f"{self.name}.initial.{name}: '{own.origin.name}' lists other synapses than "
                    "the projection has. Keep its sizes, fan_in and network_seed, or give the "
                    "file as its edges"
                )
            state[name] = own.columns[name].numbers.copy()
        return state


@dataclass(frozen=True, kw_only=True, repr=False)
class Circuit:
    """A model, as returned by `load_model`.

    Attributes
    ----------
    dt : float
        The time step in seconds.
    rate_dt : float or None
        The rate engine's step, if the model sets one.
    rate_damping : float
        The time constant with which the rate engine smooths recurrent feedback.
    document : dict
        The model file with its parents merged in and all overrides applied.
    """

    name: str
    description: str
    dt: float
    rate_dt: float | None
    rate_damping: float
    precision: str
    populations: Mapping[str, Population]
    projections: Mapping[str, Projection]
    document: Mapping[str, Any]

    @property
    def parts(self) -> dict[str, Population | Projection]:
        return {**self.populations, **self.projections}

    @property
    def size(self) -> int:
        """The number of cells."""
        return sum(population.size for population in self.populations.values())

    def part(self, name: str) -> Population | Projection:
        if name not in self.parts:
            raise unknown("population or projection", name, self.parts)
        return self.parts[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to other processes as the document, which is plain data."""
        from hipposim.circuit.loading import from_document

        return from_document, (self.name, self.document)

    def _repr_html_(self) -> str:
        from hipposim.circuit.description import as_html

        return as_html(self)

    def __repr__(self) -> str:
        synapses = sum(projection.expected_synapses for projection in self.projections.values())
        return f"<Circuit {self.name}: {self.size:,} cells, {synapses:,} synapses>"
