"""Binary patterns, a row each, from files, from typed text and from arrays."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from hipposim.errors import HipposimError, at
from hipposim.inputs.text import Row, decoded_lines, split_rows
from hipposim.inputs.text import number as parse_number

MAX_VALUES = 10_000_000
MAX_FILE_BYTES = 30 * MAX_VALUES

_TYPED = re.compile(r"[-+\d\s,;/.\[\]]*\d[-+\d\s,;/.\[\]]*")
_LETTER, _NUMBER = re.compile(r"[^\W\d]"), re.compile(r"[-+.,\d]+([eE][-+]?\d+)?")
_WORDS = {"true": "1", "false": "0"}


def read_patterns(source: Any) -> np.ndarray:
    """Patterns by cells, as booleans. 1 and true are active; 0, -1 and false are not.

    `source` is a CSV or .npy file, an array, or text such as ``"1,0,1; 0,1,1"`` or ``"101/011"``.
    """
    source = str(source) if isinstance(source, int) else source
    if isinstance(source, str) and _TYPED.fullmatch(source):
        with at(f"'{source:.40}'"):
            rows = re.sub(r"\]\s*,?\s*\[|/", ";", source).replace("[", "").replace("]", "")
            return _from_lines(rows.split(";"), "row")
    if not isinstance(source, str | Path):
        return _from_array(source)
    path = Path(source).expanduser()
    with at(source):
        if not path.is_file():
            raise HipposimError(
                "there is no such file. Give a CSV or .npy file, or rows as in 101/011"
            )
        if path.stat().st_size > MAX_FILE_BYTES:
            raise HipposimError(f"it is over {MAX_FILE_BYTES // 10**6} MB; use fewer patterns")
        if path.suffix.lower() != ".npy":
            return _from_lines(decoded_lines(path.read_bytes()), "line")
        try:
            stored = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, OSError):
            raise HipposimError(
                "it is not a .npy file of numbers; save it with numpy.save"
            ) from None
        return _from_array(stored)


def as_text(pattern: np.ndarray) -> str:
    return (pattern.astype(np.uint8) + ord("0")).tobytes().decode()


def _from_array(source: Any) -> np.ndarray:
    if isinstance(source, list | tuple) and source and all(isinstance(r, str) for r in source):
        return _from_lines(list(source), "row")
    try:
        values = np.atleast_2d(np.asarray(source))
        _require_size(values.size)
        values = values.astype(float)
    except HipposimError:
        raise
    except (TypeError, ValueError):
        raise HipposimError("give numbers, in rows of equal length") from None
    if values.ndim != 2 or not values.size:
        raise HipposimError(f"its shape is {values.shape}; give a row for each pattern")
    for row, column in np.argwhere(~np.isin(values, (-1, 0, 1)))[:1]:
        raise HipposimError(
            f"row {row + 1}, column {column + 1}: {values[row, column]:g} is not 1, 0 or -1"
        )
    return _active(values)


def _require_size(count: int) -> None:
    if count > MAX_VALUES:
        raise HipposimError(f"it has over {MAX_VALUES:,} values; use fewer patterns or cells")


def _active(values: np.ndarray) -> np.ndarray:
    if (values == 0).any() and (values == -1).any():
        raise HipposimError("it holds both 0 and -1; use one of them for a silent cell")
    return np.asarray(values == 1)


def _value(text: str) -> float | None:
    value = parse_number(_WORDS.get(text.lower(), text))
    return value if value in (-1, 0, 1) else None


def _from_lines(lines: list[str], unit: str) -> np.ndarray:
    rows = _without_headings(_split(lines))
    if not rows:
        raise HipposimError("it holds no pattern. Write rows of 1 and 0")
    _require_size(sum(len(cells) for _, cells in rows))
    known = {text: _value(text) for text in {text for _, cells in rows for text in cells}}
    for number, cells in rows:
        for column, text in enumerate(cells):
            if known[text] is None:
                is_packed = len(_digits(text)) > 1
                hint = "; put a / or a new line between patterns" if is_packed else ""
                raise HipposimError(
                    f"{unit} {number}, cell {column + 1}: '{text:.30}' is not 1, 0 or -1{hint}"
                )
        if len(cells) != len(rows[0][1]):
            raise HipposimError(
                f"{unit} {number} has {len(cells)} cells, and {unit} {rows[0][0]} has "
                f"{len(rows[0][1])}"
            )
    return _active(np.array([[known[text] for text in cells] for _, cells in rows], np.int8))


def _split(lines: list[str]) -> list[Row]:
    rows = split_rows(lines, lambda kept: max(kept, key=lambda line: line.count("1")))
    return [
        (n, [*cells[:-1], *_digits(cells[-1])] if len(cells) <= 2 else cells) for n, cells in rows
    ]


def _digits(text: str) -> list[str]:
    return list(text) if re.fullmatch("[01]+", text) else [text]


def _without_headings(rows: list[Row]) -> list[Row]:
    """Leave out a title, a header, and a first column of names."""

    def is_heading(cells: list[str]) -> bool:
        named = [text for text in cells if text]
        counts = any(named == [str(n + k) for k in range(len(named))] for n in (0, 1))
        numbers_columns = counts and (len(named) > 2 or named[-1] == "2" or not cells[0])
        has_words = any(map(_LETTER.search, cells)) and not all(map(_NUMBER.fullmatch, named))
        return numbers_columns or (has_words and all(_value(text) is None for text in cells))

    first = next((n for n, (_, cells) in enumerate(rows) if not is_heading(cells)), len(rows))
    body, header = rows[first:], rows[first - 1][1] if first else ["none"]
    is_index = not header[0] and all(len(cells) == len(header) for _, cells in body)
    # A lone letter among numbers may be a slip, such as O for 0.
    is_names = all(_LETTER.search(cells[0]) and _value(cells[0]) is None for _, cells in body)
    is_names &= len(body) > 1 or any(len(cells[0]) > 1 for _, cells in body)
    return [(number, cells[1:]) for number, cells in body] if is_index or is_names else body
