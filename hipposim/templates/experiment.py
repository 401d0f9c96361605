"""An experiment to edit: how does CA3 answer an item, with and without the new interneurons?

Run it with:  python experiment.py
"""

from pathlib import Path

import numpy as np
from brian2 import Hz

import hipposim as hs

HERE = Path(__file__).parent


class ItemResponse(hs.Experiment):
    model = str(HERE / "model.toml")

    class settings(hs.Settings):
        """The experiment's own keys. These and the model's can be set and varied."""

        strength: float = 1
        item_hz: float = 50

    # prepare does not read these, so points that differ only in them share one preparation.
    measuring_keys = ("strength", "item_hz")

    def prepare(self, simulator: hs.Simulator, settings):
        """What comes first, such as learning. `measure` gets the result as `prepared`."""
        return simulator.run(hs.Phase("100 ms"))  # here, only time to settle

    def measure(self, simulator: hs.Simulator, settings, prepared, record) -> hs.Outcome:
        cells = simulator.circuit.populations
        pool = np.arange(cells["ca3"].size) < 0.2 * cells["ca3"].size
        item = np.arange(cells["ec"].size) < 0.1 * cells["ec"].size

        # A phase changes any parameters, for all cells or for each, while it lasts.
        context = {"ca3.context": settings.strength * pool}
        cue = {"ec.rate": (0.5 + settings.item_hz * item) * Hz}
        phases = [hs.Phase("100 ms", context), hs.Phase("400 ms", context | cue)]
        recording = simulator.run(phases, record=record)

        start = recording.start_s  # the clock goes on from any earlier run
        rates = recording.counts("ca3", (start + 0.1, start + 0.5))[0] / 0.4
        metrics = {"rate_hz.pool": rates[pool].mean(), "rate_hz.others": rates[~pool].mean()}
        return hs.Outcome(metrics, recording=recording)


if __name__ == "__main__":
    vary = {"strength": [0, 0.5, 1], "olm_inhibition.gain": [0, 1]}
    # With out="FOLDER", each run is saved as it ends, and a stopped sweep resumes.
    result = hs.sweep(ItemResponse(), vary, seeds=3, progress=True)
    print(result.data.mean("seed").to_dataframe().round(3))
    result.plot().savefig(HERE / "sweep.png")
    print(f"Saved {HERE / 'sweep.png'}")
