"""The outcome of a command, and the folder that it is saved in."""

import json
import math
import os
import platform
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hipposim import markup
from hipposim.inputs import attachments
from hipposim.results.csv_files import write_csv
from hipposim.results.folders import (
    DRAFT,
    FILES,
    FORMAT,
    SUMMARY,
    Folder,
    Request,
    installed_version,
    reserve,
)
from hipposim.results.hdf5_files import hdf5_target
from hipposim.results.panels import drawn_on
from hipposim.results.recording import Recording

DPI = 130
ERROR = "error"  # the column of a sweep's table that says why a run failed

_LIBRARIES = ("hipposim", "brian2", "numba", "numpy", "scipy")


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {n: installed_version(n) for n in _LIBRARIES}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """What `simulate`, `run`, `sweep`, `load_result` and the other commands return.

    Attributes
    ----------
    metrics : dict
        Numbers by name.
    data : Dataset
        The labelled arrays behind the metrics and the figure.
    recording : Recording or None
        Spikes and recorded variables, after `simulate` and `run`.
    table : DataFrame or None
        A row for each point and seed, after a sweep.
    report : list of str
        What the experiment found, in words, if it says so.
    request : dict
        All that is needed to repeat the run.
    """

    request: Request
    metrics: dict[str, float]
    timing: dict[str, float]
    draw: Callable[["Result"], Figure]
    data: xr.Dataset = field(default_factory=xr.Dataset)
    recording: Recording | None = None
    table: pd.DataFrame | None = None
    report: Sequence[str] = ()
    versions: Mapping[str, str] = field(default_factory=_versions)
    finished: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    grid_with_results: Mapping[str, Sequence[Any]] | None = None

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of a sweep's table whose runs failed, with the reason in ``error``."""
        if self.table is None or ERROR not in self.table:
            return pd.DataFrame(columns=[ERROR])
        return self.table[self.table[ERROR] != ""]

    def plot(self, ax: Axes | Iterable[Axes] | None = None, panel: int | str = 0) -> Figure:
        """The matplotlib figure that `save` writes.

        Parameters
        ----------
        ax
            Your own axes, or several, to draw on in its place. Their figure is returned.
        panel
            The panel that the first of them gets: its number, from 0 along the rows, or the
            population, variable or sweep's metric that it shows.
        """
        if ax is None:
            return self.draw(self)
        return drawn_on(ax, panel, lambda: self.draw(self))

    def summary(self) -> dict[str, Any]:
        inputs = {each.place: each.name for each in attachments.found_in(self.request)}
        optional = {"inputs": inputs, "grid_with_results": self.grid_with_results}
        return {
            "format": FORMAT,
            "metrics": {k: float(v) if math.isfinite(v) else None for k, v in self.metrics.items()},
            **({"report": list(self.report)} if self.report else {}),
            "timing": self.timing,
            **self.request,
            **{key: value for key, value in optional.items() if value},
            "finished": self.finished,
            "versions": dict(self.versions),
        }

    def save(self, out: Folder) -> Path:
        """Write the summary, the figure and the data. A folder of other work is refused."""
        folder = reserve(out, self.request)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as name:
            draft = Path(name)
            self._write(draft)
            reserve(folder, self.request)
            files = [*draft.glob(f"{attachments.FOLDER}/*"), *(draft / file for file in FILES)]
            files = [file for file in files if file.exists()]
            for file in files:
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            # The summary marks a finished result, so it goes first and comes back last.
            (folder / SUMMARY).unlink(missing_ok=True)
            for file in files:
                place = folder / file.relative_to(draft)
                place.parent.mkdir(exist_ok=True)
                file.replace(place)
        return folder

    def saved_to(self, out: Folder | None) -> "Result":
        if out is not None:
            self.save(out)
        return self

    def _write(self, folder: Path) -> None:
        tree = self.recording.to_tree() if self.recording else xr.DataTree()
        if self.data.variables:
            tree["measures"] = xr.DataTree(self.data)
        if self.table is not None:
            write_csv(self.table, folder / "table.csv")
            columns = {name: ("row", column.to_numpy()) for name, column in self.table.items()}
            tree["table"] = xr.DataTree(xr.Dataset(columns))
        tree.attrs["format"] = FORMAT
        with hdf5_target(folder / "data.nc") as file:
            tree.to_netcdf(file, engine="h5netcdf")
            if self.recording:
                self.recording.append_spikes(file)
        attachments.write_all(self.request, folder)
        self.plot().savefig(folder / "figure.png", dpi=DPI)
        (folder / SUMMARY).write_text(json.dumps(self.summary(), indent=2, default=str) + "\n")

    def _repr_html_(self) -> str:
        what = " ".join(filter(None, map(self.request.get, ("command", "experiment"))))
        metrics = pd.DataFrame(self.metrics.items(), columns=["metric", "value"])
        numbers = markup.table(metrics if self.table is None else self.table)
        return markup.card(what, self.report, markup.image(markup.png(self.plot()), what), numbers)

    def __repr__(self) -> str:
        metrics = ", ".join(f"{name}={value:.3g}" for name, value in [*self.metrics.items()][:20])
        return f"<Result of {self.request['command']}: {metrics}>"
