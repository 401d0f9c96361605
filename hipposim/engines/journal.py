"""Keeps a long run's progress on disk, so that the same request goes on where it was cut off."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hipposim.engines import checkpoints
from hipposim.engines.base import Plan, Simulator
from hipposim.errors import HipposimError
from hipposim.results.folders import UNFINISHED, UNFINISHED_REQUEST, Request, as_json, reserve
from hipposim.results.recording import Recording
from hipposim.results.spikes import Spool

_OWN_FILES = (
    "checkpoint.npz",
    "request.json",
    "spikes-*.bin",
    "samples-*.npz",
    ".*.npz.*.tmp",
    "lock",
)
_FIRST_LEG_UPDATES = 2**33  # some seconds' work, from which the speed is learned
_LEG_S = 60.0
_SAVING_SHARE = 0.05  # of the time, at most


@contextmanager
def open_journal(out: Path, request: Request, simulator: Simulator) -> Iterator["Journal"]:
    """Brings the simulator to any checkpoint in `out`. Save the result before leaving."""
    folder = reserve(out / UNFINISHED, request)
    try:
        lock = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise HipposimError(f"another run is using '{out}'; choose another --out") from None
    with lock:
        reserve(out, request)
        is_finished = False
        try:
            yield Journal(out, request, simulator)
            is_finished = True
        finally:
            if is_finished or not (folder / _OWN_FILES[0]).exists():
                with suppress(OSError):  # a file of the user's keeps the folder
                    for path in [path for pattern in _OWN_FILES for path in folder.glob(pattern)]:
                        path.unlink()
                    folder.rmdir()


class Journal:
    """Runs a plan in legs. The checkpoint is written last, and says how much of the rest counts."""

    def __init__(self, out: Path, request: Request, simulator: Simulator) -> None:
        self._out, self._request, self._simulator = out, request, simulator
        self._folder = out / UNFINISHED
        self._checkpoint = self._folder / _OWN_FILES[0]
        try:
            self._open()
        except HipposimError as error:
            raise HipposimError(f"{error}. To start again, delete '{self._folder}'") from None

    def _open(self) -> None:
        notes: dict[str, Any] = {"spikes": {}, "samples": [], "timing": {}}
        if self._checkpoint.exists():
            notes = checkpoints.read_header(self._checkpoint)["notes"]
            if not (notes and (self._out / UNFINISHED_REQUEST).exists()):
                raise HipposimError(f"'{self._checkpoint}' does not say which run it is of")
            self._simulator.restore(self._checkpoint)
        self._spools = {
            name: Spool(self._folder / f"spikes-{k}.bin", notes["spikes"].get(name, (0, 0)))
            for k, name in enumerate(sorted(self._simulator.circuit.populations))
        }
        self._sample_files: list[str] = notes["samples"]
        self._samples = [checkpoints.read_arrays(self._folder / n) for n in self._sample_files]
        for key, seconds in notes["timing"].items():
            self._simulator.timing[key] += seconds

    def run(self, plan: Plan, leg_steps: int | None, on_save: Callable[[], None]) -> Recording:
        """Without `leg_steps`, a leg lasts about a minute on the clock."""
        simulator = self._simulator
        spools, samples = self._spools, self._samples
        steps = leg_steps or max(1, _FIRST_LEG_UPDATES // simulator.circuit.size)
        while simulator.step < plan.stop:
            leg, started = plan.between(simulator.step, simulator.step + steps), time.perf_counter()
            spikes, sampled = simulator.execute(leg)
            for name, spool in spools.items():
                for piece in spikes[name].pieces():  # type: ignore[union-attr]
                    spool.add(piece)
            samples.append(dict(sampled))
            if leg.stop < plan.stop:
                for probe in plan.synapse_probes:  # every leg ends with a snapshot
                    samples[-1][probe.key] = samples[-1][probe.key][:-1]
                simulated = time.perf_counter()
                self._save(samples[-1])
                on_save()
                wanted_s = max(_LEG_S, (time.perf_counter() - simulated) / _SAVING_SHARE)
                steps = leg_steps or max(1, int(steps * wanted_s / (simulated - started)))
        by_key = defaultdict(list)
        for key, values in (item for each in samples for item in each.items()):
            by_key[key].append(values)
        whole = {key: np.concatenate(parts) for key, parts in by_key.items()}
        return simulator.recording(plan, {n: each.settled() for n, each in spools.items()}, whole)

    def _save(self, samples: dict[str, np.ndarray]) -> None:
        if samples:
            self._sample_files.append(f"samples-{len(self._sample_files)}.npz")
            checkpoints.write_arrays(self._folder / self._sample_files[-1], samples)
        if not self._checkpoint.exists():
            text = json.dumps(as_json(self._request), indent=2)
            (self._out / UNFINISHED_REQUEST).write_text(text + "\n")
        notes = {
            "spikes": {name: spool.mark() for name, spool in self._spools.items()},
            "samples": self._sample_files,
            "timing": self._simulator.timing,
        }
        self._simulator.save_checkpoint(self._checkpoint, notes)
