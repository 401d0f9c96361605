"""A user's table of time and position."""

from functools import lru_cache
from typing import Any

import numpy as np

from hipposim.errors import HipposimError, at
from hipposim.garbage import uncollected
from hipposim.inputs import tables
from hipposim.inputs.attachments import Attachment, attach
from hipposim.inputs.tables import SECONDS, TIME, Table, named, words
from hipposim.space.paths import Trajectory

MAX_EXTENT_M, MAX_SPEED, MIN_SPEED, MAX_INTERVAL_S = 20, 2, 0.002, 1  # speeds are means, in m/s
JUMP_M, JUMP_SPEED = 0.3, 5  # a step both longer and faster than this is a fault of tracking

_METRES = dict.fromkeys(("m", "meter", "meters", "metres"), 1.0)
_METRES |= {"cm": 1e-2, "centimeters": 1e-2, "mm": 1e-3, "millimeters": 1e-3}
_METRES |= {"in": 0.0254, "inch": 0.0254, "inches": 0.0254, "ft": 0.3048, "feet": 0.3048}
_NAMES = {"time": TIME}
_NAMES |= {axis: {axis, f"{axis}pos", f"pos{axis}"} for axis in "xyz"}
_SECOND_BEST = {"time": {"frame", "frames"}, "x": {"position", "pos", "distance"}}
_PICK = "name the ones to use, as in --set 'path.columns=time,x,y'"
_UNITS = "Name the units in the header, as in 'time (ms), x (cm), y (cm)', or set path.{}_per_unit"


def read_path(
    file: Any,
    seconds_per_unit: float | None = None,
    metres_per_unit: float | None = None,
    names: str | None = None,
) -> Trajectory:
    """Read time, x and, unless it is a linear track, y. Rows with no position are left out.

    `names` picks the columns by their headings, with commas between. Units are the ones given,
    or else the header's, or else seconds and metres.
    """
    return _read(attach(file, "position"), seconds_per_unit, metres_per_unit, names)


@lru_cache(maxsize=4)
@uncollected()
def _read(
    file: Attachment,
    seconds_per_unit: float | None,
    metres_per_unit: float | None,
    names: str | None,
) -> Trajectory:
    with at(f"path '{file.name}'"):
        if file.unit or file.part:
            raise HipposimError("give the file alone; it has keys for its columns and units")
        table = tables.read_table(
            file, lambda row: _picked(row, names) if names else _recognised(row)
        )
        columns = _columns(table, names)
        headings = [table.headings[column] for column in columns]
        values = np.column_stack([table.with_gaps(column) for column in columns])
        kept = np.isfinite(values).all(axis=1)
        if len(columns) == 3:  # trackers write these when they lose the animal
            kept &= ~(np.isin(values[:, 1], (0, -1)) & (values[:, 1] == values[:, 2]))
        if kept.sum() < 2:
            raise HipposimError("it has fewer than two rows with a time and a position")
        scales = [seconds_per_unit or _scale(headings[0], SECONDS)]
        scales += [metres_per_unit or _scale(heading, _METRES) for heading in headings[1:]]
        if scales[1] != scales[-1] and not all(_METRES.keys() & words(h) for h in headings[1:]):
            raise HipposimError("only one of x and y has a unit in the header; give both theirs")
        values, rows = values[kept] * scales, np.flatnonzero(kept)
        for row in rows[1:][np.diff(values[:, 0]) < 0][:1]:
            raise HipposimError(
                f"{table.where(row)}: time runs backwards; sort the rows, and use "
                "no thousands separator"
            )
        positions = np.pad(values[:, 1:], ((0, 0), (0, 3 - len(columns))))
        path = Trajectory(values[:, 0] - values[0, 0], positions, int(np.sum(~kept)))
        _require_plausible(path, table, rows)
        return path


def _columns(table: Table, names: str | None) -> list[int]:
    """The places of time, x and any y."""
    if columns := _picked(table.headings, names) if names else _recognised(table.headings):
        return columns
    if names:
        raise HipposimError(f"no row has all of the headings in path.columns, '{names:.80}'")
    width = len(table.headings)
    if width not in (2, 3) or table.has_header or len(table.title) == width:
        raise HipposimError(f"its columns are not clear; head them time, x and y, or {_PICK}")
    return list(range(width))


def _picked(header: list[str], names: str) -> list[int]:
    wanted, given = [n.strip().lower() for n in names.split(",")], [h.lower() for h in header]
    if len(set(wanted)) != len(wanted) or len(wanted) not in (2, 3):
        raise HipposimError(f"path.columns = '{names:.80}': name time, x and any y, each once")
    if any(given.count(name) > 1 for name in wanted):
        raise HipposimError("a heading in path.columns stands there twice; rename one")
    return [given.index(name) for name in wanted] if {*wanted} <= {*given} else []


def _recognised(header: list[str]) -> list[int]:
    """The places of time, x and any y. There are none if this row is no header."""
    found = {
        name: named(header, known) or named(header, _SECOND_BEST.get(name, set()))
        for name, known in _NAMES.items()
    }
    if len({column for places in found.values() for column in places}) < 2:
        return []
    if found.pop("z"):
        raise HipposimError(f"with a z column, the floor's axes are not clear; {_PICK}")
    for name, places in found.items():
        if len(places) > 1 or (not places and name != "y"):
            which = " and ".join(f"'{header[place]:.30}'" for place in places[:3]) or "no column"
            raise HipposimError(f"{which} could be {name}; {_PICK}")
    return [places[0] for places in found.values() if places]


def _scale(heading: str, known: dict[str, float]) -> float:
    own = words(heading)
    if {"px", "pixel", "pixels", "frame", "frames"} & {*own}:
        kind = "seconds" if known is SECONDS else "metres"
        raise HipposimError(f"'{heading:.30}' is not in {kind}; set path.{kind}_per_unit")
    return next((known[word] for word in reversed(own) if word in known), 1)


def _require_plausible(path: Trajectory, table: Table, rows: np.ndarray) -> None:
    """A wrong unit would otherwise give maps that look fine and mean nothing."""
    interval, extent = np.median(np.diff(path.times)), np.ptp(path.positions, axis=0).max()
    if not path.duration or interval >= MAX_INTERVAL_S:
        raise HipposimError(f"its samples are {interval:g} s apart. {_UNITS.format('seconds')}")
    if extent > MAX_EXTENT_M:
        raise HipposimError(f"it spans {extent:.0f} m. {_UNITS.format('metres')}")
    steps = np.hypot(*np.diff(path.positions, axis=0).T)
    is_jump = steps > np.maximum(JUMP_M, JUMP_SPEED * np.diff(path.times))
    if is_jump.any() and is_jump.mean() < 0.25:  # more are a wrong unit's doing
        raise HipposimError(
            f"{table.where(rows[1:][is_jump][0])}: the animal jumps {steps[is_jump][0]:.2g} m. If "
            "tracking failed there, leave the position empty"
        )
    coarse = path.at(np.linspace(0, path.duration, int(min(2 * path.duration, 1e6)) + 2))
    speed = np.hypot(*np.diff(coarse, axis=0).T).sum() / path.duration
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise HipposimError(f"its mean speed is {speed:.2g} m/s. {_UNITS.format('metres')}")
