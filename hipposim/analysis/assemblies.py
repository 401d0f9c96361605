"""Comparing responses with stored assemblies. Arrays are trials (or memories) by cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

NO_ANSWER = -1
HALF_A_SPIKE = 0.5  # a mean count is taken for the nearest whole number of spikes
# Criteria of `identify_memory`. Shuffled weights recruit up to about 0.2 of an assembly.
MIN_EXCESS_RECRUITMENT = 0.25
MIN_RECRUITED_COUNT = 5


def _unit_rows(rows: ArrayLike) -> np.ndarray:
    centred = np.asarray(rows, float) - np.asarray(rows).mean(axis=1, keepdims=True)
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(np.divide(centred, length, out=np.zeros_like(centred), where=length > 0))


def correlations(responses: ArrayLike, assemblies: ArrayLike) -> np.ndarray:
    """Pearson's r of each response with each assembly; 0 where either does not vary."""
    # Not a BLAS product: its threads would spin on after it, and slow the simulation that follows.
    return np.asarray(np.einsum("rc,ac->ra", _unit_rows(responses), _unit_rows(assemblies)))


def paired_correlations(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Pearson's r of each row with the same row of the other; 0 where either does not vary."""
    return np.asarray(np.einsum("rc,rc->r", _unit_rows(first), _unit_rows(second)))


def identify(correlation: np.ndarray) -> np.ndarray:
    """The best-correlated assembly for each response, or -1 if none correlates positively."""
    return np.where(correlation.max(axis=1) > 0, correlation.argmax(axis=1), NO_ANSWER)


class MemoryRecall(NamedTuple):
    """The result of `identify_memory`."""

    answers: np.ndarray  # by trial: the index of the recalled assembly, or NO_ANSWER
    correlation: np.ndarray  # by trial and assembly: Pearson's r over the undriven cells


def identify_memory(responses: ArrayLike, driven: ArrayLike, assemblies: ArrayLike) -> MemoryRecall:
    """Identify the recalled assembly from the cells that the input does not drive by itself.

    The answer is the assembly that correlates best with the response over those cells. It counts
    only if at least `MIN_RECRUITED_COUNT` of its undriven members fire, and if the fraction of them
    that fire exceeds that of the other undriven cells by `MIN_EXCESS_RECRUITMENT`. Correlation
    alone is not enough: unspecific excitation recruits the cells that the input holds just below
    threshold, and those are mostly members.

    Parameters
    ----------
    responses : array, trials by cells
        Spike counts of the intact network.
    driven : array, trials by cells
        Spike counts for the same input with the recurrent synapses cut.
    assemblies : array of bool, memories by cells
        The members of each stored assembly.
    """
    members = np.asarray(assemblies, bool)
    is_undriven = np.asarray(driven) < HALF_A_SPIKE
    is_recruited = is_undriven & (np.asarray(responses) >= HALF_A_SPIKE)
    counts = np.where(is_recruited, np.asarray(responses, float), 0)

    # Each trial has its own subset of cells, so Pearson's r is computed from sums.
    cell_count = is_undriven.sum(axis=1, keepdims=True)
    spike_sum = counts.sum(axis=1, keepdims=True)
    member_count, member_spike_sum = (
        np.einsum("rc,ac->ra", values, members, dtype=float) for values in (is_undriven, counts)
    )
    spike_variance = cell_count * (counts**2).sum(axis=1, keepdims=True) - spike_sum**2
    scale = np.sqrt(np.maximum(spike_variance, 0) * member_count * (cell_count - member_count))
    covariance = cell_count * member_spike_sum - spike_sum * member_count
    correlation = np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)

    best = identify(correlation)
    is_member = members[best]
    excess = _compute_fraction(is_recruited, is_undriven & is_member)
    excess -= _compute_fraction(is_recruited, is_undriven & ~is_member)
    recruited_count = (is_recruited & is_member).sum(axis=1)
    is_recalled = (excess >= MIN_EXCESS_RECRUITMENT) & (recruited_count >= MIN_RECRUITED_COUNT)
    return MemoryRecall(np.where(is_recalled, best, NO_ANSWER), correlation)


def _compute_fraction(fired: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return, for each trial, the fraction of `cells` that fired; 0 if there are none."""
    return np.asarray((fired & cells).sum(axis=1) / np.maximum(cells.sum(axis=1), 1))


def recruitment(intact: np.ndarray, lesioned: np.ndarray, members: np.ndarray) -> float:
    """Of the `members` that are silent in the lesioned run, the fraction that fire when intact.

    It is 0 if there are no such cells.
    """
    silent = members & (lesioned < HALF_A_SPIKE)
    return float((intact[silent] >= HALF_A_SPIKE).mean()) if silent.any() else 0.0


class Completed(NamedTuple):
    """A value for each trial. With nothing to recruit or to complete, it is 0."""

    recruitment: np.ndarray  # the share that fire, of the members that the cue did not drive
    false_recruitment: np.ndarray  # the same, of the other cells
    completion: np.ndarray  # (r_out - r_in)/(1 - r_in), by which cells fire
    count_completion: np.ndarray  # the same, by how often they fire


def completion(responses: np.ndarray, driven: np.ndarray, members: np.ndarray) -> Completed:
    """Compare spike counts with those that the cue drives alone, as with recurrence cut."""
    fired, was_driven = responses >= HALF_A_SPIKE, driven >= HALF_A_SPIKE

    def closed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        r_in, r_out = paired_correlations(before, members), paired_correlations(after, members)
        has_gap = ~(was_driven == members).all(axis=1) & (r_in < 1 - 1e-9)
        return np.asarray(np.divide(r_out - r_in, 1 - r_in, out=0 * r_in, where=has_gap))

    return Completed(
        _compute_fraction(fired, members & ~was_driven),
        _compute_fraction(fired, ~members & ~was_driven),
        closed(was_driven, fired),
        closed(driven, responses),
    )
