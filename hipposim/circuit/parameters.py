"""Named values that may refer to each other, and may differ from cell to cell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hipposim import seeds
from hipposim.circuit import expressions, units
from hipposim.circuit.equations import check_name
from hipposim.circuit.given_values import Values, cell_values
from hipposim.circuit.units import Dimension, Numbers
from hipposim.errors import at
from hipposim.inputs.attachments import Attachment

INITIAL = "initial_"  # begins the name of a parameter that holds a variable's start


@dataclass(frozen=True)
class Parameters:
    """Expressions in the order in which they can be evaluated.

    `outer` holds the model-wide values, and sizes such as ``N``, that they may use.
    """

    texts: Mapping[str, str] = field(default_factory=dict)
    dimensions: Mapping[str, Dimension] = field(default_factory=dict)
    outer: Mapping[str, float] = field(default_factory=dict)
    per_cell: Mapping[str, Values] = field(default_factory=dict)  # their texts are only units

    def nested(self, written: Mapping[str, object], indices: tuple[str, ...] = ()) -> "Parameters":
        """Check new parameters that may use these ones, each other, and `indices`."""
        texts, per_cell = {}, {}
        for name, value in written.items():
            with at(name):
                check_name(name)
                if isinstance(value, Attachment):
                    with at(f"'{value.name}'"):
                        per_cell[name] = cell_values(
                            value, name.removeprefix(INITIAL), int(self.outer["N"])
                        )
                    value = units.with_unit(1, per_cell[name].dimension)
                texts[name] = units.normalise(value, {*written, *self.dimensions})
        texts = expressions.in_order(texts, self.dimensions.keys())
        dimensions = {**self.dimensions, **dict.fromkeys(indices, units.DIMENSIONLESS)}
        for name in texts:
            with at(name):
                dimensions[name] = units.dimension_of(texts[name], dimensions)
        outer = {name: float(value) for name, value in self.values().items()}
        return Parameters(texts, dimensions, outer, per_cell)

    def with_counts(self, **counts: int) -> "Parameters":
        dimensions = {**self.dimensions, **dict.fromkeys(counts, units.DIMENSIONLESS)}
        return Parameters(self.texts, dimensions, {**self.outer, **counts}, self.per_cell)

    def values(
        self,
        indices: Mapping[str, Numbers] | None = None,
        draws: Callable[[str], Callable[[str], Numbers]] | None = None,
    ) -> dict[str, Numbers]:
        """All values in SI units."""
        values: dict[str, Numbers] = {**self.outer, **(indices or {})}
        for name, text in self.texts.items():
            with at(name):
                values[name] = evaluate(text, values, draws(name) if draws else None)
            if name in self.per_cell:
                values[name] = self.per_cell[name].numbers[np.asarray(values["i"], int)]
        return values

    def check(self, value: object, dimension: Dimension) -> str:
        """The expression for a value that may use these parameters."""
        text = units.normalise(value, self.dimensions)
        units.require_dimension(value, units.dimension_of(text, self.dimensions), dimension)
        return text

    def scalar(self, value: object, dimension: Dimension) -> float:
        return float(evaluate(self.check(value, dimension), self.values()))


def evaluate(
    text: str, values: Mapping[str, Numbers], draw: Callable[[str], Numbers] | None = None
) -> Numbers:
    return units.evaluate(
        text, lambda name: values[name] if name in values else units.BUILT_IN_VALUES[name], draw
    )


def random_draws(seed: int, owner: str, count: int) -> Callable[[str], Callable[[str], Numbers]]:
    """``rand()`` and ``randn()`` for `count` cells or synapses, with a stream for each name."""

    def for_name(name: str) -> Callable[[str], Numbers]:
        rng = seeds.stream(seed, "values", owner, name)
        return lambda kind: rng.random(count) if kind == "rand" else rng.standard_normal(count)

    return for_name
