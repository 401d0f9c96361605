"""Give some pyramids a context, present an item to EC, and see which pyramids answer."""

import numpy as np
from brian2 import Hz

import hipposim as hs

circuit = hs.load_model("context", {"mossy.weight": "1.5 nS"})
simulator = hs.build(circuit, seed=1)

pool = np.arange(circuit.populations["ca3"].size) < 480
item = np.arange(circuit.populations["ec"].size) < 100
recording = simulator.run(
    [
        hs.Phase("100 ms", {"ca3.context": pool}),
        hs.Phase("400 ms", {"ca3.context": pool, "ec.rate": np.where(item, 50, 0.5) * Hz}),
        hs.Phase("200 ms"),
    ],
    record=["ca3.v[0]", "recurrent.w"],
)

fired = recording.counts("ca3", (0.1, 0.5))[0] > 0
print(f"{fired[pool].mean():.1%} of biased pyramids fired, and {fired[~pool].mean():.1%} of others")
volts = recording["ca3.v"].sel(time=0.1, method="nearest").item()
print(f"Context lifted pyramid 0 to {1e3 * volts:.1f} mV")
print(f"{(recording['recurrent.w'] > 0.5).sum().item():,} recurrent synapses grew past 0.5")
