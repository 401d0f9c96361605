"""Notices when other programs take the cores, so that helper threads cost more than they give."""

import time

SLICE_S = 0.02  # a few turns of the system's scheduler

_REST_FACTOR = 15  # a trial of the helpers takes this much less time than their rest
_MAX_REST_S = 5.0
_HEALTHY_SHARE = 0.75
_WORTHWHILE_SPEEDUP = 1.3


class Crowding:
    """Judges from the share of the time in which the leading thread was able to work."""

    def __init__(self) -> None:
        self._rest_until = 0.0
        self._strikes = 0
        self._reset()

    def _reset(self) -> None:
        self._clock_s = self._working_s = self._own_share_s = 0.0

    @property
    def is_resting(self) -> bool:
        return time.perf_counter() < self._rest_until

    def observe(self, clock_s: float, working_s: float, own_share: float) -> None:
        """`own_share` is the part of all tiles that the leader took."""
        self._clock_s += clock_s
        self._working_s += working_s
        self._own_share_s += own_share * clock_s
        if self._clock_s >= SLICE_S:
            # Alone, the leader would have needed its working time over its share of the tiles.
            is_held_up = self._working_s < min(
                _HEALTHY_SHARE * self._clock_s, _WORTHWHILE_SPEEDUP * self._own_share_s
            )
            self._strikes = min(self._strikes + 1, 3) if is_held_up else max(self._strikes - 1, 0)
            if is_held_up and self._strikes > 1:  # once is a hiccup
                self._rest_until = time.perf_counter() + min(
                    _REST_FACTOR * self._clock_s, _MAX_REST_S
                )
            self._reset()


crowding = Crowding()  # of the machine, so it outlasts a run
