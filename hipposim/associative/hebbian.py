"""The Hebbian network of Ponce-Morado, Gunasekaran and Vijayan (sections 2.2 and 5).

EC cells are 0 or 1. As in the paper's outputs, other cells are 1 or -1; one with no input is 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.sparse import csr_array

from hipposim import machine
from hipposim.associative.dynamics import add_outer
from hipposim.errors import HipposimError
from hipposim.settings import Settings

FAMILIAR = 0.75  # tuned: the share of a cue's cells that must lie in one memory

_SETTLING_STEPS = 20
_FEW_WEIGHTS = 100_000  # below this, a sparse product costs more than it saves
_PATIENCE_PRESENTATIONS, _PATIENCE_EPOCHS = 50_000, 10  # with no new best, before giving up


class HebbianOptions(Settings):
    """The paper gives only `dg.size`. The other defaults are tuned."""

    granule_cells: int = Field(1000, alias="dg.size", ge=0, description="Granule cells")
    rate: float = Field(0.2, alias="learning.rate", gt=0, le=100, description="Alpha")
    max_epochs: int = Field(
        2000, alias="epochs.limit", ge=1, le=10**6, description="When to give up"
    )
    mossy_weight: float = Field(
        10,
        alias="mossy.weight",
        ge=0,
        le=1e6,
        description="The sum of a CA3 cell's fixed mossy weights",
    )
    recurrent_weight: float = Field(
        4,
        alias="recurrent.weight",
        ge=0,
        le=1e6,
        description="What a whole output gives each of its own cells",
    )
    recurrence: bool = Field(True, description="false cuts the recurrent synapses, in training too")
    noise_sd: float = Field(
        0, alias="noise.sd", ge=0, le=1e3, description="Gaussian noise on EC in training"
    )
    noise_mean: float = Field(0, alias="noise.mean", ge=-1e3, le=1e3, description="Its mean")
    learning: Literal["delta", "backprop"] = Field("delta", description="The perforant paths' rule")
    inhibition: float = Field(
        0, ge=0, lt=1, description="The share of DG that interneurons silence"
    )
    ca1: bool = Field(False, description="CA1 completes the cue, and EC presents that to CA3")
    control: Literal["none", "no_learning"] = Field(
        "none", description="Present the patterns once, and change no weight"
    )


@dataclass(frozen=True)
class Recall:
    """By cue. `closest` is cues by memories, and a row with none marks an unfamiliar cue."""

    outputs: np.ndarray
    closest: np.ndarray
    completed: np.ndarray | None


def closest_patterns(cues: np.ndarray, memories: np.ndarray) -> np.ndarray:
    """The memories at the smallest angle to each cue, if one of them holds most of its cells."""
    overlap = cues.astype(float) @ memories.T
    nearness = overlap / np.maximum(np.linalg.norm(memories, axis=1), 1e-12)
    closest = nearness >= nearness.max(axis=1, keepdims=True) - 1e-9
    is_held = overlap >= FAMILIAR * np.maximum(cues.sum(axis=1, keepdims=True), 1)
    return np.asarray(closest & (closest & is_held).any(axis=1, keepdims=True))


class HebbianNetwork:
    """Every EC cell reaches every granule and CA3 cell. Each CA3 cell has its own granule group."""

    def __init__(
        self,
        ec_cells: int,
        ca3_cells: int,
        rng: np.random.Generator,
        options: HebbianOptions | None = None,
    ) -> None:
        self.options = options = options or HebbianOptions.checked({})
        count = options.granule_cells
        machine.require_memory(
            24 * (ec_cells + ca3_cells) * (count + ca3_cells), "this network", "Lower dg.size."
        )
        self._rng, self._owner = rng, np.arange(count) % ca3_cells
        self.ec_ca3 = rng.uniform(-1, 1, (ec_cells, ca3_cells))
        self.ec_dg = rng.uniform(-1, 1, (ec_cells, count))
        self._mossy = options.mossy_weight / np.maximum(
            np.bincount(self._owner, minlength=ca3_cells), 1
        )
        self.recurrent = np.zeros((ca3_cells, ca3_cells))
        self.schaffer = np.zeros((ca3_cells + 1, ec_cells))  # the last row is a bias
        self._presentations = 0
        self.traces = np.zeros((0, ec_cells))  # the mean of what each memory presented to EC
        self.errors: list[float] = []  # the share of wrong patterns after each epoch

    def granule_activity(self, ec: np.ndarray) -> np.ndarray:
        is_sparse = self.ec_dg.size > _FEW_WEIGHTS and len(ec) == 1
        drive = (csr_array(ec) if is_sparse else ec) @ self.ec_dg
        activity = np.tanh(drive) if self.options.learning == "backprop" else np.sign(drive)
        if self.options.inhibition and drive.size:
            cut = np.quantile(abs(drive), self.options.inhibition, axis=1, keepdims=True)
            activity *= abs(drive) >= cut
        return np.asarray(activity)

    def feed_forward(self, ec: np.ndarray, dg: np.ndarray) -> np.ndarray:
        groups = len(self._mossy)
        padded = np.zeros((len(dg), -(-dg.shape[1] // groups) * groups))
        padded[:, : dg.shape[1]] = dg
        mossy = padded.reshape(len(dg), -1, groups).sum(axis=1) * self._mossy
        return np.asarray(mossy / (1 - self.options.inhibition) + ec @ self.ec_ca3)

    def _settle(self, drive: np.ndarray) -> np.ndarray:
        activity = np.tanh(drive)
        for _ in range(_SETTLING_STEPS if self.options.recurrence else 0):
            activity += (np.tanh(drive + activity @ self.recurrent) - activity) / 2
        return np.asarray(activity)

    def ca3_activity(self, ec: ArrayLike) -> np.ndarray:
        rows = np.atleast_2d(np.asarray(ec, float))
        if rows.shape[1:] != (len(self.ec_ca3),):
            raise HipposimError(f"give rows of {len(self.ec_ca3)} EC cells, not shape {rows.shape}")
        return np.sign(self._settle(self.feed_forward(rows, self.granule_activity(rows))))

    def train(
        self, inputs: ArrayLike, outputs: ArrayLike, on_epoch: Callable[[float], None] | None = None
    ) -> bool:
        """Present all patterns in each epoch until all give their outputs. Says if they did."""
        patterns, targets = np.asarray(inputs, float), np.where(np.asarray(outputs) > 0, 1.0, -1.0)
        if (patterns.shape[1:], targets.shape) != (
            self.ec_ca3.shape[:1],
            (len(patterns), len(self._mossy)),
        ):
            raise HipposimError(
                f"give a row of {len(self.ec_ca3)} inputs and one of {len(self._mossy)} outputs "
                f"for each pattern, not the shapes {patterns.shape} and {targets.shape}"
            )
        options, self.errors, self.traces = self.options, [], np.zeros_like(patterns)
        is_plastic = options.control != "no_learning"
        for epoch in range(options.max_epochs if is_plastic else 1):
            shown = self._noisy(patterns)
            self.traces += (shown - self.traces) / (epoch + 1)
            for row in self._rng.permutation(len(patterns)) if is_plastic else ():
                self._learn(shown[[row]], targets[[row]])
            wrong = (self.ca3_activity(self._noisy(patterns)) != targets).any(axis=1)
            self.errors.append(float(wrong.mean()))
            if on_epoch:
                on_epoch(1)
            stalled = epoch - int(np.argmin(self.errors))
            if not wrong.any() or stalled >= max(
                _PATIENCE_PRESENTATIONS / len(patterns), _PATIENCE_EPOCHS
            ):
                break
        has_ca1_learned = not options.ca1 or (is_plastic and self._train_ca1(patterns, targets))
        return self.errors[-1] == 0 and has_ca1_learned

    def _noisy(self, patterns: np.ndarray) -> np.ndarray:
        return patterns + self._rng.normal(
            self.options.noise_mean, self.options.noise_sd, patterns.shape
        )

    def error_signals(self, ec: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """T - Y for granule cells and for CA3 cells. A granule cell's T is its CA3 cell's."""
        dg = self.granule_activity(ec)
        ca3, may_learn = (
            self._settle(self.feed_forward(ec, dg)),
            dg != 0 if self.options.inhibition else 1,
        )
        if self.options.learning == "delta":
            return (target[:, self._owner] - dg) * may_learn, target - np.sign(ca3)
        # The gradient of the cross-entropy, with the recurrent input taken as given. A group shares
        # its error, so its step is scaled up.
        error = target - ca3
        return self.options.mossy_weight * error[:, self._owner] * (1 - dg**2) * may_learn, error

    def _learn(self, ec: np.ndarray, target: np.ndarray) -> None:
        self._associate(target)
        for weights, error in zip(
            (self.ec_dg, self.ec_ca3), self.error_signals(ec, target), strict=True
        ):
            add_outer(weights, self.options.rate * ec[0], error[0])

    def _associate(self, target: np.ndarray) -> None:
        """Hebb's rule, while CA3 is held at its target. Each pattern counts once."""
        self._presentations += 1
        product = self.options.recurrent_weight * len(self.traces) * target.T @ target
        self.recurrent += (product / max(target.size - 1, 1) - self.recurrent) / self._presentations
        np.fill_diagonal(self.recurrent, 0)

    def _train_ca1(self, patterns: np.ndarray, targets: np.ndarray) -> bool:
        """By the same rule, CA1 learns to give back each output's EC pattern."""
        for _ in range(self.options.max_epochs):
            for ca3, ec in zip(_with_bias(targets), 2 * patterns - 1, strict=True):
                self.schaffer += self.options.rate * np.outer(
                    ca3, ec - np.sign(ca3 @ self.schaffer)
                )
            if (np.sign(_with_bias(targets) @ self.schaffer) == 2 * patterns - 1).all():
                return True
        return False

    def respond(self, cues: ArrayLike) -> tuple[np.ndarray, np.ndarray | None]:
        """CA3's outputs, and the EC patterns that CA1 completed, if there is one."""
        if not self.errors:
            raise HipposimError("train the network before you give it cues")
        outputs, completed = self.ca3_activity(cues), None
        if self.options.ca1:
            completed = (_with_bias(outputs) @ self.schaffer > 0) & outputs.any(
                axis=1, keepdims=True
            )
            outputs = self.ca3_activity(completed)
        return outputs.astype(np.int8), completed

    def recall(self, cues: ArrayLike) -> Recall:
        outputs, completed = self.respond(cues)
        return Recall(outputs, closest_patterns(np.atleast_2d(cues), self.traces), completed)


def _with_bias(activity: np.ndarray) -> np.ndarray:
    return np.column_stack([activity, np.ones(len(activity))])
