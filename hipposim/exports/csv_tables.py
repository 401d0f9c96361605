"""A result as CSV files, one for each kind of data."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from hipposim.exports.frames import long_frames
from hipposim.results.csv_files import write_csv
from hipposim.results.result import Result
from hipposim.results.spikes import Spikes


def write_tables(result: Result, folder: Path) -> None:
    def write(name: str, frames: Iterable[pd.DataFrame]) -> None:
        stem = re.sub(r"[^\w.-]", "_", name)[:200]
        while (folder / f"{stem}.csv").exists():
            stem += "_"
        with (folder / f"{stem}.csv").open("w", encoding="utf-8", newline="") as file:
            for number, frame in enumerate(frames):
                times = frame.filter(regex=r" \(s\)$").columns  # steps x dt has rounding noise
                write_csv(frame.round(dict.fromkeys(times, 10)), file, header=not number)

    write("metrics", [pd.DataFrame(result.metrics.items(), columns=["metric", "value"])])
    if result.table is not None:
        write("table", [result.table])
    for name, values in result.data.items() if result.request["command"] != "sweep" else ():
        write(f"measure_{name}", long_frames(name, values))
    if (recording := result.recording) is None:
        return
    for name in recording.events:
        if not recording.has_spikes:
            write(f"rates_{name}", long_frames("rate", recording.binned_rates(name)))
            continue
        fired = recording.fired(name)
        pieces = fired.pieces() if fired.total else [Spikes(np.empty(0), np.empty(0, int))]
        write(
            f"spikes_{name}",
            (pd.DataFrame({"cell": p.cells, "time (s)": p.steps * recording.dt}) for p in pieces),
        )
    for key, values in recording.variables.items():
        write(f"variable_{key}", long_frames(key, values))
