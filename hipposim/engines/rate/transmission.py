"""Which sources to bring up to date at their targets.

Sending every rate at every step would cost more than sending spikes. So each target keeps the sum
of what has been sent to it, and a source is sent again only when its error has added up. The mean
of what is still unsent, `common`, reaches every target at once.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy import uint32

from hipposim.native.intrinsics import lowest_bit, select

_TOLERANCE_HZ = np.float32(5)  # for one step; an error a tenth as large waits for ten

_LANES = 32  # the bits of a word; rows have spare cells to fill the last

_compile = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_compile
def send(
    sources: int, flow: Any, size: Any, sent: Any, error: Any, common: Any, due: Any, changes: Any
) -> int:
    """List the sources that are `due` and their `changes`, and renew `common`. Returns how many."""
    unsent = flow[0] - sent[0]
    for source in range(1, sources):
        unsent += flow[source] - sent[source]
    earlier = common[0]
    common[0] = unsent / sources
    mean, count = common[0], 0
    for first in range(0, sources, _LANES):
        marks = uint32(0)
        for lane in range(_LANES):
            source = first + lane
            gap = flow[source] - sent[source]
            # A source can wait if it has moved with all others, or not at all.
            error[source] += _least(abs(gap), _least(abs(gap - mean), abs(gap - earlier)))
            is_due = error[source] > _TOLERANCE_HZ * size[source]
            marks = uint32(marks | select(is_due, uint32(uint32(1) << uint32(lane)), uint32(0)))
        while marks:
            due[count] = first + lowest_bit(marks)
            count += due[count] < sources
            marks = uint32(marks & uint32(marks - uint32(1)))
    for place in range(count):
        unsent -= flow[due[place]] - sent[due[place]]
    common[0] = unsent / (sources - count) if count < sources else 0
    for place in range(count):
        source = due[place]
        changes[place] = flow[source] - sent[source] - common[0]
        sent[source] += changes[place]
        error[source] = 0
    return count


@_compile
def _least(a: Any, b: Any) -> Any:
    return select(a < b, a, b)
