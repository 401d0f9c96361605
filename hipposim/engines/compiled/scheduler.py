"""Runs tile kernels window by window, on several threads.

Threads claim tiles one at a time, and nobody waits for a thread that holds none. A helper that
the system has put aside therefore costs little: the leader does its share.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import njit
from numpy import int32, int64

from hipposim.engines.compiled.crowding import SLICE_S, crowding
from hipposim.engines.compiled.population import MAX_WINDOW
from hipposim.native.intrinsics import (
    atomic_add,
    atomic_load,
    atomic_replace,
    call_kernel,
    flush_denormals,
    pause,
    pointer,
)

# Rows of the shared control array, each on a cache line of its own. One for each tile follows.
_WINDOW, _DONE, _LEADER, _CLAIMS = range(4)
_NUMBER, _FIRST_STEP, _STEPS, _RESTING = range(4)  # in the row _WINDOW
_STEP, _OWN_TILES = range(2)  # in the row _LEADER
_LINE = 16
_SPINS = 20_000
_NAP_S = 5e-5

_compile = njit(cache=True, nogil=True, error_model="numpy")


@_compile
def _address(control: Any, row: int) -> Any:
    return int64(control.ctypes.data) + 8 * _LINE * row


@_compile
def _take_tiles(control: Any, tiles: Any, window: int, thread: int, threads: int) -> int:
    """Pairs of threads work toward each other, so each keeps much the same tiles in its cache."""
    count, direction, finished = len(tiles), 1 - 2 * (thread % 2), 0
    tile = (2 * ((thread + 1) // 2) * count // threads - thread % 2) % count
    for _ in range(count):
        if atomic_replace(_address(control, _CLAIMS + tile), window - 1, window):
            first_step, steps = control[_WINDOW, _FIRST_STEP], control[_WINDOW, _STEPS]
            call_kernel(tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], first_step, steps)
            finished += 1
        elif threads == 2:
            break
        tile = (tile + direction) % count
    if finished:
        atomic_add(_address(control, _DONE), finished)
    return finished


@_compile
def _gather(logs: Any, row: int, steps: int) -> None:
    """Append the tiles' spikes to their populations' logs, by step and then by cell."""
    for log in range(len(logs)):
        starts, cells = pointer(logs[log, 0], int64), pointer(logs[log, 1], int32)
        total = starts[row]
        for step in range(steps):
            for tile in range(logs[log, 4]):
                fired = pointer(logs[log, 2] + tile * logs[log, 3], int32)
                for spike in range(fired[step - 1] if step else MAX_WINDOW, fired[step]):
                    cells[total] = fired[spike]
                    total += 1
            starts[row + step + 1] = total


@_compile
def _await_tiles(control: Any, tiles: int) -> bool:
    for _ in range(_SPINS // 4):
        if atomic_load(_address(control, _DONE)) == control[_WINDOW, _NUMBER] * tiles:
            return True
        pause()
    return False


@_compile
def _lead(
    control: Any,
    tiles: Any,
    terminals: Any,
    logs: Any,
    origin: int,
    stop: int,
    window_steps: int,
    threads: int,
) -> bool:
    """Run up to step `stop`. Returns False, to be called again, if a helper keeps it waiting."""
    window = control[_WINDOW]
    flush_denormals(True)
    while True:
        if not _await_tiles(control, len(tiles)):
            flush_denormals(False)
            return False
        step = control[_LEADER, _STEP]
        if step == window[_FIRST_STEP] and window[_STEPS]:
            _gather(logs, step - origin, window[_STEPS])
            step = control[_LEADER, _STEP] = step + window[_STEPS]
        if step == stop:
            flush_denormals(False)
            return True
        steps = min(window_steps, stop - step)
        for terminal in range(len(terminals)):
            call_kernel(terminals[terminal, 0], terminals[terminal, 1], 0, step, steps)
        window[_FIRST_STEP], window[_STEPS] = step, steps
        number = atomic_add(_address(control, _WINDOW), 1) + 1
        control[_LEADER, _OWN_TILES] += _take_tiles(control, tiles, number, 0, threads)


@_compile
def _help(control: Any, tiles: Any, thread: int, threads: int) -> None:
    """Join each window as it opens. Returns when none has opened for a while."""
    flush_denormals(True)
    seen, spins = 0, 0
    while spins < _SPINS and not control[_WINDOW, _RESTING]:
        window = atomic_load(_address(control, _WINDOW))
        if window == seen:
            pause()
            spins += 1
        else:
            _take_tiles(control, tiles, window, thread, threads)
            seen, spins = window, 0
    flush_denormals(False)


class Scheduler:
    """Each row of `tiles` and `terminals` is a kernel's address, its table's, and a tile number.

    `logs` are those of `Run.log_rows`.
    """

    def __init__(
        self,
        tiles: Sequence[Sequence[int]],
        terminals: Sequence[Sequence[int]],
        logs: Sequence[Sequence[int]],
        window_steps: int,
        threads: int,
    ) -> None:
        self._tiles = np.array(tiles, int64).reshape(-1, 3)
        self._terminals = np.array(terminals, int64).reshape(-1, 3)
        self._logs = np.array(logs, int64).reshape(-1, 5)
        self._window_steps, self._threads = window_steps, max(1, min(threads, len(tiles)))
        self._control = np.zeros((_CLAIMS + len(tiles), _LINE), int64)
        self._control[_WINDOW, _RESTING] = 1
        self._slice_windows = 1
        if len(tiles):  # compile now, outside the timed run
            self._run(0, 0, 1)
        if self._threads > 1:
            _await_tiles(self._control, len(tiles))
            _help(self._control, self._tiles, 1, self._threads)

    def advance(self, start: int, stop: int) -> None:
        """Run from `start`, which is the step of the logs' first row, up to `stop`."""
        self._control[_LEADER, _STEP] = start
        if self._threads == 1 and len(self._tiles):
            self._run(start, stop, 1)
        while self._threads > 1 and (step := int(self._control[_LEADER, _STEP])) < stop:
            windows = min(self._slice_windows, -((step - stop) // self._window_steps))
            self._control[_LEADER, _OWN_TILES] = 0
            self._control[_WINDOW, _RESTING] = is_resting = crowding.is_resting
            clock, working = time.perf_counter(), time.thread_time()
            end = min(stop, step + windows * self._window_steps)
            working += self._run(start, end, 1 if is_resting else self._threads)
            clock, working = time.perf_counter() - clock, time.thread_time() - working
            self._slice_windows = int(windows * min(SLICE_S / 2 / clock, 8)) + 1
            if not is_resting:
                own_share = self._control[_LEADER, _OWN_TILES] / (windows * len(self._tiles))
                crowding.observe(clock, working, own_share)

    def _run(self, origin: int, stop: int, threads: int) -> float:
        """Returns the processor time that went into long waits for helpers."""
        arrays, waited = (self._control, self._tiles, self._terminals, self._logs), 0.0
        while not _lead(*arrays, origin, stop, self._window_steps, threads):
            waited -= time.thread_time()
            while not _await_tiles(self._control, len(self._tiles)):
                time.sleep(_NAP_S)
            waited += time.thread_time()
        return waited

    @contextmanager
    def helpers(self) -> Iterator[None]:
        stopped = threading.Event()

        def help_until_stopped(thread: int) -> None:
            while not stopped.wait(SLICE_S / 4 if self._control[_WINDOW, _RESTING] else _NAP_S):
                _help(self._control, self._tiles, thread, self._threads)

        self._control[_WINDOW, _RESTING] = crowding.is_resting
        helpers = [
            threading.Thread(target=help_until_stopped, args=(thread,), daemon=True)
            for thread in range(1, self._threads)
        ]
        try:
            for helper in helpers:
                helper.start()
            yield
        finally:
            stopped.set()
            self._control[_WINDOW, _RESTING] = 1
            for helper in helpers:
                if helper.is_alive():
                    helper.join()
