"""A simulator's whole state, in memory or in a file."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hipposim import machine
from hipposim.errors import HipposimError, at

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    """A simulator's whole state, spikes in flight included."""

    owner: list[object] = field(repr=False)  # the engine, the seed and the model
    step: int
    state: Any = field(repr=False)

    def save(self, path: Path, notes: Mapping[str, Any] | None) -> None:
        """Write a NumPy archive, whole or not at all."""
        if path.exists():
            with at("only a checkpoint may be replaced"):
                read_header(path)
        header = {"checkpoint": FORMAT, "owner": self.owner, "step": self.step, "notes": notes}
        write_arrays(
            path, {"header": np.array(json.dumps(header, default=str)), **self.state.to_arrays()}
        )


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    try:
        with machine.replacing(path) as file:
            np.savez(file, **arrays)
    except OSError as error:
        raise HipposimError(f"cannot write '{path}' ({error.strerror})") from None


def read_arrays(path: Path, *only: str) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name: archive[name] for name in only or archive.files}
    except OSError as error:
        raise HipposimError(f"cannot read '{path}' ({error.strerror})") from None
    except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        raise HipposimError(f"'{path}' is not a checkpoint, or is damaged") from None


def read_header(path: Path) -> dict[str, Any]:
    text = str(read_arrays(path, "header")["header"])
    try:
        header: dict[str, Any] = json.loads(text)
        version = header["checkpoint"]
    except (ValueError, KeyError, TypeError):
        raise HipposimError(f"'{path}' is not a checkpoint") from None
    if version != FORMAT:
        raise HipposimError(f"'{path}' has checkpoint format {version}; upgrade hipposim")
    return header
