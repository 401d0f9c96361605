"""Sweep context strength and lesions in spikes and in rates, on the same seeds, and time both.

python scripts/benchmarks/rate_engine.py [--seeds N] [--out DIR]
"""

import argparse
from pathlib import Path

import hipposim as hs
from hipposim.analysis import mean_and_margin
from hipposim.figures.style import band, colour, grid, legend

STRENGTHS = [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4]
LESIONS = ["none", "recurrent", "perforant", "mossy"]
METRICS = {"accuracy": "Recall accuracy", "assembly_correlation": "Assembly correlation"}
CONTENDERS = {
    "spikes": ("compiled", {}),
    "rates": ("rate", {}),
    "rates, 5 ms": ("rate", {"rate_dt": "5 ms"}),
    "rates, 20 ms": ("rate", {"rate_dt": "20 ms"}),
}


def sweep(engine: str, changes: dict[str, str], seeds: int) -> hs.Result:
    hs.run("context-recall", set={"items": 1, **changes}, engine=engine)  # compiles the kernels
    return hs.sweep(
        "context-recall",
        {"lesion": LESIONS, "context.strength": STRENGTHS},
        set={"measure.recruitment": False, **changes},
        seeds=seeds,
        seed=2027,
        engine=engine,
    )


def interval(samples) -> str:
    return "{:+.3f} ± {:.3f}".format(*mean_and_margin(samples))


def report(name: str, result: hs.Result, spikes: hs.Result) -> None:
    times = (
        f"{k} {result.timing[k]:.1f} ({spikes.timing[k] / result.timing[k]:.1f}x)"
        for k in ("simulate_s", "wall_s")
    )
    print(f"\n{name}:", *times)
    for metric in METRICS:
        values, error = result.data[metric], result.data[metric] - spikes.data[metric]
        for lesion in LESIONS:
            print(
                f"  {metric}, lesion {lesion}:",
                values.sel(lesion=lesion).mean("seed").values.round(2),
            )
            worst = abs(error.sel(lesion=lesion).mean("seed")).argmax("context.strength").item()
            effect = values.sel(lesion=lesion) - values.sel(lesion="none")
            print(
                f"    largest error {interval(error.sel(lesion=lesion)[worst])}",
                f"at {STRENGTHS[worst]};",
                f"effect at 1 {interval(effect.sel({'context.strength': 1}))},",
                f"over the sweep {interval(effect.mean('context.strength'))}",
            )


def draw(results: dict[str, hs.Result], path: Path) -> None:
    figure, axes = grid(
        [f"{metric} {lesion}" for metric in METRICS for lesion in LESIONS], 4, (3.2, 2.8)
    )
    for key, panel in axes.items():
        metric, lesion = key.split()
        for number, name in enumerate(("spikes", "rates")):
            band(
                panel,
                STRENGTHS,
                results[name].data[metric].sel(lesion=lesion),
                color=colour(number),
                label=name,
            )
        panel.set(
            xlabel="Context strength",
            ylabel=METRICS[metric],
            ylim=(0, 1.04),
            title=f"Lesion: {lesion}",
        )
    legend(axes["accuracy mossy"])
    seeds = results["spikes"].data.sizes["seed"]
    error = abs((results["rates"].data - results["spikes"].data).accuracy.mean("seed")).max()
    figure.suptitle(
        f"Accuracy in rates is within {error:.2f} of spikes (95% intervals, {seeds} seeds)"
    )
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path())
    arguments = parser.parse_args()
    results: dict[str, hs.Result] = {}
    for name, contender in CONTENDERS.items():
        results[name] = sweep(*contender, arguments.seeds)
        report(name, results[name], results["spikes"])
    draw(results, arguments.out / "rate-engine.png")


if __name__ == "__main__":
    main()
