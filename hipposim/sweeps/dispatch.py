"""Hands batches to workers, in chunks that are worth the trip, and survives their deaths."""

import time
from collections import Counter, deque
from collections.abc import Generator, Hashable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from hipposim import machine
from hipposim.errors import HipposimError
from hipposim.sweeps.points import Batch, Finished, Job
from hipposim.sweeps.pools import Ended, InProcess, Pool, Processes

_CHUNK_S = 0.3
_ATTEMPTS = 2  # of a run that is alone when its worker dies


def run_batches(
    job: Job,
    batches: Iterable[Batch],
    count: int,
    *,
    jobs: int | None,
    threads: int | None,
    scheduler: Any = None,
) -> Generator[Finished, None, None]:
    """Yields each run once, as it ends. `count` is the number of batches."""
    if not count:
        return
    pool: Pool
    if scheduler is not None:
        from hipposim.sweeps.cluster import Cluster

        pool = Cluster(job, scheduler, threads)
    elif (processes := min(machine.workers(jobs or _room_for(job), "jobs"), count)) == 1:
        pool = InProcess(job, machine.workers(threads, "threads"))
    else:
        pool = Processes(job, processes, machine.workers(threads, "threads"))
    with closing(pool):
        yield from _dispatch(pool, iter(batches), count)


def _room_for(job: Job) -> int | None:
    """How many copies of the circuit fit in memory."""
    from hipposim.engines.compiled import memory

    if job.circuit is None or job.engine not in ("compiled", "cuda"):
        return None
    try:
        each = memory.PYTHON_BYTES + memory.needs(job.circuit).total(learning=True)
    except HipposimError:
        return 1
    return 1 if job.engine == "cuda" else max(1, int(machine.free_memory() / each))


def _dispatch(pool: Pool, batches: Iterator[Batch], left: int) -> Iterator[Finished]:
    flying: dict[Hashable, tuple[list[Batch], float]] = {}
    awaited: set[int] = set()
    again: deque[list[Batch]] = deque()
    deaths, size, total = Counter[int](), 1, left
    while left or flying or again:
        while (left or again) and len(flying) < pool.room:
            if again:
                chunk = again.popleft()
            else:
                chunk = list(islice(batches, max(1, min(size, left // (2 * pool.room)))))
                left -= len(chunk)
            awaited.update(number for batch in chunk for number in batch.runs)
            # The last round may leave cores idle, which its runs can then use as threads.
            last_round = total % pool.room
            sharing = last_round if left < last_round else pool.room
            flying[pool.submit(chunk, sharing)] = chunk, time.perf_counter()
        for event in pool.events():
            if isinstance(event, Finished):
                if event.number in awaited:
                    awaited.remove(event.number)
                    yield event
                continue
            assert isinstance(event, Ended)
            chunk, started = flying.pop(event.ticket)
            spent = max(event.busy_s or time.perf_counter() - started, 1e-6)
            size = max(1, min(4 * len(chunk), int(len(chunk) * _CHUNK_S / spent)))
            lost = [n for batch in chunk for n in batch.runs if n in awaited]
            if len(lost) == 1:
                deaths.update(lost)
                if deaths[lost[0]] >= _ATTEMPTS:
                    awaited.remove(lost[0])
                    yield Finished(lost.pop(), {}, {}, f"its worker died ({event.death})")
            halves = lost[: len(lost) // 2], lost[len(lost) // 2 :]
            again.extend(_only(chunk, {*half}) for half in halves if half)


def _only(chunk: list[Batch], numbers: set[int]) -> list[Batch]:
    kept = (b._replace(runs={n: own for n, own in b.runs.items() if n in numbers}) for b in chunk)
    return [batch for batch in kept if batch.runs]
