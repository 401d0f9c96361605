"""A user's file or array, read once, so that it travels with a model and is saved with a result."""

import hashlib
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hipposim.errors import HipposimError, at

FOLDER = "inputs"
MAX_TEXT_BYTES, MAX_ARRAY_BYTES = 100_000_000, 1_000_000_000
BINARY = (".npy", ".npz")

_OPTIONS = r"(?:#(?P<part>[^#]+?))?(?:\s+in\s+(?P<unit>\S+))?"
_FILE = re.compile(rf"(?P<path>.+\.(?:[ct]sv|txt|dat|gdf|np[yz]|nwb)){_OPTIONS}", re.IGNORECASE)
_STORED = re.compile(rf"(?P<path>{FOLDER}/(?P<digest>[0-9a-f]{{20}})\.\w{{3}}){_OPTIONS}")


class Attachment:
    """As text, it is the place of its copy in a result's folder, which names its content.

    `part` picks a column, and `unit` says what the numbers are in.
    """

    def __init__(self, name: str, content: bytes, suffix: str, part: str = "", unit: str = ""):
        self.name, self.content, self.suffix = name, content, suffix
        self.part, self.unit = part, unit
        self.place = f"{FOLDER}/{hashlib.sha256(content).hexdigest()[:20]}{suffix}"

    def __repr__(self) -> str:
        return self.place + f"#{self.part}" * bool(self.part) + f" in {self.unit}" * bool(self.unit)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attachment) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def names_file(value: object) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and bool(_FILE.fullmatch(value)))


def attach(value: Any, wanted: str, folder: Path = Path()) -> Attachment:
    """From ``FILE[#PART][ in UNIT]``, an array, a sparse matrix, or columns by heading.

    An NWB file can be huge, so only what is `wanted` is kept: spikes, rates or position.
    """
    if isinstance(value, Attachment):
        return value
    if not isinstance(value, str | Path):
        return from_arrays("the array", value)
    given = match.groupdict("") if (match := _FILE.fullmatch(str(value))) else {"path": str(value)}
    path, part, unit = (
        folder / Path(given["path"]).expanduser(),
        *(given.get(key, "") for key in ("part", "unit")),
    )
    suffix = path.suffix.lower() if path.suffix.lower() in (*BINARY, ".nwb") else ".csv"
    with at(f"'{given['path']:.200}'"):
        if len(str(path)) > 1000 or len(path.name) > 200 or not path.is_file():
            raise HipposimError("there is no such file; give a CSV, .npy, .npz or NWB file")
        if suffix == ".nwb":
            from hipposim.inputs.nwb import read_columns

            return from_arrays(path.name, read_columns(path, wanted, part), unit)
        limit = MAX_ARRAY_BYTES if suffix in BINARY else MAX_TEXT_BYTES
        if path.stat().st_size > limit:
            raise HipposimError(f"it is over {limit // 10**6:,} MB; keep fewer rows")
        return Attachment(path.name, path.read_bytes(), suffix, part, unit)


def from_arrays(name: str, value: Any, unit: str = "") -> Attachment:
    file = io.BytesIO()
    if hasattr(value, "to_frame"):
        value = value.to_frame(value.name or "value")
    if hasattr(value, "columns") and value.index.name:
        value = value.reset_index()
    try:
        if sparse.issparse(value):
            sparse.save_npz(file, sparse.coo_array(value), compressed=False)
        elif hasattr(value, "keys"):
            columns = dict(_headed(str(key), value[key]) for key in value)
            np.savez(file, allow_pickle=False, **columns)
        else:
            np.save(file, np.asarray(value, float), allow_pickle=False)
            return Attachment(name, file.getvalue(), ".npy", unit=unit or _unit_of(value))
    except (TypeError, ValueError):
        raise HipposimError("give a file's path, or numbers in rows of equal length") from None
    return Attachment(name, file.getvalue(), ".npz", unit=unit)


def _headed(heading: str, column: Any) -> tuple[str, np.ndarray]:
    unit, numbers = _unit_of(column), np.asarray(column)
    numbers = numbers if numbers.dtype.kind in "iuf" else numbers.astype(float)
    return f"{heading} ({unit})" if unit else heading, numbers


def _unit_of(values: Any) -> str:
    """Of a Brian2 quantity, whose numbers are SI, or of a labelled array."""
    if hasattr(values, "get_best_unit"):
        from brian2 import get_unit

        return repr(get_unit(values.dim)).replace(" ", "")
    return str(getattr(values, "attrs", {}).get("units", ""))


def found_in(value: object) -> Iterator[Attachment]:
    """In nested tables and lists."""
    if isinstance(value, Attachment):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from found_in(item)


def write_all(value: object, folder: Path) -> None:
    for each in found_in(value):
        (folder / FOLDER).mkdir(exist_ok=True)
        (folder / each.place).write_bytes(each.content)


def restored(value: Any, folder: Path, names: Mapping[str, str]) -> Any:
    """A stored value, with the copies in `folder` for the texts that name them."""
    if isinstance(value, dict):
        return {key: restored(item, folder, names) for key, item in value.items()}
    if isinstance(value, list):
        return [restored(item, folder, names) for item in value]
    if not isinstance(value, str) or not (match := _STORED.fullmatch(value)):
        return value
    if match["path"] not in names:
        return value  # a label that looks like a place
    found = attach(value, "", folder)
    if found.place != match["path"]:
        raise HipposimError(f"'{match['path']}' has changed since it was saved")
    found.name = names[found.place]
    return found
