"""Spike trains, rates and positions from NWB files, as columns by heading."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hipposim.errors import HipposimError, extra, unknown
from hipposim.inputs.attachments import MAX_ARRAY_BYTES


def read_columns(path: Path, wanted: str, part: str) -> dict[str, np.ndarray]:
    if wanted not in ("spikes", "rates", "position"):
        raise HipposimError("NWB can give spikes, rates or a path; for this, use CSV or .npy")
    pynwb = extra("pynwb", "nwb")
    try:
        with pynwb.NWBHDF5IO(path, "r") as io:
            file = io.read()
            if wanted == "spikes":
                return _spikes(file.units, part)
            kind = pynwb.behavior.SpatialSeries if wanted == "position" else pynwb.TimeSeries
            return _series([o for o in file.objects.values() if isinstance(o, kind)], wanted, part)
    except HipposimError:
        raise
    except Exception as error:  # pynwb has no error class of its own
        raise HipposimError(f"it cannot be read as NWB ({error!s:.200})") from None


def _spikes(units: Any, part: str) -> dict[str, np.ndarray]:
    """Cells are numbered by their row. A column `population` lets `part` pick some."""
    if units is None or "spike_times" not in units.colnames:
        raise HipposimError("it has no units with spike times")
    times = _whole(units.spike_times.data)
    rows = np.repeat(
        np.arange(len(units)), np.diff(units.spike_times_index.data[:], prepend=0).astype(int)
    )
    groups = np.array(
        units["population"][:] if "population" in units.colnames else ["all"] * len(units)
    )
    chosen = _pick(
        {str(name): groups == name for name in dict.fromkeys(groups)}, part, "population"
    )
    kept = chosen[rows]
    return {"cell": (np.cumsum(chosen) - 1)[rows[kept]], "time (s)": times[kept]}


def _series(found: list[Any], wanted: str, part: str) -> dict[str, np.ndarray]:
    fitting = ("hz", "hertz", "spikes/s") if wanted == "rates" else ("m", "cm", "mm", "p", "cent")
    named = {s.name: s for s in found if s.name == part or s.unit.lower().startswith(fitting)}
    series = _pick(named, part, f"series of {wanted}")
    values = _whole(series.data) * series.conversion + series.offset
    values, columns = values.reshape(len(values), -1), {"time (s)": series.get_timestamps()[:]}
    if wanted == "rates":
        return columns | {f"rate ({series.unit})": values}
    return columns | {f"{x} ({series.unit})": v for x, v in zip("xyz", values.T, strict=False)}


def _whole(data: Any) -> np.ndarray:
    if 8 * data.size > MAX_ARRAY_BYTES:
        raise HipposimError(f"its data are over {MAX_ARRAY_BYTES // 10**6:,} MB; keep a part")
    return np.asarray(data[:], float)


def _pick(choices: Mapping[str, Any], part: str, kind: str) -> Any:
    if part and part not in choices:
        raise unknown(kind, part, choices)
    if not choices:
        raise HipposimError(f"it has no {kind}")
    if not part and len(choices) > 1:
        raise HipposimError(f"pick a {kind}, as in FILE.nwb#NAME: {', '.join(sorted(choices))}")
    return choices[part or next(iter(choices))]
