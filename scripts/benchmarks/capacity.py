"""Time the capacity experiment against plain dense numpy, at 4,000 cells in each context.

Both get the same patterns and loads, and all cores, and must find the same capacity. Our time also
covers the experiment's two controls, which the plain version leaves out.
"""

import time

import numpy as np

import hipposim as hs
from hipposim import seeds
from hipposim.associative.attractors import DENSE_STEPS, GatedNetwork, find_capacity
from hipposim.experiments.capacity import CapacitySettings, conditions

POOL, SEED = 4000, 2027


class PlainNetwork(GatedNetwork):
    def overlap(self, threads: int) -> float:
        states = self.patterns.astype(np.float32)
        for _ in range(DENSE_STEPS):
            fields = states @ self.weights
            states = np.where(fields == 0, states, np.sign(fields))
        return float(np.mean(states * self.patterns, dtype=float))


def plain(values: dict[str, float]) -> float:
    gated = conditions(CapacitySettings.checked(values))["context"]
    rng, per_cell = seeds.stream(SEED, "capacity", "context"), gated.contexts / gated.cells
    curve = find_capacity(
        lambda: PlainNetwork(gated.cells, gated.contexts, POOL, rng),
        gated.guess / per_cell,
        gated.growth,
        gated.criterion,
        threads=1,
    )
    return curve.capacity * per_cell


def main() -> None:
    hs.run("capacity", set={"cells": 200})  # compiles the kernels
    for contexts, fraction in ((1, 1), (10, 0.25), (100, 0.15)):
        values = {"cells": round(POOL / fraction), "contexts": contexts, "pool.fraction": fraction}
        started = time.perf_counter()
        found = hs.run("capacity", set=values, seed=SEED).metrics["patterns_per_cell"]
        middle = time.perf_counter()
        expected = plain(values)
        ours, theirs = middle - started, time.perf_counter() - middle
        assert np.isclose(found, expected), (found, expected)
        print(f"{values}: {found:.3f}; {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
