"""Which cell contacts which, as a pure function of the seed and the projection's name.

Both computed rules cut the targets into slots of equal width and give a source at most one
synapse in each. A kernel can so find a source's targets in any range without a stored table.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy import float32, int32, uint32

from hipposim import machine, seeds
from hipposim.circuit import Projection
from hipposim.native.intrinsics import add32, multiply32, select, shift32
from hipposim.native.mathlib import GOLDEN, mix

_inline = njit(forceinline=True, error_model="numpy")
_BYTES_PER_EDGE = 32


class Edges(NamedTuple):
    """Every synapse, sorted by source and then by target."""

    sources: np.ndarray
    targets: np.ndarray


class Rule(NamedTuple):
    """The numbers from which a projection's wiring is computed."""

    key: int
    width: int  # of a slot
    sources: int
    columns: int  # of the grid on which the fixed rule shuffles
    rows: int
    fan_in: int
    scale: float  # from a draw, or a place in the shuffle, to an offset in the slot


def _spacing(projection: Projection) -> float:
    return min(projection.source.size / (projection.fan_in or 1e-30), 2.0**30)


def slot_width(projection: Projection) -> int:
    return int(_spacing(projection))


def rule_of(projection: Projection, seed: int) -> Rule:
    key = seeds.hash_key(projection.built_by(seed), "wiring", projection.name)
    size = projection.source.size
    columns = math.isqrt(size - 1) + 1
    spacing = _spacing(projection)
    scale = spacing / 2**24 if projection.rule == "probability" else spacing / size
    return Rule(
        key, int(spacing), size, columns, -(-size // columns), int(projection.fan_in), scale
    )


@_inline
def slot_range(rule: Rule, first: int, count: int) -> tuple[int, int]:
    """The first slot that can hold one of `count` targets from `first`, and how many can."""
    start = first // rule.width
    return start, (first + count + rule.width - 2) // rule.width + 1 - start


@_inline
def within(rule: Rule, edge: Any, offset: Any, count: int, own: int, void: int) -> Any:
    """The target at `offset` from a slot's edge, or `void` if it is no cell below `count`."""
    target = int32(edge + offset)
    kept = (offset < int32(rule.width)) & (uint32(target) < uint32(count)) & (target != int32(own))
    return select(kept, target, int32(void))


@_inline
def probability_slot(rule: Rule, source: int, slot: int, first: int) -> tuple[Any, Any]:
    """A slot's edge, counted from the target `first`, and its counter.

    Every source has its own edges, as two cells that always shared a slot could never share a
    source.
    """
    key = mix(source + rule.key)
    shift = (np.uint64(key) * np.uint64(rule.width)) >> np.uint64(32)
    return int32(slot * rule.width - first - np.int64(shift)), uint32(key + (slot + 1) * GOLDEN)


@_inline
def fixed_slot(rule: Rule, source: int, slot: int, first: int) -> tuple[Any, Any]:
    return int32(slot * rule.width - first), uint32(rule.key + slot * GOLDEN)


@_inline
def next_slot(rule: Rule, edge: Any, counter: Any) -> tuple[Any, Any]:
    """Stepping, unlike multiplying, keeps a vectorised loop in 32 bits."""
    return int32(edge + rule.width), uint32(counter + GOLDEN)


@_inline
def probability_offset(rule: Rule, counter: Any) -> Any:
    """Each pair of cells is connected with probability fan-in / sources."""
    return int32(float32(int32(mix(counter) >> uint32(8))) * float32(rule.scale))


@_inline
def shuffle_keys(counter: Any) -> tuple[Any, Any, Any, Any]:
    """Under the fixed rule, each slot shuffles the sources and deals them to its targets."""
    first = mix(add32(mix(counter), 1))
    second = mix(add32(first, 1))
    third = mix(add32(second, 1))
    return first, second, third, mix(add32(third, 1))


@_inline
def _rotated(place: Any, length: Any, draw: Any, backward: bool) -> Any:
    turn = int32(shift32(multiply32(shift32(mix(draw), 16), length), 16))
    place = int32(add32(place, int32(length - turn) if backward else turn))
    return select(place >= length, int32(place - length), place)


@_inline
def _along_row(rule: Rule, row: Any, column: Any, key: Any, backward: bool) -> Any:
    last_length = int32(rule.sources - (rule.rows - 1) * rule.columns)
    length = select(row == int32(rule.rows - 1), last_length, int32(rule.columns))
    return _rotated(column, length, add32(key, row), backward)


@_inline
def _along_column(rule: Rule, row: Any, column: Any, key: Any, backward: bool) -> Any:
    last_length = int32(rule.sources - (rule.rows - 1) * rule.columns)
    return _rotated(
        row,
        select(column < last_length, int32(rule.rows), int32(rule.rows - 1)),
        add32(key, column),
        backward,
    )


@_inline
def _on_grid(rule: Rule, place: Any) -> tuple[Any, Any]:
    row = int32((int32(place) + 0.5) * (1 / rule.columns))  # integer division does not vectorise
    return row, int32(add32(place, multiply32(row, -rule.columns)))


@_inline
def _place(rule: Rule, row: Any, column: Any) -> Any:
    return int32(add32(multiply32(row, rule.columns), column))


@_inline
def fixed_offset(rule: Rule, source: int, keys: Any) -> Any:
    """Every target has its fan-in, less itself.

    The shuffle is a Feistel network on a grid with a ragged last row: rotate each row, then each
    column, twice.
    """
    row, column = _on_grid(rule, source)
    column = _along_row(rule, row, column, keys[0], False)
    row = _along_column(rule, row, column, keys[1], False)
    column = _along_row(rule, row, column, keys[2], False)
    row = _along_column(rule, row, column, keys[3], False)
    return int32((_place(rule, row, column) + 0.5) * rule.scale)


@_inline
def fixed_source(rule: Rule, offset: int, number: int, keys: Any) -> Any:
    """The source of a target's input of that `number`: the shuffle of its slot, run backwards."""
    row, column = _on_grid(rule, int32(offset * rule.fan_in + number))
    row = _along_column(rule, row, column, keys[3], True)
    column = _along_row(rule, row, column, keys[2], True)
    row = _along_column(rule, row, column, keys[1], True)
    column = _along_row(rule, row, column, keys[0], True)
    return _place(rule, row, column)


@njit(cache=True, nogil=True, error_model="numpy")
def _list_edges(rule: Rule, fixed: bool, count: int, recurrent: bool, room: int) -> tuple[Any, Any]:
    _, slots = slot_range(rule, 0, count)
    found = np.empty(slots, int32)
    sources, targets, total = np.empty(room, int32), np.empty(room, int32), 0
    for source in range(rule.sources):
        if fixed:
            edge, counter = fixed_slot(rule, source, 0, 0)
        else:
            edge, counter = probability_slot(rule, source, 0, 0)
        for slot in range(slots):
            if fixed:
                offset = fixed_offset(rule, source, shuffle_keys(counter))
            else:
                offset = probability_offset(rule, counter)
            found[slot] = within(rule, edge, offset, count, source if recurrent else -1, -1)
            edge, counter = next_slot(rule, edge, counter)
        for target in found:
            if target >= 0 and total < room:
                sources[total], targets[total] = source, target
                total += 1
    return sources[:total], targets[:total]


def require_room(projection: Projection) -> None:
    machine.require_memory(
        projection.expected_synapses * _BYTES_PER_EDGE,
        f"listing the {projection.expected_synapses:,} synapses of '{projection.name}'",
        "Lower its fan_in, or the number of cells.",
    )


def edges(projection: Projection, seed: int) -> Edges:
    """List a projection's synapses. Unless a file gave them, a cell never contacts itself."""
    if projection.listed:
        return Edges(projection.listed.sources.copy(), projection.listed.targets.copy())
    count, mean = projection.target.size, projection.fan_in * projection.target.size
    require_room(projection)
    if not projection.fan_in:
        return Edges(np.empty(0, int32), np.empty(0, int32))
    if projection.rule == "independent":
        return _independent_edges(projection, seed)
    room = int(mean + 12 * math.sqrt(mean)) + 100  # twelve standard deviations
    rule, fixed = rule_of(projection, seed), projection.rule == "fixed"
    return Edges(*_list_edges(rule, fixed, count, projection.is_recurrent, room))


def _independent_edges(projection: Projection, seed: int) -> Edges:
    rng = seeds.stream(projection.built_by(seed), "wiring", projection.name)
    fan_in = int(projection.fan_in)
    count, size = projection.target.size, projection.source.size
    drawn = np.array([rng.choice(size, fan_in, replace=False) for _ in range(count)])
    sources, targets = np.divmod(np.sort(drawn * count + np.arange(count)[:, None], None), count)
    kept = sources != targets if projection.is_recurrent else slice(None)
    return Edges(sources[kept].astype(int32), targets[kept].astype(int32))
