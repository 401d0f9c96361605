"""The places in a model that take a user's file or array."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hipposim.circuit import units
from hipposim.errors import HipposimError, at
from hipposim.inputs.attachments import Attachment, attach, from_arrays, names_file

FILE_KEYS = ("spikes", "rates", "edges")

_SECTIONS = ("populations", "cell_types", "projections", "synapse_types")


def attached(place: tuple[str, ...], value: Any, folder: Path = Path()) -> Any:
    """The value for that place in the tables, with any file read."""
    is_array = (
        sparse.issparse(value) or isinstance(value, list | tuple) or bool(getattr(value, "ndim", 0))
    )
    if len(place) == 3 and place[2] in FILE_KEYS and value is not False:
        return attach(value, place[2], folder)
    if not (is_array or names_file(value) or isinstance(value, Attachment)):
        return value
    is_of_cells = place[0] in _SECTIONS[:2] and place[2:3] == ("parameters",)
    if len(place) != 4 or not (is_of_cells or place[2] == "initial"):
        raise HipposimError(
            "give one value. Values for each cell suit a population's parameters, and those for "
            "each synapse a projection's edges or initial values"
        )
    if isinstance(value, list | tuple) and any(
        isinstance(v, str) or hasattr(v, "dim") for v in value
    ):
        dimension = units.dimension_of(units.normalise(value[0]), {})
        numbers = np.array([units.to_si(each, dimension) for each in value])
        return from_arrays("the list", units.with_unit(numbers, dimension))
    return attach(value, "values", folder)


def with_attachments(
    table: Mapping[str, Any], folder: Path, place: tuple[str, ...] = ()
) -> dict[str, Any]:
    """A model's tables, with every file in them read, relative to `folder`."""
    result = dict(table)
    for key, value in table.items():
        here = (*place, key)
        is_file_key = len(here) == 3 and key in FILE_KEYS
        if here[0] in _SECTIONS and isinstance(value, dict) and not is_file_key:
            result[key] = with_attachments(value, folder, here)
        elif is_file_key or (len(here) == 4 and here[2] in ("parameters", "initial")):
            with at(".".join(map(str, here))):
                result[key] = attached(here, value, folder)
    return result
