"""Lets a user's axes stand in for the panels of any figure, so that no figure need know of them."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim.errors import HipposimError, unknown

_given: ContextVar[list[Any]] = ContextVar("axes")  # the first panel and the axes, until used


def drawn_on(axes: Axes | Iterable[Axes], first: int | str, draw: Callable[[], Figure]) -> Figure:
    own = list(np.ravel(np.array(axes, object)))
    if not own or not all(isinstance(each, Axes) for each in own):
        raise HipposimError("give matplotlib axes, as from plt.subplots()")
    token = _given.set(waiting := [first, own])
    try:
        draw()
    finally:
        _given.reset(token)
    if waiting:
        raise HipposimError("this experiment makes its own figure; call plot() with no axes")
    figure: Figure = own[0].figure.figure
    return figure


def with_users_axes(panels: dict[Any, Axes]) -> dict[Any, Axes]:
    if not (given := _given.get([])):
        return panels
    (first, own), names = given, [str(name).strip() for name in panels]
    given.clear()
    if isinstance(first, str) and first not in names:
        raise unknown("panel", first, names)
    start = names.index(first) if isinstance(first, str) else first
    if not 0 <= start <= len(names) - len(own):
        raise HipposimError(f"this figure has the panels 0 to {len(names) - 1}: {', '.join(names)}")
    return panels | dict(zip(list(panels)[start:], own, strict=False))
