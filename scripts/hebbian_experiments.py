"""The experiments and future directions of Ponce-Morado et al., on their Hebbian network."""

import pandas as pd

import hipposim as hs
from hipposim.analysis import mean_and_margin
from hipposim.figures.style import band, colour, grid, legend

SIMILAR = {"ec.size": 40, "ca3.size": 8, "patterns.count": 20}
TASKS = {
    "Table 1": {},
    "10 larger patterns": {
        "ec.size": 40,
        "ca3.size": 20,
        "patterns.count": 10,
        "patterns.activity": 0.25,
    },
    "Exclusive or": {"patterns": "10/01/11", "outputs": "10/10/01", "epochs.limit": 300},
}
OPTIONS = {
    "plain": {},
    "no recurrence": {"recurrence": False},
    "backprop": {"learning": "backprop"},
    "interneurons": {"inhibition": 0.9},
    "CA1": {"ca1": True},
}


def sweep(vary, seeds=100, **options):
    return hs.sweep("hebbian-recall", vary, seeds=seeds, seed=2027, progress=False, **options).data


def summary(data):
    means = {name: mean_and_margin(data[name]) for name in ("converged", "cue_output", "success")}
    texts = {name: f"{mean:.2f} ± {margin:.2f}" for name, (mean, margin) in means.items()}
    return texts | {"median epochs": float(data.epochs.median())}


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame({name: summary(data) for name, data in rows.items()}).T}")


for task, values in TASKS.items():
    show(task, {name: sweep({}, set=values | option) for name, option in OPTIONS.items()})

noise = sweep({"noise.sd": [0, 0.25, 0.5, 0.75, 1], "noise.mean": [0, 0.5]})
granules = sweep({"dg.size": [3, 9, 30, 100, 300, 1000], "recurrence": ["true", "false"]})
similar = sweep({"patterns.overlap": [0, 0.5, 0.75, 0.85, 0.9]}, 20, set=SIMILAR)

figure, axes = grid(["noise", "granules", "similar"], 3, (4.2, 3.6))
for panel, data, metric in (("noise", noise, "epochs"), ("granules", granules, "cue_output")):
    x, line, _ = data[metric].dims
    for number, value in enumerate(data[line].values):
        curve = data.sel({line: value})
        band(axes[panel], data[x], curve[metric], color=colour(number), label=f"{line} = {value}")
        show(f"{line} = {value}, by {x}", {each: curve.sel({x: each}) for each in data[x].values})
    legend(axes[panel])
overlaps = similar["patterns.overlap"].values
show("By overlap", {each: similar.sel({"patterns.overlap": each}) for each in overlaps})
axes["similar"].plot(overlaps, similar.epochs, ".", color=colour(0), alpha=0.4)
axes["similar"].plot(overlaps, similar.epochs.median("seed"), color=colour(0), label="Median")
legend(axes["similar"])
axes["noise"].set(title="Noise slows training", xlabel="SD of the noise on EC", ylabel="Epochs")
axes["granules"].set(
    title="Few granule cells spoil completion",
    xlabel="Granule cells",
    ylabel="Cues with the right output",
    xscale="log",
)
axes["similar"].set(
    title="Similar inputs slow training",
    xlabel="Share of active cells in common",
    ylabel="Epochs (limit 2,000)",
    yscale="log",
)
figure.savefig("hebbian.png", dpi=110)
