"""Progress on standard error, in a terminal or a notebook. A pipe gets none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

Advance = Callable[[float], None]

_shown: list[Progress] = []  # the one display, which nested bars share


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Advance]:
    """Yields the function that moves the bar on. With no total, it only shows that work goes on."""
    if not show:
        yield lambda _: None
        return
    with _display() as bars:
        task = bars.add_task(escape(label), total=total)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)


@contextmanager
def _display() -> Iterator[Progress]:
    if _shown:
        yield _shown[0]
        return
    console = Console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    if not (console.is_terminal or console.is_jupyter):
        yield bars
        return
    _shown.append(bars)
    try:
        with bars:
            yield bars
    finally:
        _shown.clear()


@contextmanager
def paused() -> Iterator[None]:
    """The display's thread does not run inside the block."""
    for bars in _shown:
        bars.stop()
    try:
        yield
    finally:
        for bars in _shown:
            bars.start()
