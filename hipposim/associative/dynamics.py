"""Updates of states and weights, which cost only as much as the cells that change or are active."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit


def settle(
    weights: np.ndarray,
    cues: np.ndarray,
    *,
    steps: int,
    active: int | None = None,
    signed: bool = True,
    bias: np.ndarray | None = None,
    threads: int = 1,
) -> np.ndarray:
    """The states that `cues` (a row each) reach after so many steps.

    Parameters
    ----------
    weights
        By source and target, in float32.
    active
        If given, only so many of the most driven cells are not 0.
    signed
        A cell takes the sign of its input, and keeps its state if that is 0. Otherwise it is 1.
    bias
        By cue and cell. It is added to how driven a cell counts as.
    """
    states, count = np.array(cues, np.int8), len(weights)
    biases = np.broadcast_to(np.float32(0) if bias is None else bias, states.shape)

    def work(rows: np.ndarray) -> None:
        part, cells = states[rows], active or count
        if np.count_nonzero(part) > part.size // 16:
            fields = part.astype(np.float32) @ weights
        else:
            fields = _sparse_fields(weights, part)
        _settle(weights, part, fields, biases[rows].astype(np.float32), cells, signed, steps)
        states[rows] = part

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, np.array_split(np.arange(len(states)), threads)))
    return states


@njit(cache=True, nogil=True)
def _sparse_fields(weights: Any, states: Any) -> Any:
    fields = np.zeros(states.shape, np.float32)
    for row, source in np.argwhere(states):
        _add(fields[row], weights[source], states[row, source])
    return fields


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add(field: Any, outgoing: Any, change: Any) -> None:
    for cell in range(len(field)):
        field[cell] += np.float32(change) * outgoing[cell]


@njit(cache=True, nogil=True)
def _update(state: Any, field: Any, bias: Any, active: int, signed: bool) -> Any:
    new = np.ones_like(state)
    if signed:
        for cell in range(len(state)):
            new[cell] = state[cell] if field[cell] == 0 else 2 * (field[cell] > 0) - 1
    if active < len(state):
        drive = (np.abs(field) if signed else field).astype(np.float64) + bias
        cut = np.partition(drive, len(state) - active)[len(state) - active]
        for cell in range(len(state)):
            new[cell] *= drive[cell] >= cut
    return new


@njit(cache=True, nogil=True)
def _settle(
    weights: Any, states: Any, fields: Any, biases: Any, active: int, signed: bool, steps: int
) -> None:
    for row in range(len(states)):
        state, earlier = states[row].copy(), states[row].copy()
        for step in range(steps):
            new = _update(state, fields[row], biases[row], active, signed)
            if np.array_equal(new, earlier):  # a fixed point, or a cycle of two
                state = new if (steps - step) % 2 else state
                break
            for cell in np.flatnonzero(new != state):
                _add(fields[row], weights[cell], new[cell] - state[cell])
            earlier, state = state, new
        states[row] = state


@njit(cache=True, nogil=True)
def add_block(weights: Any, cells: Any, block: Any) -> None:
    """Add `block` to the weights among `cells`."""
    for row in range(len(cells)):
        outgoing = weights[cells[row]]
        for column in range(len(cells)):
            outgoing[cells[column]] += block[row, column]


@njit(cache=True, nogil=True)
def add_outer(weights: Any, sources: Any, targets: Any) -> None:
    for source in np.flatnonzero(sources):
        outgoing, activity = weights[source], sources[source]
        for target in range(len(targets)):
            outgoing[target] += activity * targets[target]
