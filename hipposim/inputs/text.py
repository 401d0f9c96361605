"""Text tables as people save them: any common separator, with comments and empty rows."""

import csv
import re
from collections.abc import Callable, Sequence

from hipposim.errors import HipposimError

Row = tuple[int, list[str]]  # a line's number, and its cells

_IGNORED = re.compile(r"\s*(# |#?$|```)")


def decoded_lines(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", "replace").splitlines()


def split_rows(lines: Sequence[str], typical: Callable[[list[str]], str]) -> list[Row]:
    """The rows that are not empty or comments, without the empty columns at their sides.

    `typical` picks a line of data, which shows the separator.
    """
    if "\0" in "".join(lines):
        raise HipposimError("it is not UTF-8 text; save it as CSV in UTF-8")
    kept = [(n + 1, line) for n, line in enumerate(lines) if not _IGNORED.match(line)]
    sample = typical([line for _, line in kept]) if kept else ""
    separator = next((mark for mark in "\t;|," if mark in sample), None)
    rows = []
    for number, line in kept:
        try:
            is_plain = separator is None or '"' not in line
            cells = (
                line.split(separator)
                if is_plain
                else next(csv.reader([line], delimiter=separator or ","))
            )
        except csv.Error:
            raise HipposimError(f"line {number} is not CSV text") from None
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((number, cells))
    while rows and not any(cells[0] for _, cells in rows):
        rows = [(number, cells[1:]) for number, cells in rows]
    return rows


def number(text: str) -> float | None:
    """With a decimal point or comma. None if it is no number."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
