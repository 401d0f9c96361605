"""Context recall at full scale, with two controls on each seed's one encoding.

    python scripts/rat_recall.py [--seeds 3] [--scale 1] [--out rat_recall.csv]

At scale 1 it needs 8 GB, and about 25 minutes for each seed on two cores.
"""

import argparse

import pandas as pd

import hipposim as hs
from hipposim.analysis import mean_and_margin
from hipposim.experiments import EXPERIMENTS
from hipposim.seeds import replicates

CONDITIONS = {
    "context": {},
    "no context": {"context.strength": 0},
    "no recurrence": {"lesion": "recurrent"},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--scale", type=float, default=1)
parser.add_argument("--out", default="rat_recall.csv")
arguments = parser.parse_args()

recall, rows = EXPERIMENTS["context-recall"], []
for seed in replicates(2027, arguments.seeds):
    simulator = hs.build(hs.load_model("rat", {"scale": arguments.scale}), seed=seed)
    stored = recall.prepare(simulator, recall.settings())
    learned = simulator.checkpoint()
    for condition, values in CONDITIONS.items():
        simulator.restore(learned)
        settings = recall.settings.checked({"measure.recruitment": False, **values})
        metrics = recall.measure(simulator, settings, stored, ()).metrics
        rows.append({"condition": condition, "seed": seed, **metrics})
        pd.DataFrame(rows).to_csv(arguments.out, index=False)
        print(rows[-1], flush=True)
    del learned

table = pd.DataFrame(rows).drop(columns="seed").groupby("condition", sort=False)
print(table.agg(lambda values: "{:.2f} ± {:.2f}".format(*mean_and_margin(values))).T)
