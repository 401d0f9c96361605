"""A file for HDF5 to write to. HDF5 cannot close a file once a write to it has failed."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class _Forgiving(io.FileIO):
    fault: OSError | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        while rest and not self.fault:
            rest = rest[self._attempt(super().write, rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return self._attempt(super().truncate, size)

    def _attempt(self, action: Callable[[Any], int], argument: object) -> int:
        try:
            return action(argument)
        except OSError as error:
            self.fault = self.fault or error
            return 0


@contextmanager
def hdf5_target(path: Path) -> Iterator[io.FileIO]:
    """A full disk raises its OSError at the end of the block."""
    with _Forgiving(path, "w+") as file:
        try:
            yield file
        finally:
            if file.fault:
                raise file.fault
