"""Input cells that follow a user's spike trains or rates."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hipposim.circuit.units import nearest_step
from hipposim.errors import HipposimError, unknown
from hipposim.inputs import tables
from hipposim.inputs.attachments import BINARY, Attachment
from hipposim.inputs.tables import SECONDS, TIME, Table

CELL = {"cell", "cells", "neuron", "neurons", "unit", "units", "cluster", "clusters", "i", "id"}
CELL |= {"index", "indices", "sender", "senders", "gid"}
MAX_PROBABILITY = 0.99  # of a spike in one step

_SPARSE_HZ = 0.2  # times in ms, taken for seconds, give less than this
_LATE_S = 60  # a file that begins later has a recording's clock
_OTHER_UNIT = re.compile(
    r"(?i)(?<![a-z])[km]hz|(/|per[ _])(ms|min)|"
    r"[\[(](?!\s*(hz|hertz|\w*\s*/\s*s\w*|s\^?-1|\d+)\s*[\])])"
)
_SHORT_TIMES = re.compile(r"(?i)\b([muµμ]s(ecs?)?|m(illi|icro)sec\w*)\b")
_NAME_THE_UNIT = (
    "Name their unit in the header, as in 'time (ms)', or write 'FILE in ms' or 'FILE in s'"
)


class SpikeTrains(NamedTuple):
    """Sorted by step and then by cell."""

    steps: np.ndarray
    cells: np.ndarray

    @property
    def size(self) -> int:
        return int(self.cells.max(initial=0)) + 1


class RatePattern(NamedTuple):
    """Row k of `rates` holds from step `starts[k]` on. A single column is for all cells."""

    starts: np.ndarray
    rates: np.ndarray

    @property
    def size(self) -> int:
        return int(self.rates.shape[1])


@lru_cache(maxsize=4)
def spike_trains(
    file: Attachment, size: int | None, dt: float, offset: float | None
) -> SpikeTrains:
    table = tables.read_table(file, lambda row: _spike_headings(row) is not None, width=1)
    cell, time = _spike_columns(table)
    times = table.numbers(time)
    cells = np.zeros(len(times), int) if cell is None else table.indices(cell, size, "cell")
    if (unit := _seconds_per_unit(file, table.headings[time])) is None:
        is_sparse = len(times) < _SPARSE_HZ * times.max(initial=0) * len(np.unique(cells))
        if is_sparse or (times.any() and _is_whole(times)):
            raise HipposimError(
                f"its times, up to {times.max():g}, may not be seconds. {_NAME_THE_UNIT}"
            )
    for column in {*table.named({"trial", "trials", "sweep", "epoch"})} - {cell, time}:
        if len(np.unique(table.numbers(column))) > 1:
            raise HipposimError(
                f"it has several trials ('{table.headings[column]:.30}'); keep one, or put them "
                "one after another in time and remove that column"
            )
    steps = _steps(table, times * (unit or 1), dt, offset)
    order = np.lexsort((cells, steps))
    order = order[steps[order] >= 0]
    steps, cells = steps[order], cells[order]
    for k in np.flatnonzero((np.diff(steps) == 0) & (np.diff(cells) == 0))[:1]:
        raise HipposimError(
            f"{table.where(order[k + 1])}: cell {cells[k]} fires twice in the step at "
            f"{steps[k] * dt:g} s. Remove one spike, or shorten dt (now {dt * 1e3:g} ms)"
        )
    return SpikeTrains(steps, cells)


def _spike_headings(header: list[str]) -> tuple[int | None, int] | None:
    times = tables.named(header, TIME) or tables.named(header, SECONDS)
    cells = [column for column in tables.named(header, CELL) if column not in times]
    cells = [k for k in cells if tables.words(header[k]) not in (["index"], ["id"])] or cells
    if len(times) == 1 and (len(cells) == 1 or len(header) == 1):
        return (cells[0] if cells else None), times[0]
    return None


def _spike_columns(table: Table) -> tuple[int | None, int]:
    """The places of the cells, which a single train need not have, and of the times."""
    if found := _spike_headings(table.headings):
        return found
    width = len(table.headings)
    if width <= 2 and not table.has_header and len(table.title) != width:
        whole = [column for column in range(width) if _is_whole(table.numbers(column))]
        if width == 1 or len(whole) == 1:
            return (None, 0) if width == 1 else (whole[0], 1 - whole[0])
    raise HipposimError(
        "its columns are not clear; give a row for each spike, under 'cell, time (s)'"
    )


@lru_cache(maxsize=4)
def rate_pattern(
    file: Attachment, size: int | None, dt: float, offset: float | None
) -> RatePattern:
    table = tables.read_table(file, lambda row: len(row) > 1 and tables.named(row, TIME))
    time = next(iter(table.named(TIME)), 0)
    columns = [k for k, h in enumerate(table.headings) if k != time and (h or not table.has_header)]
    if not columns or len(columns) not in (1, size or len(columns)):
        raise HipposimError(
            f"it has {len(columns)} columns of rates; give time, then one column for all cells, or "
            f"one for each{f' of the {size:,}' if size else ''}"
        )
    for heading in (table.headings[k] for k in columns if _OTHER_UNIT.search(table.headings[k])):
        raise HipposimError(f"'{heading:.30}' is not in Hz; give the rates in Hz")
    if table.named({"rate", "rates"}) and any(table.headings[k].lower() in CELL for k in columns):
        raise HipposimError("it has a row for each cell; give each cell a column")
    times = table.numbers(time)
    if not len(times):
        raise HipposimError("it has no row of numbers")
    unit = _seconds_per_unit(file, table.headings[time])
    if unit is None and len(times) > 1 and np.median(np.diff(times)) >= 1:
        raise HipposimError(
            f"its times, up to {times.max():g}, may not be seconds. {_NAME_THE_UNIT}"
        )
    starts = _steps(table, times * (unit or 1), dt, offset)
    table.refuse(
        np.diff(starts, prepend=starts[0] - 1) < 1,
        f"each time must be at least dt ({dt * 1e3:g} ms) after the last; time is the first column",
    )
    rates = np.column_stack([table.numbers(column) for column in _by_cell(table, columns)])
    table.refuse(
        ((rates < 0) | (rates * dt > MAX_PROBABILITY)).any(axis=1),
        f"a rate is outside 0 to {MAX_PROBABILITY / dt:g} Hz, the most that this dt allows",
    )
    begun = int(np.sum(starts <= 0))
    rates = np.pad(rates, ((1, 0), (0, 0)))[begun:]
    return RatePattern(np.append(0, starts[begun:]), rates)


def _by_cell(table: Table, columns: list[int]) -> list[int]:
    """Headings that number the cells give their order."""
    found = [re.fullmatch(r"\D*(\d{1,9})\D*", table.headings[column]) for column in columns]
    by_number = {int(m[1]): column for m, column in zip(found, columns, strict=True) if m}
    if len(by_number) == len(columns) and max(by_number) - min(by_number) < len(columns):
        return [by_number[number] for number in sorted(by_number)]
    return columns


def _seconds_per_unit(file: Attachment, heading: str) -> float | None:
    words = tables.words(heading.replace("mS", "ms"))
    own = next((SECONDS[word] for word in reversed(words) if word in SECONDS), None)
    if (
        own is None
        and not file.unit
        and (heading.endswith((")", "]")) or {"samples", "sample", "ns"} & {*words})
    ):
        raise HipposimError(f"'{heading:.30}' has no unit of time; use s, ms, us or min")
    if own is None and not file.unit and file.suffix not in BINARY:
        for mention in _SHORT_TIMES.findall(file.content[:2000].decode(errors="replace"))[:1]:
            raise HipposimError(f"it mentions '{mention[0]}' away from its times. {_NAME_THE_UNIT}")
    if file.unit and file.unit.lower() not in SECONDS:
        raise unknown("unit of time", file.unit, ("s", "ms", "us", "min"))
    if file.unit and own not in (None, SECONDS[file.unit.lower()]):
        raise HipposimError(f"its header says '{heading:.30}'; leave out 'in {file.unit}'")
    return SECONDS[file.unit.lower()] if file.unit else own


def _steps(table: Table, seconds: np.ndarray, dt: float, offset: float | None) -> np.ndarray:
    """With an offset, those before it are negative."""
    if offset is None and len(seconds) and not 0 <= seconds.min() <= _LATE_S:
        raise HipposimError(
            f"its first time is {seconds.min():.10g} s. Set the population's offset to the time "
            "in the file at which the run starts"
        )
    seconds = seconds - (offset or 0)
    if len(seconds) and offset and not -dt / 2 <= seconds.max():
        raise HipposimError(f"it ends before the offset, at {seconds.max() + offset:.10g} s")
    table.refuse(
        abs(seconds) > 2**30 * dt, f"the time is over {2**30 * dt:,.0f} s from the start of the run"
    )
    return nearest_step(seconds, dt)


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())
