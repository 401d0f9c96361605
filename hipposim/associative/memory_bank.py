"""The binary feed-forward network of Ponce-Morado, Gunasekaran and Vijayan (section 2.1)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hipposim import machine
from hipposim.errors import HipposimError

STRONG = 0.8  # the paper's; a weaker synapse transmits nothing
GRANULES_PER_EC_CELL = 8 / 3  # the paper's

_REACHED = STRONG - 1e-9


@dataclass(frozen=True)
class Trial:
    is_familiar: bool
    ca3: np.ndarray
    ca1: np.ndarray


class MemoryBank:
    """CA3 and CA1 have a cell for each EC cell. Granule cells are dealt out among CA3's.

    Attributes
    ----------
    ec_dg : ndarray
        Weights by EC cell and granule cell.
    mossy, schaffer : ndarray
        Each granule cell's weight on its CA3 cell, and each CA3 cell's on its CA1 cell.
    """

    def __init__(
        self,
        cells: int,
        rng: np.random.Generator,
        *,
        granule_cells: int | None = None,
        learning_rate: float = 0.2,
    ) -> None:
        count = granule_cells or math.ceil(cells * GRANULES_PER_EC_CELL)
        machine.require_memory(24 * cells * count, "this network", "Lower dg.size.")
        self.ec_dg, self.mossy, self.schaffer = (
            rng.random((cells, count)),
            np.zeros(count),
            np.zeros(cells),
        )
        self._known: set[bytes] = set()
        self._owner, self._rate = np.arange(count) % cells, learning_rate

    def present(self, pattern: ArrayLike, *, learn: bool = True) -> Trial:
        """The perforant path searches the bank. Only a novel pattern goes through DG."""
        ec = np.asarray(pattern) > 0
        if ec.shape != self.schaffer.shape:
            raise HipposimError(f"give one pattern of {len(self.schaffer)} cells, not {ec.shape}")
        if ec.tobytes() in self._known:
            return Trial(True, ec, self._relay(ec))
        dg = self.ec_dg[ec].max(axis=0, initial=0) >= _REACHED
        ca3 = np.zeros_like(ec)
        ca3[self._owner[dg & (self.mossy >= _REACHED)]] = True
        trial = Trial(False, ca3, self._relay(ca3))
        if learn and ec.any() and (trial.ca1 == ec).all() and (ca3 == ec).all():
            self._known.add(ca3.tobytes())
        elif learn:
            self._learn(ec, dg, ca3)
        return trial

    def _relay(self, ca3: np.ndarray) -> np.ndarray:
        return np.asarray(ca3 & (self.schaffer >= _REACHED))

    def _learn(self, ec: np.ndarray, dg: np.ndarray, ca3: np.ndarray) -> None:
        """The perforant path tells each CA3 cell whether it should have fired."""
        group_fired = np.bincount(self._owner, dg, len(ec)) > 0
        error = (ec & ~group_fired).astype(float) - (ca3 & ~ec)
        self.ec_dg[ec] = np.clip(self.ec_dg[ec] + self._rate * error[self._owner], 0, 1)
        self.mossy = np.minimum(self.mossy + self._rate * (dg & ec[self._owner]), 1)
        self.schaffer = np.minimum(self.schaffer + self._rate * ec, 1)
