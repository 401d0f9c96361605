"""A result's labelled arrays as flat tables, with the unit in each heading."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

_ROWS_AT_ONCE = 2**18
_SHORT_UNITS = {"second": "s", "hertz": "Hz", "meter": "m", "volt": "V", "amp": "A", "siemens": "S"}


def heading(name: object, values: xr.DataArray) -> str:
    unit = values.attrs.get("units", "1")
    return str(name) if unit == "1" else f"{name} ({_SHORT_UNITS.get(unit, unit)})"


def long_frames(name: object, values: xr.DataArray) -> Iterator[pd.DataFrame]:
    """A row for each value, with its coordinates, in pieces."""
    values = values if values.ndim else values.expand_dims("row")
    described = {dim for each in values.coords.values() for dim in each.dims}
    axes = {dim: values[dim] for dim in values.dims if dim not in described}
    axes |= {key: each for key, each in values.coords.items() if each.ndim == 1}
    ordered = sorted(axes.items(), key=lambda item: values.dims.index(item[1].dims[0]))
    flat = values.values.reshape(-1)
    for first in range(0, max(flat.size, 1), _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, flat.size))
        places = np.unravel_index(rows, values.shape) if flat.size else [rows] * values.ndim
        columns = {
            heading(key, axis): axis.values[places[values.dims.index(axis.dims[0])]]
            for key, axis in ordered
        }
        yield pd.DataFrame(columns | {heading(name, values): flat[rows]})
