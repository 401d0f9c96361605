"""A saved result, read back whole."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from hipposim import machine
from hipposim.errors import HipposimError, at
from hipposim.inputs import attachments
from hipposim.results.folders import FORMAT, POINTS, SUMMARY, UNFINISHED_REQUEST, Folder
from hipposim.results.recording import Activity, ExpectedSpikes, Recording
from hipposim.results.result import Result
from hipposim.results.spikes import MAX_IN_MEMORY, Spikes, Spool


def read_result(out: Folder, draw: Callable[[Result], Figure]) -> Result:
    folder = Path(out).expanduser()
    folder = folder.parent if folder.name == SUMMARY else folder
    with at(f"'{folder}'"):
        if not (folder / SUMMARY).is_file():
            for file in (file for file in (POINTS, UNFINISHED_REQUEST) if (folder / file).exists()):
                raise HipposimError(
                    f"its work is unfinished; repeat the command (it is at the top of {file})"
                )
            raise HipposimError(f"it has no {SUMMARY}; give the folder of a result")
        try:
            return _read(folder, draw)
        except HipposimError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise HipposimError(
                f"{SUMMARY} or data.nc is damaged, or not hipposim's ({error!r:.200})"
            ) from None


def _read(folder: Path, draw: Callable[[Result], Figure]) -> Result:
    summary = json.loads((folder / SUMMARY).read_bytes())
    if (found := summary.pop("format")) != FORMAT:
        raise HipposimError(f"it has format {found!r:.20}; upgrade hipposim to open it")
    metrics = {k: np.nan if v is None else float(v) for k, v in summary.pop("metrics").items()}
    own = {key: summary.pop(key) for key in _OWN_KEYS if key in summary}
    names = summary.pop("inputs", {})
    with xr.open_datatree(folder / "data.nc", engine="h5netcdf", decode_timedelta=False) as tree:
        lazy = [node for node in tree.subtree if not node.path.startswith("/spikes")]
        size = sum(node.to_dataset().nbytes for node in lazy)
        machine.require_memory(
            size, "this result", "Open data.nc with xarray, which reads in parts."
        )
        return Result(
            request=attachments.restored(summary, folder, names) | {"command": summary["command"]},
            metrics=metrics,
            data=_loaded(tree["measures"]) if "measures" in tree else xr.Dataset(),
            table=_table(tree["table"]) if "table" in tree else None,
            recording=_recording(tree) if "dt_s" in tree.attrs else None,
            draw=draw,
            **own,
        )


_OWN_KEYS = ("timing", "report", "versions", "finished", "grid_with_results")


def _loaded(node: Any) -> xr.Dataset:
    dataset: xr.Dataset = node.to_dataset(inherit=False).load().drop_encoding()
    return dataset


def _table(node: Any) -> pd.DataFrame:
    return pd.DataFrame({name: column.values for name, column in _loaded(node).items()})


def _recording(tree: xr.DataTree) -> Recording:
    dt = float(tree.attrs["dt_s"])
    start, stop = (round(tree.attrs[key] / dt) for key in ("start_s", "stop_s"))
    groups = {k: tree[k].children if k in tree else {} for k in ("spikes", "rates", "variables")}
    events: dict[str, Activity] = {n: _spikes(node, dt) for n, node in groups["spikes"].items()}
    sizes = {name: int(node.attrs["size"]) for name, node in groups["spikes"].items()}
    for name, node in groups["rates"].items():
        rates = _loaded(node)["rate"]
        edges = np.append(rates.time, rates.end[-1])
        counts = rates.values * np.diff(edges).astype(np.float32)[:, None]
        events[name] = ExpectedSpikes(np.rint(edges / dt).astype(int), counts)
        sizes[name] = rates.sizes["cell"]
    variables = {
        key: _loaded(node)["value"].rename(key) for key, node in groups["variables"].items()
    }
    return Recording(dt, start, stop, sizes, events, variables)


def _spikes(node: Any, dt: float) -> Spikes | Spool:
    spool = Spool()
    for first in range(0, node["cell"].size, MAX_IN_MEMORY):
        times, cells = (node[key][first : first + MAX_IN_MEMORY].values for key in ("time", "cell"))
        spool.add(Spikes(np.rint(times / dt), cells))
    return spool.settled()
