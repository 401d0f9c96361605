"""Scoring the replay of a stored sequence."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hipposim.analysis.assemblies import MIN_RECRUITED_COUNT, NO_ANSWER, paired_correlations

MIN_RECRUITMENT = 0.4  # tuned: a replay of one arm recruits about 0.2 of each other arm by chance
MIN_RANK_CORRELATION = 0.7


class Replay(NamedTuple):
    """The result of `score_replay`."""

    answer: int  # the index of the replayed sequence, or NO_ANSWER
    recruitment: np.ndarray  # by sequence: the fraction of its cells that fired
    rank_correlation: np.ndarray  # by sequence: Spearman's rho of spike time and position


def score_replay(times: np.ndarray, cells: np.ndarray, positions: np.ndarray) -> Replay:
    """Identify the sequence that a set of spikes replays.

    The candidate is the first sequence in which `MIN_RECRUITMENT` of the cells have fired. It is
    the answer if the rank correlation between the times of all its spikes and the positions of
    their cells is at least `MIN_RANK_CORRELATION`, so a reverse replay is no answer.

    Parameters
    ----------
    times, cells : ndarray
        The time and the cell index of each spike.
    positions : ndarray, sequences by cells
        The position of each cell along each sequence; NaN where the cell is not a member.

    Examples
    --------
    >>> score_replay(np.arange(5), np.arange(5), np.array([[4.0, 3, 2, 1, 0]])).answer
    -1
    """
    first_spike_times = np.full(positions.shape[1], np.inf)
    np.minimum.at(first_spike_times, cells, times)
    recruitment, rank_correlation = np.zeros((2, len(positions)))
    recruitment_times = np.full(len(positions), np.inf)
    for index, is_member in enumerate(~np.isnan(positions)):
        onsets = np.sort(first_spike_times[is_member])
        recruited_count = np.isfinite(onsets).sum()
        recruitment[index] = recruited_count / max(len(onsets), 1)
        if recruited_count >= MIN_RECRUITED_COUNT:
            recruitment_times[index] = onsets[int(np.ceil(MIN_RECRUITMENT * len(onsets))) - 1]
            selected = is_member[cells]
            rank_correlation[index] = _compute_rank_correlation(
                times[selected], positions[index, cells[selected]]
            )
    candidate = int(recruitment_times.argmin())
    is_replayed = (
        np.isfinite(recruitment_times[candidate])
        and rank_correlation[candidate] >= MIN_RANK_CORRELATION
    )
    return Replay(candidate if is_replayed else NO_ANSWER, recruitment, rank_correlation)


def _compute_rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    # Importing scipy.stats for this would add half a second to every command.
    first_ranks, second_ranks = (pd.Series(values).rank().to_numpy() for values in (first, second))
    return float(paired_correlations([first_ranks], [second_ranks])[0])
