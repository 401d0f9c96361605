"""Ends a window: gathers its spikes, and moves the clock on.

The clock is on the device, so that every window is launched with the same arguments.
"""

from typing import Any

from numba import cuda
from numpy import int64

from hipposim.engines.compiled.population import MAX_WINDOW

THREADS = 256
_TOTALS = THREADS + 1  # the spikes of each thread's tiles; last, all that come before this step
NOW, STEPS, START, STOP = range(4)  # in the clock: a window's first step and length; its stretch


@cuda.jit(cache=True)
def gather(as_int32: Any, as_int64: Any, logs_address: int, clock_address: int) -> None:
    """Appends the tiles' spikes to the logs. A block takes one step of one of `Run.log_rows`."""
    totals = cuda.shared.array(_TOTALS, int64)
    clock, step, thread = as_int64[clock_address // 8 :], cuda.blockIdx.y, cuda.threadIdx.x
    if step >= clock[STEPS]:
        return
    log = as_int64[logs_address // 8 + 5 * cuda.blockIdx.x :]
    starts, cells = as_int64[log[0] // 8 + clock[NOW] - clock[START] :], as_int32[log[1] // 4 :]
    share = (log[4] + cuda.blockDim.x - 1) // cuda.blockDim.x
    tiles = range(thread * share, min((thread + 1) * share, log[4]))
    if thread == 0:
        totals[THREADS] = starts[0]
    cuda.syncthreads()
    earlier, own = 0, 0
    for tile in tiles:
        fired = as_int32[(log[2] + tile * log[3]) // 4 :]
        first = fired[step - 1] if step else MAX_WINDOW
        earlier += first - MAX_WINDOW
        own += fired[step] - first
    totals[thread] = own
    if earlier:
        cuda.atomic.add(totals, THREADS, earlier)
    cuda.syncthreads()
    place = totals[THREADS]
    for other in range(thread):
        place += totals[other]
    if thread == cuda.blockDim.x - 1:
        starts[step + 1] = place + own
    if own:
        for tile in tiles:
            fired = as_int32[(log[2] + tile * log[3]) // 4 :]
            for spike in range(fired[step - 1] if step else MAX_WINDOW, fired[step]):
                cells[place] = fired[spike]
                place += 1


@cuda.jit(cache=True)
def tick(as_int64: Any, clock_address: int) -> None:
    clock = as_int64[clock_address // 8 :]
    clock[NOW] += clock[STEPS]
    clock[STEPS] = min(clock[STEPS], clock[STOP] - clock[NOW])
