"""A sweep's runs on disk: a line of JSON for each, appended as it ends.

A line counts only once it is whole, so a crash or a full disk costs at most the runs in progress.
"""

import json
import math
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from hipposim.errors import HipposimError
from hipposim.results.folders import (
    DRAFT,
    FORMAT,
    POINTS,
    Request,
    differences,
    installed_version,
    reserve,
)

_SYNC_S = 1


@contextmanager
def open_log(folder: Path, request: Request) -> Iterator["Log"]:
    """No other sweep can use the folder until the end of the block."""
    reserve(folder, request)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise HipposimError(
            f"another sweep is using '{folder}'; wait for it, or choose another --out"
        ) from None
    with lock:
        reserve(folder, request)
        for draft in folder.glob(f"{DRAFT}*"):
            shutil.rmtree(draft, ignore_errors=True)
        with (folder / POINTS).open("ab", buffering=0) as file:
            yield Log(folder / POINTS, file, request)


class Log:
    def __init__(self, path: Path, file: IO[bytes], request: Request) -> None:
        self._path, self._file, self._synced = path, file, 0.0
        header = {
            "format": FORMAT,
            **request,
            "versions": {"hipposim": installed_version("hipposim")},
        }
        with path.open("rb") as stored:
            first = stored.readline()
            whole = len(first) + sum(len(line) for line in stored if line.endswith(b"\n"))
        # `reserve` has refused other work that has any result.
        if not first.endswith(b"\n") or differences(_entry(first), header):
            whole = 0
        file.truncate(whole)
        if not whole:
            self._append(header)

    def results(self) -> Iterator[dict[str, Any]]:
        """The runs that have succeeded."""
        with self._path.open("rb") as stored:
            yield from (
                entry
                for entry in map(_entry, stored)
                if entry.keys() >= {"point", "seed", "metrics", "timing"}
            )

    def add(self, entry: Mapping[str, Any]) -> None:
        if "metrics" in entry:
            plain = {k: v if math.isfinite(v) else str(v) for k, v in entry["metrics"].items()}
            entry = {**entry, "metrics": plain}
        self._append(entry)

    def _append(self, entry: Mapping[str, Any]) -> None:
        line = json.dumps(entry, default=str).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]
        if time.monotonic() > self._synced + _SYNC_S:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()


def _entry(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}
