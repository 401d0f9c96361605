"""A user's values for each cell, and a user's synapses with their values."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from hipposim.circuit import units
from hipposim.circuit.given_activity import CELL
from hipposim.circuit.units import DIMENSIONLESS, Dimension
from hipposim.errors import HipposimError, unknown
from hipposim.inputs import tables
from hipposim.inputs.attachments import Attachment
from hipposim.inputs.tables import Table

_SOURCE = {"source", "sources", "src", "pre", "presynaptic", "from", "i"}
_TARGET = {"target", "targets", "tgt", "dst", "post", "postsynaptic", "to", "j"}
_SIZE = {"weight", "weights", "w", "size", "strength", "value"}
_SURELY_SI = 1e-6


@dataclass(frozen=True)
class Values:
    """In SI units. Two are the same if they come from the same column."""

    origin: tuple[Attachment, str]
    dimension: Dimension
    numbers: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Synapses:
    """Sorted by source and then by target. `columns` are by variable, and `sizes` scale effects."""

    origin: Attachment
    sources: np.ndarray = field(repr=False, compare=False)
    targets: np.ndarray = field(repr=False, compare=False)
    columns: dict[str, Values] = field(repr=False, compare=False)
    sizes: Values | None


@lru_cache(maxsize=32)
def cell_values(file: Attachment, name: str, size: int) -> Values:
    """The column that is headed `name`, or the only one. A column of cells gives the order."""
    wanted = file.part or name

    table = tables.read_table(file, lambda row: _headed(row, wanted) or _of_cells(row), width=1)
    if not table.has_header and len(table.title) == len(table.headings) == 1:
        table = Table(list(table.title), table.rows)
    if table.rows is None and len(table.arrays[0]) == 1 and not table.has_header:
        table = Table([""], arrays=[np.concatenate(table.arrays)])
    columns = _headed(table.headings, wanted)
    cells = [k for k in _of_cells(table.headings) if k not in columns]
    if not columns and not file.part:
        columns = [k for k in range(len(table.headings)) if k not in cells]
    if len(columns) != 1:
        raise HipposimError(
            f"its values' column is not clear; head one '{wanted}', or pick one as in FILE#HEADING"
        )
    numbers = table.numbers(columns[0])
    if len(numbers) != size:
        raise HipposimError(f"it has {len(numbers):,} values; give one for each of {size:,} cells")
    if cells:
        order = np.argsort(listed := table.indices(cells[0], size, "cell"))
        for cell in np.flatnonzero(np.bincount(listed) > 1)[:1]:
            raise HipposimError(f"it lists cell {cell} twice")
        numbers = numbers[order]
    return _in_si(file, table.headings[columns[0]], wanted, numbers)


def _of_cells(header: list[str]) -> list[int]:
    found = tables.named(header, CELL) if len(header) > 1 else []
    return [k for k in found if {*tables.words(header[k])} <= {*CELL, "number", "no"}]


@lru_cache(maxsize=8)
def synapses(
    file: Attachment, shape: tuple[int, int], variables: tuple[str, ...], unheaded: str = ""
) -> Synapses:
    """Values without a heading are sizes, or belong to the variable `unheaded`."""
    table = _edge_table(file, shape)
    ends = _ends(table.headings) or [0, 1]
    sources, targets = (
        table.indices(*each) for each in zip(ends, shape, ("source", "target"), strict=True)
    )
    order = np.argsort(pairs := sources * shape[1] + targets, kind="stable")
    for row in order[1:][np.diff(pairs[order]) == 0][:1]:
        raise HipposimError(
            f"{table.where(row)}: the synapse from {sources[row]} to {targets[row]} is there "
            "twice; list it once, with the sum of its weights"
        )

    def values(column: int, name: str) -> Values:
        return _in_si(file, table.headings[column], name, table.numbers(column)[order])

    headed = {name: found[0] for name in variables if (found := _headed(table.headings, name))}
    others = [k for k in range(len(table.headings)) if k not in (*ends, *headed.values())]
    if {*table.named({"delay", "delays"})} & {*others}:
        raise HipposimError("delays cannot differ within a projection; remove that column")
    if file.part:
        others = [k for k in others if k in _headed(table.headings, file.part)]
        if not others and file.part not in headed:
            raise unknown("column", file.part, table.headings)
    elif table.has_header:
        weights = [k for k in others if k in table.named(_SIZE)]
        weights = weights or [k for k in others if _unit_in(table.headings[k], "")]
        unread = [table.headings[k] for k in others if table.is_numeric(k) and table.headings[k]]
        if unread and not weights and not headed:
            raise HipposimError(
                f"'{unread[0]:.30}' could be the weights; pick it as in FILE#HEADING, or remove it"
            )
        others = weights
    if len(others) > 1:
        raise HipposimError("several columns could be the weights; pick one as in FILE#HEADING")
    columns = {name: values(column, name) for name, column in headed.items()}
    sizes = values(others[0], file.part or "weight") if others else None
    if unheaded and sizes:
        columns, sizes = {unheaded: sizes} | columns, None
    if sizes and sizes.dimension is DIMENSIONLESS:
        if 0 < abs(sizes.numbers).max(initial=0) < _SURELY_SI:
            raise HipposimError("its weights are tiny; name their unit, as in 'FILE in siemens'")
        sizes = None if (sizes.numbers == 1).all() else sizes
    sources, targets = sources[order].astype(np.int32), targets[order].astype(np.int32)
    return Synapses(file, sources, targets, columns, sizes)


def _edge_table(file: Attachment, shape: tuple[int, int]) -> Table:
    table = tables.read_table(file, _ends)
    width = len(table.headings)
    length = len(table.arrays[0] if table.rows is None else table.rows)
    if table.shape not in (None, shape):
        raise HipposimError(
            f"its shape is {table.shape}; give a row for each source and a column for each "
            f"target: {shape}"
        )
    if _ends(table.headings) or table.shape:
        return table
    if not table.has_header and len(table.title) != width:
        if (length, width) == shape and width > 3:
            matrix = np.column_stack([table.numbers(column) for column in range(width)])
            return Table([""] * 3, arrays=[*np.nonzero(matrix), matrix[matrix != 0]])
        if (length, width) != shape and width in (2, 3):
            return table
    raise HipposimError(
        "its columns are not clear; give a row for each synapse, under 'source, target' and any "
        f"'weight', or a sparse matrix of shape {shape}"
    )


def _ends(header: list[str]) -> list[int]:
    sources, targets = (tables.named(header, known) for known in (_SOURCE, _TARGET))
    return [*sources, *targets] if len(sources) == len(targets) == 1 and sources != targets else []


def _headed(header: list[str], name: str) -> list[int]:
    """The columns of that name, with or without a unit."""
    plain = re.sub(r"[\W_]+", "_", name)
    found = []
    for column, heading in enumerate(header):
        bare = re.sub(r"[\W_]+", "_", re.sub(r"[\[(].*", "", heading).strip())
        stem, _, last = bare.rpartition("_")
        if plain.lower() == bare.lower() or (plain.lower() == stem.lower() and _unit(last)):
            found.append((bare != plain, column))
    return [column for is_loose, column in found if is_loose == min(found)[0]]


def _unit_in(heading: str, name: str) -> str:
    """As in 'g (nS)', 'g_nS' and 'g/nS', unless it is the end of the `name`."""
    if bracketed := re.search(r"[\[(](.*)[\])]\s*$", heading):
        return bracketed[1].strip()
    last = re.split(r"[\s_/]+", heading)[-1]
    is_suffix = last != heading and not name.lower().endswith(last.lower()) and _unit(last)
    return last if is_suffix else ""


def _unit(text: str) -> tuple[float, Dimension] | None:
    by_lower_case = {unit.lower(): unit for unit in units.FAMILIAR}
    return units.parse_unit(text) or units.parse_unit(by_lower_case.get(text.lower(), "?"))


def _in_si(file: Attachment, heading: str, name: str, numbers: np.ndarray) -> Values:
    own = _unit_in(heading, name)
    if (unit := _unit(file.unit or own or "1")) is None:
        raise unknown("unit", file.unit or own, units.FAMILIAR)
    if own and _unit(own) not in (None, unit):
        raise HipposimError(f"its header says '{heading:.30}'; leave out 'in {file.unit}'")
    return Values((file, heading), unit[1], numbers * unit[0])
