"""One population's spikes, sorted by step and then by cell: in memory, or in a file."""

import mmap
import os
import tempfile
import weakref
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from hipposim import machine
from hipposim.errors import HipposimError

MAX_IN_MEMORY = 2**19

_PIECE = 2**18
_RECORD = np.dtype([("step", "<i4"), ("cell", "<i4")])


class Spikes(NamedTuple):
    steps: np.ndarray
    cells: np.ndarray

    @property
    def total(self) -> int:
        return len(self.steps)

    def pieces(self) -> Iterator["Spikes"]:
        yield self

    def between(self, start: float, stop: float) -> "Spikes":
        first, last = np.searchsorted(self.steps, np.array([start, stop], self.steps.dtype))
        return Spikes(self.steps[first:last], self.cells[first:last])

    def counts(self, windows: np.ndarray, size: int) -> np.ndarray:
        spans = np.searchsorted(self.steps, windows)
        return np.array([np.bincount(self.cells[a:b], minlength=size) for a, b in spans])


def _unpacked(data: bytes) -> Spikes:
    records = np.frombuffer(data, _RECORD)
    return Spikes(records["step"].copy(), records["cell"].copy())


def _checksum_of(path: Path, size: int) -> int | None:
    if not path.exists() or path.stat().st_size < size:
        return None
    checksum = 0
    with path.open("rb") as file:
        for done in range(0, size, _PIECE):
            checksum = zlib.crc32(file.read(min(_PIECE, size - done)), checksum)
    return checksum


class Spool:
    """Spikes that move to a file once they are many, so that memory stays flat in a long run.

    With a `path`, it goes on from a `mark` of that file.
    """

    def __init__(self, path: Path | None = None, mark: Sequence[int] = (0, 0)) -> None:
        self.total, self._checksum = total, _ = mark
        if path and total and _checksum_of(path, total * _RECORD.itemsize) != self._checksum:
            raise HipposimError(f"'{path}' is missing or damaged")
        self._file: IO[bytes] = (
            path.open("r+b" if total else "w+b")
            if path
            else tempfile.SpooledTemporaryFile(  # noqa: SIM115
                MAX_IN_MEMORY * _RECORD.itemsize, dir=str(machine.cache_folder("spikes"))
            )
        )
        weakref.finalize(self, self._file.close)

    def add(self, spikes: Spikes) -> None:
        records = np.empty(spikes.total, _RECORD)
        records["step"], records["cell"] = spikes
        self._file.seek(self.total * _RECORD.itemsize)
        self._file.write(records.data)
        self._file.flush()
        self.total += spikes.total
        self._checksum = zlib.crc32(records.data, self._checksum)

    def mark(self) -> tuple[int, int]:
        """Put all so far safely on disk. Returns its count and checksum."""
        os.fsync(self._file.fileno())
        return self.total, self._checksum

    def settled(self) -> "Spikes | Spool":
        if self.total > MAX_IN_MEMORY:
            return self
        self._file.seek(0)
        return _unpacked(self._file.read(self.total * _RECORD.itemsize))

    def pieces(self, first: int = 0, last: int | None = None) -> Iterator[Spikes]:
        last = self.total if last is None else last
        return (self._read(k, min(k + _PIECE, last)) for k in range(first, last, _PIECE))

    def between(self, start: float, stop: float) -> Spikes:
        return self._read(self._find(start), self._find(stop))

    def counts(self, windows: np.ndarray, size: int) -> np.ndarray:
        counts = np.zeros((len(windows), size), int)
        for row, window in zip(counts, windows, strict=True):
            for piece in self.pieces(*map(self._find, window)):
                row += np.bincount(piece.cells, minlength=size)
        return counts

    def _find(self, step: float) -> int:
        return bisect_left(range(self.total), step, key=lambda k: self._read(k, k + 1).steps[0])

    def _read(self, first: int, last: int) -> Spikes:
        """Through a map, as threads and forked processes share the file's position."""
        if first == last:
            return _unpacked(b"")
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return _unpacked(mapped[first * _RECORD.itemsize : last * _RECORD.itemsize])

    def __reduce__(self) -> tuple[Any, ...]:
        return Spikes, tuple(self._read(0, self.total))
