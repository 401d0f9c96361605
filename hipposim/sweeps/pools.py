"""Where a sweep's batches run on this computer: in this process, or in one process for each job."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cloudpickle
from joblib.externals.loky.backend import get_context

from hipposim import machine, progress
from hipposim.errors import HipposimError
from hipposim.experiments.fingerprint import own_modules
from hipposim.sweeps.points import Batch, Finished, Job, reason

_IDLE_S = 300  # a worker waits this long for another sweep, as starting one takes seconds


class Ended(NamedTuple):
    """A chunk is over. Any of its runs that were not reported are lost, for the cause `death`."""

    ticket: Hashable
    death: str = ""
    busy_s: float = 0


class Pool(Protocol):
    @property
    def room(self) -> int:
        """How many chunks it takes at once."""

    def submit(self, chunk: list[Batch], sharing: int) -> Hashable:
        """`sharing` is the number of chunks among which the cores will be shared."""

    def events(self) -> Iterator[Finished | Ended]:
        """Waits for news."""

    def close(self) -> None: ...


def packed(job: Job) -> bytes:
    """With the experiment's own code, which a worker may lack or have in an older version."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [m for m in own_modules(type(job.experiment).__mro__) if m.__name__ not in registered]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(job))
    except Exception as error:
        raise HipposimError(
            f"the experiment cannot be sent to other processes ({error}); use jobs=1"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class InProcess:
    room = 1

    def __init__(self, job: Job, threads: int) -> None:
        self._job, self._threads = job, threads

    def submit(self, chunk: list[Batch], sharing: int) -> Hashable:
        self._running: Any = self._job.run(chunk, self._threads)
        return 0

    def events(self) -> Iterator[Finished | Ended]:
        yield from self._running
        yield Ended(0)

    def close(self) -> None:
        self._running.close()


class _Worker:
    """With a pipe of its own, so that its death harms no other, and names the chunk that it had."""

    def __init__(self, context: Any) -> None:
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, os.getpid()), daemon=True)
        self.process.start()
        theirs.close()
        self.job: bytes | None = None

    def stop(self) -> str:
        self.process.join(0.2)
        if (code := self.process.exitcode) is None:
            os.kill(self.process.pid, signal.SIGKILL)
        self.process.join()
        self.pipe.close()
        return "killed, perhaps for lack of memory" if code == -signal.SIGKILL else f"status {code}"


_idle: list[_Worker] = []


def fork_workers(jobs: int | None) -> None:
    """Spares them seconds of imports. It is safe only while the process has done nothing else."""
    if sys.platform == "linux" and (count := machine.workers(jobs, "jobs")) > 1:
        import_module("hipposim.engines.compiled.simulator")
        with progress.paused():
            _idle.extend(_Worker(multiprocessing.get_context("fork")) for _ in range(count))


class Processes:
    def __init__(self, job: Job, processes: int, threads: int) -> None:
        self.room, self._threads, self._job = processes, threads, packed(job)
        self._busy: dict[Connection, _Worker] = {}

    def submit(self, chunk: list[Batch], sharing: int) -> Hashable:
        _idle[:] = [each for each in _idle if each.process.is_alive()]
        # Unlike spawn, loky does not run the user's script again.
        worker = _idle.pop() if _idle else _Worker(get_context("loky"))
        threads = max(1, min(self._threads, machine.workers(None, "threads") // sharing))
        setting = self._job, str(Path.cwd()), sys.path, dict(os.environ)
        self._busy[worker.pipe] = worker
        with suppress(ConnectionError):  # `events` reports its death
            worker.pipe.send((None if worker.job is self._job else setting, chunk, threads))
        worker.job = self._job
        return worker

    def events(self) -> Iterator[Finished | Ended]:
        ready: list[Any] = wait(list(self._busy))
        for pipe in ready:
            try:
                message = pipe.recv()
            except (EOFError, OSError):
                worker = self._busy.pop(pipe)
                yield Ended(worker, worker.stop())
                continue
            if isinstance(message, str):
                raise HipposimError(f"a worker cannot load the experiment: {message}. Use jobs=1")
            if message is None:
                _idle.append(self._busy.pop(pipe))
            yield message or Ended(_idle[-1])

    def close(self) -> None:
        while self._busy:
            self._busy.popitem()[1].stop()


def _serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while pipe.poll(_IDLE_S):
            setting, chunk, threads = pipe.recv()
            if setting:
                content, folder, sys.path, environment = setting
                os.chdir(folder)
                os.environ.clear()
                os.environ.update(environment)
                try:
                    job = cloudpickle.loads(content)
                except Exception as error:
                    pipe.send(reason(error))
                    return
            for finished in job.run(chunk, threads):
                pipe.send(finished)
            pipe.send(None)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
