"""Sweep the strength of EC context in sequence recall, with and without recurrence."""

import hipposim as hs

result = hs.sweep(
    "sequence-recall",
    {"context.strength": [0, 0.5, 1, 2], "lesion": ["none", "recurrent"]},
    seeds=2,
)
print(result.data[["accuracy", "ca1_accuracy"]].mean("seed").to_dataframe().round(2))
result.plot().savefig("sweep_context.png")
