"""A result as a Neurodata Without Borders file."""

import hashlib
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pynwb
import xarray as xr
from hdmf.common import DynamicTable, ElementIdentifiers, VectorData, VectorIndex

from hipposim import machine
from hipposim.exports.frames import long_frames
from hipposim.results.hdf5_files import hdf5_target
from hipposim.results.recording import Recording
from hipposim.results.result import Result

_UNITS = {"volt": "volts", "amp": "amperes", "hertz": "Hz", "meter": "meters", "1": "dimensionless"}
_COMPRESSED_FROM = 10**6  # values


def _summary(result: Result) -> str:
    return json.dumps(result.summary(), default=str, sort_keys=True)


def _identifier(result: Result) -> str:
    return "hipposim-" + hashlib.sha256(_summary(result).encode()).hexdigest()[:32]


def holds(path: Path, result: Result) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return "identifier" in file and file["identifier"].asstr()[()] == _identifier(result)


def write(result: Result, path: Path) -> None:
    request = result.request
    what = request.get("experiment") or request["command"]
    model = (request.get("model") or {}).get("name", "no circuit")
    file = pynwb.NWBFile(
        session_description=f"A simulation by hipposim: {what}, {model}",
        experiment_description="Simulated data. The notes hold the run's model and settings.",
        identifier=_identifier(result),
        session_start_time=datetime.fromisoformat(result.finished),
        keywords=["simulation", "hippocampus"],
        notes=_summary(result),
        subject=pynwb.file.Subject(
            subject_id="simulation",
            description="A model, not an animal. NWB requires a species and an age.",
            species="Rattus norvegicus",
            sex="U",
            age="P0D/",
        ),
    )
    metrics = pd.DataFrame(result.metrics.items(), columns=["metric", "value"])
    tables = {"metrics": metrics, "table": result.table}
    for name, values in result.data.items() if request["command"] != "sweep" else ():
        machine.require_memory(40 * values.size * values.ndim, f"'{name}'", "Export it as CSV.")
        tables[f"measure_{name}"] = pd.concat(long_frames(name, values))
    for name, frame in tables.items():
        if frame is not None and len(frame):
            file.add_analysis(_table(name, frame, f"The result's {name.replace('_', ' ', 1)}"))
    if result.recording:
        _add_recording(file, result.recording)
    with (
        hdf5_target(path) as target,
        h5py.File(target, "w") as opened,
        pynwb.NWBHDF5IO(file=opened, mode="w") as io,
    ):
        io.write(file)


def _name(text: object) -> str:
    return re.sub(r"[/:\\]", "_", str(text))


def _stored(values: np.ndarray) -> Any:
    if values.dtype.kind not in "biuf":
        return [str(value) for value in values]
    is_large = values.size > _COMPRESSED_FROM
    return pynwb.H5DataIO(values, compression="gzip", compression_opts=1) if is_large else values


def _table(name: str, frame: pd.DataFrame, description: str) -> DynamicTable:
    reserved = {"id", "name", "description", "columns", "colnames"}
    columns = [
        VectorData(
            name=_name(key) + "_" * (key in reserved),
            description=str(key),
            data=_stored(c.to_numpy()),
        )
        for key, c in frame.items()
    ]
    ids = ElementIdentifiers(name="id", data=_stored(np.arange(len(frame))))
    return DynamicTable(name=_name(name), description=description, columns=columns, id=ids)


def _add_recording(file: Any, recording: Recording) -> None:
    if recording.has_spikes and recording.events:
        file.units = _units(recording)
    for name in recording.events if not recording.has_spikes else ():
        rates = recording.binned_rates(name)
        mean = rates.mean("cell", keep_attrs=True)
        file.add_acquisition(_series(f"mean_rate_{name}", mean, "From this time to the next"))
        _add_values(file, f"rates_{name}", rates)
    for key, values in recording.variables.items():
        if values.size:
            _add_values(file, key, values)


def _add_values(file: Any, key: str, values: xr.DataArray) -> None:
    """NWB takes a series that is wider than long for a mistake, so that becomes a table."""
    axis = {
        name: values[name] for name in (["cell"] if "cell" in values.dims else ["source", "target"])
    }
    columns = _table(f"{key}_columns", pd.DataFrame(axis), f"The cells or synapses of {key}")
    if values.shape[1] <= values.shape[0]:
        file.add_acquisition(_series(key, values, f"Its columns are the rows of {key}_columns"))
    else:
        meaning = f"In {values.attrs['units']}, at each row of {key}_times"
        columns.add_column("values", meaning, _stored(values.values.T))
        times = pd.DataFrame({"time": values.time})
        file.add_analysis(_table(f"{key}_times", times, f"The times of {key}, in seconds"))
    file.add_analysis(columns)


def _series(name: str, values: xr.DataArray, description: str) -> Any:
    times, unit = values.time.values, values.attrs["units"]
    timing: dict[str, Any] = {"timestamps": times}
    if len(times) > 1 and np.ptp(np.diff(times)) < 1e-9:
        timing = {"starting_time": float(times[0]), "rate": round(1 / np.diff(times).mean(), 6)}
    return pynwb.TimeSeries(
        name=name,
        data=_stored(values.values),
        unit=_UNITS.get(unit, unit),
        description=description,
        **timing,
    )


def _units(recording: Recording) -> Any:
    """Every cell, silent ones too, so that rates come out right."""
    total = sum(each.total for each in recording.events.values())
    machine.require_memory(40 * total, "sorting the spikes by cell", "Export them as CSV.")
    times, counts = [], []
    for name, size in recording.sizes.items():
        steps, cells = recording.fired(name).between(recording.start, recording.stop)
        times.append(steps[np.argsort(cells, kind="stable")] * recording.dt)
        counts.append(np.bincount(cells, minlength=size))
    sizes, rows = list(recording.sizes.values()), np.arange(sum(recording.sizes.values()))
    span = np.tile([recording.start_s, recording.stop * recording.dt], (len(rows), 1))
    columns = []
    for name, meaning, data, ends in (
        ("spike_times", "In seconds", np.concatenate(times), np.concatenate(counts).cumsum()),
        ("obs_intervals", "The span of the recording", span, rows + 1),
        ("population", "The cell's population", np.repeat(list(recording.sizes), sizes), None),
        ("cell", "Its number there", np.concatenate([np.arange(size) for size in sizes]), None),
    ):
        columns.append(VectorData(name=name, description=meaning, data=_stored(data)))
        if ends is not None:
            index = _stored(ends.astype(np.uint64))
            columns.append(VectorIndex(name=f"{name}_index", data=index, target=columns[-1]))
    return pynwb.misc.Units(
        name="units",
        description="Simulated cells",
        id=rows,
        columns=columns,
        resolution=recording.dt,
    )
