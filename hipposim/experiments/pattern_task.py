"""Binary patterns to store, cues to recall them by, and the scoring of what is recalled."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr
from pydantic import BeforeValidator, Field, model_validator

from hipposim import seeds
from hipposim.associative.hebbian import closest_patterns
from hipposim.associative.patterns import MAX_VALUES, as_text, read_patterns
from hipposim.errors import HipposimError
from hipposim.settings import Settings

# Ponce-Morado et al.'s Table 1, and the cues of their Figure 3.2.1.
PAPER_INPUTS, PAPER_OUTPUTS, PAPER_CUES = "1001/0110/0101", "011/100/101", "0001/0010/0000"
MAX_PATTERNS = 10_000
MAX_LISTED = 12  # patterns or cues, in a report

_MAX_NAMED_CELLS = 16


def _as_rows(source: Any) -> str | None:
    """Settings hold the patterns themselves, so that a saved result does not need their file."""
    if source is None:
        return None
    patterns = read_patterns(source)
    if len(patterns) > MAX_PATTERNS:
        raise HipposimError(f"there are {len(patterns):,} rows; use at most {MAX_PATTERNS:,}")
    return "/".join(map(as_text, patterns))


Rows = Annotated[str | None, BeforeValidator(_as_rows)]


def from_rows(rows: str) -> np.ndarray:
    return np.array([np.frombuffer(row.encode(), np.uint8) for row in rows.split("/")]) == ord("1")


def shown(pattern: np.ndarray, row: int | None = None) -> str:
    """A long pattern is cut short, and named by its row."""
    cells = ", ".join(str(int(value)) for value in pattern[:_MAX_NAMED_CELLS])
    if len(pattern) <= _MAX_NAMED_CELLS:
        return f"[{cells}]"
    return f"[{cells}, ...]" if row is None else f"number {row + 1}"


class InputSettings(Settings):
    patterns: Rows = Field(
        None, description="A CSV or .npy file, or rows as in 1001/0110. Default: the paper's"
    )
    input_cells: int | None = Field(
        None, alias="ec.size", ge=1, description="Use random patterns of this length"
    )
    count: int | None = Field(
        None,
        alias="patterns.count",
        ge=1,
        le=MAX_PATTERNS,
        description="Use so many random patterns",
    )
    activity: float | None = Field(
        None,
        alias="patterns.activity",
        gt=0,
        le=1,
        description="Their share of active cells. Default: 0.5",
    )
    overlap: float | None = Field(
        None,
        alias="patterns.overlap",
        ge=0,
        lt=1,
        description="The share of those that all have in common. Default: 0",
    )

    @property
    def is_random(self) -> bool:
        return (self.input_cells, self.count, self.activity, self.overlap) != (None,) * 4

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.patterns and self.is_random:
            raise ValueError(
                "your patterns set their own size, count and activity; leave out those keys"
            )
        for row in np.flatnonzero(~from_rows(self.patterns or "1").any(axis=1)):
            raise ValueError(
                f"patterns: pattern {row + 1} has no active cell, so nothing can learn it"
            )
        return self

    def inputs(self, papers: str, seed: int) -> np.ndarray:
        default = from_rows(self.patterns or papers)
        if not self.is_random:
            return default
        rng = seeds.stream(seed, "patterns")
        count, size = self.count or len(default), self.input_cells or default.shape[1]
        _require_room(count, size)
        active = max(1, round((self.activity or 0.5) * size))
        common, order = round((self.overlap or 0) * active), rng.permutation(size)
        if math.comb(size - common, min(active - common, size - active, 20)) < count:
            raise HipposimError(
                f"there are not {count} different patterns with {active} of {size} cells active "
                f"and {common} in common; use more cells or fewer patterns"
            )

        def draw() -> np.ndarray:
            return (
                np.concatenate([np.arange(common), common + rng.permutation(size - common)])[order]
                < active
            )

        return _different(draw, count)


def _require_room(count: int, size: int) -> None:
    if count * size > MAX_VALUES:
        raise HipposimError(f"{count:,} patterns of {size:,} cells are over {MAX_VALUES:,} values")


def _different(draw: Callable[[], np.ndarray], count: int) -> np.ndarray:
    found: dict[bytes, np.ndarray] = {}
    while len(found) < count:
        pattern = draw()
        found[pattern.tobytes()] = pattern
    return np.array(list(found.values()))


class PatternSettings(InputSettings):
    outputs: Rows = Field(
        None, description="A row for each pattern. Default: the paper's, or random"
    )
    output_cells: int | None = Field(
        None, alias="ca3.size", ge=1, description="Use random outputs of this length"
    )
    cues: Rows = Field(
        None, description="Default: the paper's, or a part of each pattern, and a blank"
    )
    cue_fraction: float | None = Field(
        None,
        alias="cue.fraction",
        gt=0,
        le=1,
        description="That part, of the active cells. Default: 0.5",
    )

    @model_validator(mode="after")
    def _one_output(self) -> Self:
        if self.outputs and self.output_cells:
            raise ValueError("your outputs set their own size; leave out that key")
        if self.cues and self.cue_fraction:
            raise ValueError("give cues or cue.fraction, not both")
        return self


class PatternTask:
    """`outputs` are 1 and -1. `right` is cues by patterns: those that a cue should bring back."""

    def __init__(self, settings: PatternSettings, seed: int) -> None:
        self.inputs = inputs = settings.inputs(PAPER_INPUTS, seed)
        is_papers = not settings.patterns and not settings.is_random
        self._seed, self._settings = seed, settings
        given = settings.outputs or (
            PAPER_OUTPUTS if is_papers and not settings.output_cells else None
        )
        self.outputs = np.where(from_rows(given) if given else self._random_outputs(), 1, -1)
        given = settings.cues or (PAPER_CUES if is_papers and not settings.cue_fraction else None)
        self._has_given_cues = bool(given)
        self.cues = from_rows(given) if given else self._partial_cues()
        if len(self.outputs) != len(inputs):
            raise HipposimError(f"outputs has {len(self.outputs)} rows for {len(inputs)} patterns")
        if self.cues.shape[1] != inputs.shape[1]:
            raise HipposimError(
                f"cues have {self.cues.shape[1]} cells, and patterns {inputs.shape[1]}"
            )
        self.right = closest_patterns(self.cues, inputs)

    def _random_outputs(self) -> np.ndarray:
        """All different, if there are enough cells for that."""
        rng, count = seeds.stream(self._seed, "outputs"), len(self.inputs)
        needed = (count - 1).bit_length()
        size = self._settings.output_cells or max(3, needed)
        _require_room(count, size)
        if size < needed:
            return rng.random((count, size)) < 0.5
        return _different(lambda: rng.random(size) < 0.5, count)

    def _partial_cues(self) -> np.ndarray:
        rng, cues = seeds.stream(self._seed, "cues"), np.zeros_like(self.inputs)
        for cue, cells in zip(cues, map(np.flatnonzero, self.inputs), strict=True):
            cue[
                rng.permutation(cells)[
                    : max(1, round((self._settings.cue_fraction or 0.5) * len(cells)))
                ]
            ] = True
        return np.vstack([cues, np.zeros_like(cues[0])])

    def accuracy(self, outputs: np.ndarray) -> float:
        """The share of whole patterns that give their own output."""
        return float((outputs == self.outputs).all(axis=1).mean())

    def gives_right(self, found: np.ndarray, stored: np.ndarray) -> np.ndarray:
        """By cue: whether `found` is the row of `stored` for one of its closest patterns."""
        rows = zip(found, self.right, strict=True)
        return np.array([(stored[right] == row).all(axis=1).any() for row, right in rows])

    def share_of_familiar(self, by_cue: np.ndarray) -> float:
        is_familiar = self.right.any(axis=1)
        return float(by_cue[is_familiar].mean()) if is_familiar.any() else math.nan

    def by_cue(self, name: str, values: np.ndarray) -> dict[str, float]:
        """A metric for each cue, if they were given and are few and short."""
        if (
            not self._has_given_cues
            or len(self.cues) > MAX_LISTED
            or self.cues.shape[1] > _MAX_NAMED_CELLS
        ):
            return {}
        return {
            f"{name}.{as_text(cue)}": float(v) for cue, v in zip(self.cues, values, strict=True)
        }

    def report(self, outputs: np.ndarray, closest: np.ndarray | None = None) -> Iterator[str]:
        for number, cue in enumerate(self.cues[:MAX_LISTED]):
            answer = f"output {shown(outputs[number])}"
            if closest is None:
                answer = answer if outputs[number].any() else "unfamiliar"
            elif closest[number].any():
                answer += "; closest " + " and ".join(
                    shown(self.inputs[row], row) for row in np.flatnonzero(closest[number])[:4]
                )
            else:
                answer = "unfamiliar"
            yield f"Cue {shown(cue, number)}: {answer}"
        if len(self.cues) > MAX_LISTED:
            yield f"The answers to all {len(self.cues)} cues are in data.nc."

    def dataset(self, outputs: np.ndarray) -> xr.Dataset:
        arrays = {
            "input": (("pattern", "ec_cell"), self.inputs),
            "target": (("pattern", "ca3_cell"), self.outputs),
            "cue": (("trial", "ec_cell"), self.cues),
            "output": (("trial", "ca3_cell"), outputs),
        }
        return xr.Dataset({name: (axes, a.astype(np.int8)) for name, (axes, a) in arrays.items()})
