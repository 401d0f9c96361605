"""What a Dask worker runs. The scheduler imports this module too, so it is light."""

import json
import pickle
import threading
import time
from functools import lru_cache
from importlib.metadata import version
from typing import Any

_one_at_a_time = threading.Lock()  # Brian2 has global state, and an engine has its own threads
_unpacked = lru_cache(maxsize=1)(pickle.loads)


def run_chunk(
    job: bytes, chunk: bytes, threads: int | None, topic: str, wanted: str
) -> tuple[list[str], float]:
    """Announces each run as it ends. Announcements can be lost, so it returns them too."""
    from distributed import get_worker

    if version("hipposim") != wanted:
        raise RuntimeError(f"it has hipposim {version('hipposim')}, and the client has {wanted}")
    worker: Any = get_worker()
    lines = []
    with _one_at_a_time:
        unpacked, started = _unpacked(job), time.perf_counter()
        for finished in unpacked.run(
            pickle.loads(chunk), min(threads or 2**30, worker.state.nthreads)
        ):
            lines.append(json.dumps(finished))
            worker.log_event(topic, lines[-1])
        return lines, time.perf_counter() - started
