"""Random streams keyed by name, so that adding or reordering parts never changes the others."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from hipposim.errors import HipposimError

MAX_SEEDS = 10_000
REPORTING_ROOT = 2027  # nothing is tuned on its seeds


def check_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise HipposimError(f"seed = {seed!r}: use a whole number from 0 to 2**63 - 1")
    return int(seed)


def _sequence(seed: int, *names: object) -> np.random.SeedSequence:
    label = int.from_bytes("/".join(map(str, names)).encode(), "little")
    return np.random.SeedSequence(check_seed(seed), spawn_key=(label,))


def stream(seed: int, *names: object) -> np.random.Generator:
    """The generator that belongs to a seed and a name."""
    return np.random.default_rng(_sequence(seed, *names))


def hash_key(seed: int, *names: object) -> int:
    """A 32-bit key for the counter-based draws inside kernels."""
    return int(_sequence(seed, *names).generate_state(1)[0])


def replicates(root: int, seeds: int | Sequence[int] | None) -> list[int]:
    """`root` alone, the listed seeds, or so many spawned from `root`.

    A longer spawned list starts with the shorter one.
    """
    if seeds is None:
        return [check_seed(root)]
    if np.iterable(seeds):
        listed = [check_seed(seed) for seed in seeds]
        if not listed or len(set(listed)) < len(listed):
            raise HipposimError(f"seeds = {listed}: give at least one seed, and each only once")
        return listed
    if not isinstance(seeds, Integral) or not 1 <= seeds <= MAX_SEEDS:
        raise HipposimError(f"seeds = {seeds!r}: use a whole number from 1 to {MAX_SEEDS:,}")
    words = _sequence(root, "replicates").generate_state(2 * int(seeds))
    return list(dict.fromkeys(words.tolist()))[:seeds]
