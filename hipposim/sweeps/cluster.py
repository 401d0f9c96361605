"""A Dask cluster as a sweep's pool. Jobs go out and numbers come back; no files are shared."""

import json
import pickle
import queue
import time
import uuid
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

from hipposim.errors import HipposimError, extra
from hipposim.progress import note
from hipposim.results.folders import installed_version
from hipposim.sweeps.points import Batch, Finished, Job
from hipposim.sweeps.pools import Ended, packed
from hipposim.sweeps.remote import run_chunk

_CONNECT_S, _COUNT_S, _PATIENCE_S = 15, 2, 10
_SPARE_CHUNKS = 8  # waiting work is what makes an adaptive cluster grow


class Cluster:
    def __init__(self, job: Job, scheduler: Any, threads: int | None) -> None:
        self._dask, content = extra("distributed", "dask"), packed(job)
        self._is_ours = not isinstance(scheduler, self._dask.Client)
        self._client: Any = self._connect(scheduler) if self._is_ours else scheduler
        self._threads, self._topic = threads, f"hipposim-{uuid.uuid4().hex}"
        self._news: queue.Queue[Any] = queue.Queue()
        self._futures: set[Any] = set()
        self._client.subscribe_topic(self._topic, lambda event: self._news.put(event[1]))
        # As a task, unlike scattered data, it outlives the worker that holds it.
        self._job = self._client.submit(bytes, content, key=f"{self._topic}-job")
        self._workers, self._counted, self._last_worker = 0, 0.0, time.monotonic()

    def _connect(self, scheduler: Any) -> Any:
        try:
            return self._dask.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise HipposimError(
                f"cannot reach a Dask scheduler at '{scheduler}' ({error}); give the address that "
                "it printed, such as tcp://HOST:8786"
            ) from None

    @property
    def room(self) -> int:
        return 2 * self._workers + _SPARE_CHUNKS

    def submit(self, chunk: list[Batch], sharing: int) -> Hashable:
        arguments = pickle.dumps(chunk), self._threads, self._topic, installed_version("hipposim")
        self._require_scheduler()
        future = self._client.submit(run_chunk, self._job, *arguments, pure=False)
        future.add_done_callback(self._news.put)
        self._futures.add(future)
        return str(future.key)

    def events(self) -> Iterator[Finished | Ended]:
        self._count_workers()
        try:
            news = self._news.get(timeout=_COUNT_S)
        except queue.Empty:
            return
        if isinstance(news, str):
            yield Finished(*json.loads(news))
            return
        self._futures.remove(news)
        try:
            lines, busy_s = news.result()
        except self._dask.KilledWorker:
            yield Ended(str(news.key), "several times, perhaps for lack of memory")
            return
        except Exception as error:
            self._require_scheduler()
            raise HipposimError(
                f"Dask could not run the work: {error!r:.300}. Its scheduler and every worker "
                "need the same Python and hipposim as this computer"
            ) from None
        yield from (Finished(*json.loads(line)) for line in lines)
        yield Ended(str(news.key), busy_s=busy_s)

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise HipposimError("the connection to the Dask scheduler was lost")

    def _count_workers(self) -> None:
        if (now := time.monotonic()) < self._counted + _COUNT_S:
            return
        self._require_scheduler()
        self._workers, self._counted = len(self._client.nthreads()), now
        if self._workers:
            self._last_worker = now
        elif now > self._last_worker + _PATIENCE_S:
            note("The Dask scheduler has no workers; waiting for some.")
            self._last_worker = float("inf")

    def close(self) -> None:
        if self._is_ours:
            self._client.close()
            return
        with suppress(Exception):  # the scheduler may be gone
            self._client.cancel([*self._futures, self._job])
            self._client.unsubscribe_topic(self._topic)
