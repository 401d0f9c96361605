"""Tables as CSV, in which text stays text when a spreadsheet opens it."""

import re
from pathlib import Path
from typing import IO

import pandas as pd

_SIGNED_VALUE = re.compile(r"[-+][\d.]+([eE][-+]?\d+)?\s*\*?\s*[^\W\d]{0,7}")


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r]", cell)
    return f"'{cell}" if is_formula and not _SIGNED_VALUE.fullmatch(str(cell)) else cell


def write_csv(table: pd.DataFrame, file: Path | IO[str], header: bool = True) -> None:
    texts = {n: c.map(_as_text) for n, c in table.items() if c.dtype.kind not in "biuf"}
    safe = table.assign(**texts).rename(columns=_as_text)
    safe.to_csv(file, index=False, header=header, lineterminator="\n")
