"""Attractor networks that are filled with random patterns, and the search for their capacity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from hipposim.associative.dynamics import add_block, settle

DENSE_STEPS = 50  # Podlaski et al.'s
SPARSE_STEPS = 10
SAMPLED_CUES = 200


class Network(Protocol):
    def store(self, count: int) -> None:
        """Add so many patterns to each context."""

    def erase_weights(self) -> None:
        """Return the weights to their state before learning, and keep the patterns."""

    def overlap(self, threads: int) -> float:
        """The mean overlap of recalled states with their patterns."""


class Curve(NamedTuple):
    """Loads and the capacity are in patterns for each context."""

    loads: np.ndarray
    overlaps: np.ndarray
    capacity: float


def find_capacity(
    build: Callable[[], Network],
    guess: float,
    growth: float,
    criterion: float,
    threads: int,
    *,
    is_plastic: bool = True,
) -> Curve:
    """Fill a network step by step. The capacity is where the overlap last falls to `criterion`.

    The `guess` only says where to start. The capacity is 0 if even one pattern is too many.
    With `is_plastic` false, the patterns are tested but leave no weights.
    """
    first = max(1, round(guess / growth**5))
    while True:
        network, loads, overlaps = build(), [0], list[float]()
        while len(overlaps) < 2 or max(overlaps[-2:]) >= criterion:
            loads.append(max(first, loads[-1] + 1, round(loads[-1] * growth)))
            network.store(loads[-1] - loads[-2])
            if not is_plastic:
                network.erase_weights()
            overlaps.append(network.overlap(threads))
        if len(overlaps) > 2 or first == 1:
            break
        first //= 2
    capacity = np.interp(criterion, overlaps[-2:-4:-1], loads[-2:-4:-1]) if len(overlaps) > 2 else 0
    return Curve(np.array(loads[1:]), np.array(overlaps), float(capacity))


def random_subsets(rng: np.random.Generator, count: int, size: int, chosen: int) -> np.ndarray:
    """`count` rows, each of `chosen` different numbers below `size`."""
    return np.array([rng.choice(size, chosen, replace=False) for _ in range(count)])


def _signs(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return 2 * rng.integers(2, size=shape, dtype=np.int8).astype(np.float32) - 1


def _invert_signs(patterns: np.ndarray, fraction: float) -> np.ndarray:
    """Invert the first `fraction` of each row's nonzero cells, rounded up."""
    if not fraction:
        return patterns
    rank = np.cumsum(patterns != 0, axis=1, dtype=np.int32)
    return np.where(rank <= np.ceil(fraction * rank[:, -1:]), -patterns, patterns)


class GatedNetwork:
    """Cells are 1 or -1, and a context switches off all but its own fixed pool.

    All contexts are alike, so only the first pool is simulated, with the weights that every
    context's patterns leave in it.
    """

    def __init__(
        self, cells: int, contexts: int, pool: int, rng: np.random.Generator, cue_noise: float = 0
    ) -> None:
        self._rng, self._cue_noise = rng, cue_noise
        shared = rng.hypergeometric(pool, cells - pool, pool, contexts - 1)
        self._shared = [np.sort(rng.choice(pool, count, replace=False)) for count in shared]
        self.weights, self.patterns = (
            np.zeros((pool, pool), np.float32),
            np.empty((0, pool), np.int8),
        )

    def store(self, count: int) -> None:
        own = _signs(self._rng, (count, len(self.weights)))
        self.patterns = np.vstack([self.patterns, own.astype(np.int8)])
        self.weights += own.T @ own
        for cells in self._shared:
            other = _signs(self._rng, (count, len(cells)))
            add_block(self.weights, cells, other.T @ other)
        np.fill_diagonal(self.weights, 0)

    def erase_weights(self) -> None:
        self.weights.fill(0)

    def overlap(self, threads: int) -> float:
        cues = _invert_signs(self.patterns, self._cue_noise)
        states = settle(self.weights, cues, steps=DENSE_STEPS, threads=threads)
        return float(np.mean(states * self.patterns))


