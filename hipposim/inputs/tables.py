"""Columns of numbers under their headings, from text or from NumPy's files."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from scipy import sparse

from hipposim.errors import HipposimError, at
from hipposim.inputs import text
from hipposim.inputs.attachments import BINARY, MAX_ARRAY_BYTES, Attachment

SECONDS = dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
SECONDS |= {"min": 60, "minutes": 60, "ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3}
SECONDS |= {"us": 1e-6, "µs": 1e-6, "μs": 1e-6, "microseconds": 1e-6}
TIME = {"t", "time", "times", "timestamp", "timestamps", "seconds"}

_MISSING = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-"}
_MAX_TITLE_ROWS = 200
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """`headings` are empty texts if there is no header. `shape` is that of a sparse matrix."""

    headings: list[str]
    rows: list[text.Row] | None = None
    arrays: Sequence[np.ndarray] = ()
    title: Sequence[str] = ()  # the row above the data, if it was not taken for a header
    shape: tuple[int, ...] | None = None

    @property
    def has_header(self) -> bool:
        return any(self.headings)

    def where(self, row: int) -> str:
        return f"row {row + 1}" if self.rows is None else f"line {self.rows[row][0]}"

    def named(self, known: Collection[str]) -> list[int]:
        return named(self.headings, known)

    def is_numeric(self, column: int) -> bool:
        return self.rows is None or any(map(_is_number, self._texts(column)[:20]))

    def _texts(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows or ()]

    def with_gaps(self, column: int) -> np.ndarray:
        """A missing value is NaN."""
        if self.rows is None:
            values = np.asarray(self.arrays[column], float)
        else:
            texts = self._texts(column)
            try:
                values = np.array(texts, float)
            except ValueError:
                values = np.array([self._value(*each, column) for each in enumerate(texts)])
                self._require_one_decimal_mark(texts)
        self.refuse(np.isinf(values), f"column {column + 1}: 'inf' is not a number", ", ")
        return values

    def numbers(self, column: int) -> np.ndarray:
        values = self.with_gaps(column)
        self.refuse(np.isnan(values), f"column {column + 1} has no value; fill it in")
        return values

    def indices(self, column: int, size: int | None, what: str) -> np.ndarray:
        """Whole numbers from 0, below `size`."""
        values, limit = self.numbers(column), size or 2**31 - 1
        if self.rows is not None and not all(cells[column].isdigit() for _, cells in self.rows):
            grouped = [re.fullmatch(r"[1-9]\d{0,2}[.,]000", c[column]) for _, c in self.rows]
            if not all(re.search(r"[.,]000$", cells[column]) for _, cells in self.rows):
                self.refuse(
                    np.array(grouped, bool), f"write the {what} with no thousands separator"
                )
        for row in np.flatnonzero((values != np.rint(values)) | (values < 0) | (values >= limit))[
            :1
        ]:
            raise HipposimError(
                f"{self.where(row)}: the {what} {values[row]:.10g} is not a whole number from 0 to "
                f"{limit - 1}; cells count from 0"
            )
        return values.astype(np.int64)

    def refuse(self, is_wrong: np.ndarray, reason: str, joint: str = ": ") -> None:
        for row in np.flatnonzero(is_wrong)[:1]:
            raise HipposimError(f"{self.where(row)}{joint}{reason}")

    def _value(self, row: int, cell: str, column: int) -> float:
        value = np.nan if cell.lower() in _MISSING else text.number(cell)
        if value is None:
            raise HipposimError(
                f"{self.where(row)}, column {column + 1}: '{cell:.30}' is not a number"
            )
        return value

    def _require_one_decimal_mark(self, texts: list[str]) -> None:
        has_comma = np.array(["," in cell for cell in texts])
        if any("." in cell for cell in texts):
            self.refuse(
                has_comma, "this column has both commas and points; use no thousands separator"
            )
        with_commas = (cell for _, cells in self.rows or () for cell in cells if "," in cell)
        if all(map(_GROUPED.fullmatch, with_commas)):
            self.refuse(has_comma, "its comma may mark thousands; remove it, or use a point")


def words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", heading).lower())


def named(header: Iterable[str], known: Collection[str]) -> list[int]:
    return [k for k, heading in enumerate(header) if any(w in known for w in words(heading))]


def read_table(file: Attachment, is_header: Callable[[list[str]], object], width: int = 2) -> Table:
    """The header may stand under a title. A row of data has at least `width` numbers."""
    if file.suffix in BINARY:
        return _from_arrays(file)
    lines = text.decoded_lines(file.content)
    rows = text.split_rows(lines, lambda kept: kept[len(kept) // 2])

    def is_data(cells: list[str]) -> bool:
        return sum(text.number(cell) is not None for cell in cells) >= width

    found = None
    for place, (line, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        with at(f"line {line}"):
            if not all(map(_is_number, cells)) and is_header(header := _rejoined(cells)):
                found = header, rows[place + 1 :]
            elif is_data(cells):
                is_headed = found and len(found[0]) >= len(rows[-1][1])
                if is_headed or _starts_data(rows, place, is_data):
                    break
    if found is None:
        first = next((place for place, (_, cells) in enumerate(rows) if is_data(cells)), None)
        if first is None:
            raise HipposimError("it has no row of numbers")
        above = rows[first - 1] if first else (0, [])
        if any(map(_is_number, above[1])) and len(above[1]) == len(rows[first][1]):
            first -= 1  # a first row with a fault is no title
        headings = [""] * max(len(cells) for _, cells in rows[first:])
        filled = [cell for cell in rows[first][1] if cell]
        if filled == [str(column) for column in range(len(filled))]:  # as pandas writes them
            raise HipposimError(
                f"line {rows[first][0]} may be data, or the numbers of the columns; name the "
                "columns in a header"
            )
        return Table(headings, rows[first:], title=_readable(_rejoined(above[1])) if first else ())
    header, body = found
    if body and _is_units(body[0][1]):
        header = [_with_unit(*pair) for pair in zip_longest(header, body[0][1], fillvalue="")]
        body = body[1:]
    for line in (line for line, cells in body if len(cells) > len(header)):
        raise HipposimError(
            f"line {line} has more cells than the header; decimal commas need ; between columns"
        )
    return Table(_readable(header), body)


def _readable(header: list[str]) -> list[str]:
    if any(re.search("\ufffd[sSmVAF]\\b", heading) for heading in header):
        raise HipposimError("a unit in its header is not UTF-8; write u for micro, as in us")
    return header


def _starts_data(rows: list[text.Row], place: int, is_data: Callable[[list[str]], bool]) -> bool:
    """A title may hold numbers too, but seldom for several rows."""
    return all(is_data(cells) for _, cells in rows[place : place + 5])


def _is_number(cell: str) -> bool:
    return text.number(cell) is not None


def _rejoined(cells: list[str]) -> list[str]:
    """Spaces between columns also split 'x (cm)' in two."""
    return re.sub(r"\n(?=[\[(].*[\])]$)", " ", "\n".join(cells), flags=re.M).split("\n")


def _with_unit(heading: str, unit: str) -> str:
    bare = unit.strip("()[]")
    return (
        heading if bare.lower() in (*_MISSING, *words(heading.lower())) else f"{heading} ({bare})"
    )


def _is_units(cells: list[str]) -> bool:
    is_short = all(len(cell) < 15 and cell.lower() not in ("nan", "na") for cell in cells)
    return is_short and not any(character.isdigit() for cell in cells for character in cell)


def _from_arrays(file: Attachment) -> Table:
    try:
        loaded = np.load(io.BytesIO(file.content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            named_arrays = {n: loaded[n] for n in loaded.dtype.names or ()} or {"": loaded}
        elif sum(entry.file_size for entry in loaded.zip.filelist) > MAX_ARRAY_BYTES:
            raise HipposimError(f"it unpacks to over {MAX_ARRAY_BYTES // 10**6:,} MB")
        elif "format" in loaded:
            return _from_sparse(sparse.load_npz(io.BytesIO(file.content)))
        else:
            named_arrays = {
                re.sub(r"^arr_\d+$", "", n) or " " * k: loaded[n] for k, n in enumerate(loaded)
            }
    except HipposimError:
        raise
    except (ValueError, EOFError, OSError, KeyError, MemoryError, zipfile.BadZipFile):
        raise HipposimError("it is no NumPy file of numbers; save it with numpy.save") from None
    headings, arrays = [], []
    for heading, array in named_arrays.items():
        if heading and not array.ndim:
            continue
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise HipposimError(
                f"{heading.strip() or 'it':.30} holds {array.dtype} of shape {array.shape}; "
                "give rows of numbers"
            )
        columns = array.T if array.ndim == 2 else [array]
        headings += [heading.strip()] * len(columns)
        arrays += list(columns)
    if len({len(array) for array in arrays}) != 1:
        raise HipposimError("give at least one column, and all of the same length")
    return Table(headings, arrays=arrays)


def _from_sparse(matrix: sparse.sparray) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise HipposimError("give a matrix of real numbers, with a row for each source")
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # scipy trusts the indices when it converts
    entries = sparse.coo_array(matrix)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return Table([""] * 3, arrays=[*entries.coords, entries.data], shape=entries.shape)
