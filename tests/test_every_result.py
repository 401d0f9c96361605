"""Every experiment can be swept, and every result opened, drawn, repeated and exported."""

import numpy as np
import pytest
from test_stored import EQUAL, inspected

import hipposim as hs
from hipposim import dcn
from hipposim.experiments import EXPERIMENTS

pytestmark = pytest.mark.slow

FEW = {"items": 2, "contexts": 2}
SMALL = {
    "context-recall": FEW,
    "sequence-recall": {"items": 1, "contexts": 2},
    "sequence-capacity": {"memories": 2},
    "timescales": FEW,
    "rates": {"duration": "100 ms"},
    "detonation": {"pairs": 20},
    "separation": {"items": 2},
    "completion": {"memories": 2, "presentations": 1, "measure.curve": False},
    "interference": {"pairs": 2, "trials.ab": 1, "trials.ac": 1, "memories": 2},
    "remapping": {"visit_s": 3, "switches": 2},
    "capacity": {"cells": 200, "contexts": 3},
}


def check(result, folder):
    loaded = hs.load_result(folder)
    assert loaded.data.identical(result.data)
    assert len(loaded.plot().axes) == len(result.plot().axes)
    assert hs.rerun(folder, jobs=1).report[-1] == EQUAL
    assert (hs.export(folder, "csv") / "metrics.csv").exists()
    assert not inspected(hs.export(folder, "nwb"))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiments(name, tmp_path, toy_images):
    values = dict(SMALL.get(name, {}))
    if name.startswith("dcn"):
        values = {"data": toy_images, "features": "pixels", "epochs": 20}
    if name == "image-readout":
        values = {"data": toy_images, "features": "pixels", "images.train": 60, "images.test": 40}
    if name == "remapping":
        times = np.arange(0, 10, 0.02)
        values["path"] = tmp_path / "path.npy"
        np.save(values["path"], np.c_[times, np.sin(times) / 4, np.cos(times) / 4])
    alone = hs.run(name, set=values, seed=5, out=tmp_path / "run")
    swept = hs.sweep(name, set=values, seeds=[5, 6], out=tmp_path / "sweep")
    (tmp_path / "path.npy").unlink(missing_ok=True)
    assert swept.table.iloc[0, 1:].tolist() == pytest.approx(
        list(alone.metrics.values()), nan_ok=True, rel=0, abs=0
    )
    check(alone, tmp_path / "run")
    check(swept, tmp_path / "sweep")


@pytest.mark.parametrize("command", ["demo", "compare", "validate", "dcn"])
def test_other_commands(command, tmp_path, toy_images):
    function, options = {
        "demo": (hs.demo, {}),
        "compare": (hs.compare, {"seeds": 2, "strengths": [0, 1], "set": FEW}),
        "validate": (hs.validate, {"only": "T6,T9", "seeds": 2}),
        "dcn": (
            dcn.classify,
            {
                "dataset": "fashion-mnist",
                "data": toy_images,
                "features": "pixels",
                "trials": 2,
                "epochs": 20,
            },
        ),
    }[command]
    check(function(**options, out=tmp_path), tmp_path)