class UngatedNetwork:
    """The control for `GatedNetwork`: each pattern uses as many cells, anywhere, with no context.

    The rest are 0. Recall must also find which cells those are, as the most driven.
    """

    def __init__(
        self, cells: int, active: int, rng: np.random.Generator, cue_noise: float = 0
    ) -> None:
        self._rng, self._active, self._cue_noise = rng, active, cue_noise
        self.weights, self.patterns = (
            np.zeros((cells, cells), np.float32),
            np.empty((0, cells), np.int8),
        )

    def store(self, count: int) -> None:
        new = np.zeros((count, len(self.weights)), np.float32)
        cells = random_subsets(self._rng, count, len(self.weights), self._active)
        np.put_along_axis(new, cells, _signs(self._rng, cells.shape), axis=1)
        self.patterns = np.vstack([self.patterns, new.astype(np.int8)])[:SAMPLED_CUES]
        self.weights += new.T @ new
        np.fill_diagonal(self.weights, 0)

    def erase_weights(self) -> None:
        self.weights.fill(0)

    def overlap(self, threads: int) -> float:
        ties = self._rng.random(len(self.weights), np.float32) / 2
        states = settle(
            self.weights,
            _invert_signs(self.patterns, self._cue_noise),
            steps=DENSE_STEPS,
            active=self._active,
            bias=ties,
            threads=threads,
        )
        return float(np.sum(states * self.patterns) / len(states) / self._active)


@dataclass(frozen=True, kw_only=True)
class SparseDesign:
    """`strength` is the context bias, as a share of what a whole pattern gives a cell of it."""

    cells: int
    contexts: int
    pool: int
    active: int
    connectivity: float
    rule: Literal["clipped", "covariance"]
    strength: float
    cue_fraction: float
    cue_noise: float
    cue_sharers: int
    shuffles_context: bool = False


class SparseNetwork:
    """Cells are 0 or 1, and the most driven fire. A context's patterns lie in its biased pool.

    A cue holds a part of one pattern from each of `cue_sharers` contexts, so it fits them equally.
    """

    def __init__(self, design: SparseDesign, rng: np.random.Generator) -> None:
        self._design, self._rng, cells = design, rng, design.cells
        self.connected = rng.random((cells, cells), np.float32) < design.connectivity
        np.fill_diagonal(self.connected, False)
        self._pools, self._other_pools = (
            random_subsets(rng, design.contexts, cells, design.pool) for _ in range(2)
        )
        self.together = np.zeros((cells, cells), np.float32)  # patterns in which both cells fire
        self._patterns = np.empty((0, design.active), int)  # in turn from each context

    def store(self, count: int) -> None:
        design = self._design
        places = random_subsets(self._rng, count * design.contexts, design.pool, design.active)
        new = self._pools[np.arange(len(places))[:, None] % design.contexts, places]
        self._patterns, ones = (
            np.vstack([self._patterns, new]),
            np.ones((design.active,) * 2, np.float32),
        )
        for pattern in new:
            add_block(self.together, pattern, ones)

    def erase_weights(self) -> None:
        self.together.fill(0)

    def weights(self) -> np.ndarray:
        if self._design.rule == "clipped":
            return np.asarray(self.connected & (self.together > 0), np.float32)
        share, uses = self._design.active / self._design.cells, self.together.diagonal()
        expected = np.float32(share) * (uses - np.float32(share * len(self._patterns) / 2))
        return np.asarray((self.together - expected - expected[:, None]) * self.connected)

    def _cues(self, chosen: np.ndarray) -> np.ndarray:
        design, (rounds, contexts) = self._design, np.divmod(chosen[:, None], self._design.contexts)
        sharers = (
            rounds * design.contexts + (contexts + np.arange(design.cue_sharers)) % design.contexts
        )
        cued = self._patterns[sharers, : max(1, round(design.cue_fraction * design.active))]
        wrong = cued[..., : round(design.cue_noise * cued.shape[-1])]
        wrong[:] = self._rng.integers(design.cells, size=wrong.shape)
        cues = np.zeros((len(cued), design.cells), np.int8)
        np.put_along_axis(cues, cued.reshape(len(cued), -1), 1, axis=1)
        return cues

    def overlap(self, threads: int) -> float:
        design, rng = self._design, self._rng
        chosen = np.resize(rng.permutation(len(self._patterns)), SAMPLED_CUES)
        patterns, cues = self._patterns[chosen], self._cues(chosen)
        bias = rng.random(cues.shape, np.float32) / 1000  # breaks ties
        pools = (self._other_pools if design.shuffles_context else self._pools)[
            chosen % design.contexts
        ]
        bias[np.arange(len(cues))[:, None], pools] += (
            design.strength * design.active * design.connectivity
        )
        states = settle(
            self.weights(),
            cues,
            steps=SPARSE_STEPS,
            active=design.active,
            signed=False,
            bias=bias,
            threads=threads,
        )
        return float(np.take_along_axis(states, patterns, axis=1).sum() / states.sum())
