"""Results as text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hipposim.analysis import mean_and_margin
from hipposim.figures.validation import format_verdict_counts
from hipposim.results.folders import FILES, NETWORK
from hipposim.results.result import ERROR, Result

MAX_ROWS = 60


def show(result: Result, folder: Path) -> None:
    is_sweep = result.request["command"] == "sweep"
    for line in () if is_sweep else result.report:
        print(line)
    if result.table is None:
        width = max(map(len, result.metrics), default=0)
        print(
            "\n".join(
                f"{name:<{width}}  {_number(value)}" for name, value in result.metrics.items()
            )
        )
    elif result.request["command"] == "validate":
        print(_verdicts(result.table))
        if (seed_count := result.data.sizes["seed"]) > 1:
            print(f"Ours: means over {seed_count} seeds, with 95% intervals.")
            print("A measure passes if its whole interval lies inside the range.")
        else:
            print("One seed gives no interval, so no measure can pass; use --seeds 2 or more.")
        print(*format_verdict_counts(result.table), sep="\n")
    else:
        print(_means(result.table))
        for name, value in result.metrics.items():
            if "[" not in name and name not in result.table:
                print(f"{name}: {_number(value)}")
    for line in result.report if is_sweep else ():
        print(line)
    saved = ", ".join(file for file in (*FILES, NETWORK) if (folder / file).exists())
    print(f"Saved in {folder}: {saved}")


def _means(table: pd.DataFrame) -> str:
    """Keys stand before the column of seeds, and metrics after it."""
    columns = [name for name in table if name != ERROR]
    keys, metrics = columns[: columns.index("seed")], columns[columns.index("seed") + 1 :]
    points = table.groupby(keys or np.zeros(len(table)), sort=False).ngroup()
    shown = table[points < MAX_ROWS]
    groups = shown.groupby(keys or np.zeros(len(shown)), sort=False)[metrics]
    lines = [groups.agg(_with_margin).reset_index(drop=not keys).to_string(index=False)]
    if points.max() >= MAX_ROWS:
        lines.append(f"These are the first {MAX_ROWS} of {points.max() + 1:,} points.")
    if (count := table["seed"].nunique()) > 1:
        lines.append(f"Means over {count} seeds, with 95% intervals.")
    return "\n".join(lines)


def _verdicts(table: pd.DataFrame) -> str:
    is_run = table.kind != ""
    shown = table.assign(
        low=[f"{low:.3g} to {high:.3g}" for low, high in zip(table.low, table.high, strict=True)],
        ours=[
            f"{mean:.3g}" + (f" ± {margin:.2g}" if margin > 1e-6 else "")
            for mean, margin in zip(table.ours, table.margin, strict=True)
        ],
    )
    shown.loc[~is_run, ["low", "ours"]] = ""
    shown = shown.drop(columns=["high", "margin"]).rename(columns={"low": "passes"})
    widths = {name: max(len(name), shown[name].str.len().max()) for name in shown}
    lines = [list(widths), *shown.values]
    return "\n".join("  ".join(map(str.ljust, line, widths.values())).rstrip() for line in lines)


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _with_margin(values: Sequence[float]) -> str:
    mean, margin = mean_and_margin(values)
    text = _number(float(mean)) + (f" +/-{margin:.2g}" if margin > 0 else "")
    count = np.sum(~np.isnan(values))
    return f"{text} (n={count})" if 0 < count < len(values) else text
