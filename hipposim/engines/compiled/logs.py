"""The recent spikes of a population, from which kernels read what arrives."""

import numpy as np

from hipposim.errors import HipposimError
from hipposim.results.spikes import Spikes, Spool


class SpikeLog:
    """`cells[starts[r]:starts[r + 1]]` fired in the step of row r.

    The first `history` rows hold the steps before the present stretch, whose spikes may still be
    in flight. There is room for every cell to fire at every step; untouched pages cost nothing.
    """

    def __init__(self, size: int, history: int, steps: int, in_flight: Spikes, now: int) -> None:
        self.history = history
        self.starts = np.zeros(history + steps + 1, np.int64)
        self.cells = np.empty(size * (history + steps), np.int32)
        if not ((in_flight.cells >= 0) & (in_flight.cells < size)).all():
            raise HipposimError("the checkpoint holds spikes of cells that do not exist")
        self._fill(0, history, in_flight.steps - (now - history), in_flight.cells)
        self.spool = Spool()

    def add_input(self, start: int, stop: int, steps: np.ndarray, cells: np.ndarray) -> None:
        self._fill(self.history, stop - start, steps - start, cells)

    def finish_stretch(self, start: int, stop: int) -> None:
        """Keep the spikes from `start` to `stop`, and make the latest ones the history."""
        length = stop - start
        self.spool.add(self._read(self.history, length, start))
        kept = self.starts[length : length + self.history + 1]
        self.cells[: kept[-1] - kept[0]] = self.cells[kept[0] : kept[-1]]
        self.starts[: self.history + 1] = kept - kept[0]

    def in_flight(self, now: int) -> Spikes:
        return self._read(0, self.history, now - self.history)

    def _fill(self, row: int, rows: int, offsets: np.ndarray, cells: np.ndarray) -> None:
        first = self.starts[row]
        self.starts[row + 1 : row + rows + 1] = (
            first + np.bincount(offsets, minlength=rows).cumsum()
        )
        self.cells[first : first + len(cells)] = cells

    def _read(self, row: int, rows: int, first_step: int) -> Spikes:
        starts = self.starts[row : row + rows + 1]
        steps = np.arange(first_step, first_step + rows, dtype=np.int32)
        return Spikes(
            steps.repeat(starts[1:] - starts[:-1]), self.cells[starts[0] : starts[-1]].copy()
        )
