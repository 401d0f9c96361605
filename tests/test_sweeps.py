import os
import subprocess
import sys

import pandas as pd
import pytest
from brian2 import nS
from conftest import MODELS
from pydantic import Field

import hipposim as hs
from hipposim.engines.compiled import simulator as simulator_module

SMALL = {"items": 2, "contexts": 2}


def test_a_sweep_equals_separate_runs_with_any_number_of_jobs():
    vary = {"context.strength": [1, 0], "mossy.weight": [1.45 * nS, 2 * nS]}
    serial, parallel = (
        hs.sweep("context-recall", vary, seeds=2, set=SMALL, jobs=n) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.table, parallel.table)
    assert serial.table.assembly_correlation.nunique() > 5
    assert serial.data.accuracy.dims == ("context.strength", "mossy.weight", "seed")
    row = serial.table.iloc[-1]
    alone = hs.run("context-recall", seed=row.seed, set=SMALL | {key: row[key] for key in vary})
    assert alone.metrics == row[list(alone.metrics)].to_dict()
    assert serial.data.assembly_correlation[-1, -1, -1] == row.assembly_correlation


def test_points_that_differ_only_at_recall_share_one_encoding():
    shared, separate = (
        hs.sweep("context-recall", {key: [0.5, 0.7, 1]}, set=SMALL).timing["biological_s"]
        for key in ("context.strength", "encoding.context.strength")
    )
    assert separate - shared == pytest.approx(2 * 4 * 0.7)


def test_any_model_can_be_swept_along_an_axis_with_a_unit(tmp_path):
    vary = {"first.i_inject": ["0.3 nA", "0pA", "150 pA"]}
    model, short = MODELS / "synapses.toml", {"duration": "100 ms"}
    data = hs.sweep("rates", vary, model=model, set=short, jobs=1, out=tmp_path).data
    assert data["first.i_inject"].values.tolist() == [300, 0, 150]
    assert data["first.i_inject"].attrs["units"] == "pA"
    assert (data["rate_hz.first"].sortby("first.i_inject").diff("first.i_inject") > 0).all()


def test_a_users_own_experiment_can_be_swept_in_other_processes(tmp_path):
    class Drive(hs.Experiment):
        model = str(MODELS / "synapses.toml")

        class settings(hs.Settings):
            rate: float = Field(10, alias="drive.hz", ge=0)

        def measure(self, simulator, settings, prepared, record):
            phase = hs.Phase("100 ms", {"drive.rate": f"{settings.rate} Hz"})
            return hs.Outcome({"rate": simulator.run(phase, record=record).rates()["first"]})

    rates = hs.sweep(Drive(), {"drive.hz": [0, 80]}, seeds=2, jobs=2, out=tmp_path / "a").data.rate
    assert rates[0].max() < 1 < rates[1].min()
    assert hs.run(Drive(), out=tmp_path / "b").request["parameters"] == {"drive.hz": 10}


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"context.strengh": [1]}, {}, "Did you mean 'context.strength'"),
        ({"context.strength": [1, -1]}, {}, "greater than or equal to 0"),
        ({"context.strength": [1, 1.0]}, {}, "each once"),
        ({"context.strength": []}, {}, "at least one value"),
        ({"context.strength": 1}, {}, "give a list"),
        ({"mossy.weight": ["1 nS", "1000 pS"]}, {}, "are the same"),
        ({"mossy.weight": ["1 nS", "2"]}, {}, "needs a unit of siemens"),
        ({"items": [1]}, {"set": {"items": 2}}, "both varied and set"),
        ({"items": range(1, 2000), "contexts": range(1, 1000)}, {}, "split it"),
        ({}, {"seeds": 0}, "seeds = 0"),
        ({}, {"jobs": 0}, "jobs = 0"),
    ],
)
def test_a_bad_point_is_refused_before_any_is_run(monkeypatch, vary, options, message):
    monkeypatch.delattr("hipposim.sweeps.points.start")
    with pytest.raises(hs.HipposimError, match=message):
        hs.sweep("context-recall", vary, **({"jobs": 1} | options))


def test_ten_strengths_and_weights_need_the_kernels_of_one(monkeypatch):
    sources, real = set(), simulator_module.kernel_address
    monkeypatch.setattr(simulator_module, "kernel_address", lambda s: sources.add(s) or real(s))
    small = {"items": 1, "contexts": 2, "measure.recruitment": False}
    hs.sweep("context-recall", {"context.strength": [1]}, set=small, jobs=1)
    first = set(sources)
    vary = {"context.strength": "0:2:0.5", "mossy.weight": "1.2nS,1.6nS"}
    table = hs.sweep("context-recall", vary, set=small, jobs=1).table
    assert first and sources == first
    assert table.assembly_correlation.nunique() == 10


@pytest.mark.slow
def test_two_sweeps_at_once_from_one_folder_share_a_cold_cache(tmp_path):
    line = f"{sys.executable} -m hipposim sweep rates --set duration=200ms --seeds 4 --jobs 2"
    environment = os.environ | {"HIPPOSIM_CACHE": str(tmp_path / "cache")}
    sweeps = [
        subprocess.Popen([*line.split(), f"--vary=ec.rate={rates}"], cwd=tmp_path, env=environment)
        for rates in ("1Hz,20Hz", "20Hz,30Hz")
    ]
    assert [each.wait() for each in sweeps] == [0, 0]
    one, other = (hs.load_result(f).data.sel({"ec.rate": 20}) for f in tmp_path.glob("runs/*"))
    assert one.equals(other) and one["rate_hz.dg_basket"].all()


def test_points_share_a_preparation_only_if_their_preparation_keys_are_equal():
    prepared_levels = []

    class Threshold(hs.Experiment):
        model = None
        measuring_keys = ("level",)

        class settings(hs.Settings):
            level: int = 0

        def get_preparation_key(self, settings):
            return settings.level > 1

        def prepare(self, simulator, settings):
            prepared_levels.append(settings.level)
            return settings.level > 1

        def measure(self, simulator, settings, prepared, record):
            return hs.Outcome({"is_high": prepared})

    result = hs.sweep(Threshold(), {"level": [0, 2, 1, 3]}, jobs=1)
    assert result.table.is_high.tolist() == [0, 1, 0, 1]
    assert prepared_levels == [0, 2]
