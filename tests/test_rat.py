"""The full-scale model. Seeds here were not used for tuning."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hipposim as hs
from hipposim import machine
from hipposim.engines.compiled import memory
from hipposim.experiments.memory_task import MemoryTask, RecallSettings

RAT = hs.load_model("rat")
MEASURED_HZ = {"dg": (0.1, 0.5), "ca3": (0.25, 0.7), "ca3_basket": (7, 46)}


def test_it_has_a_rats_numbers_and_fits_a_laptop():
    sizes = {name: cells.size for name, cells in RAT.populations.items()}
    assert sizes["dg"] >= 1e6 and sizes["ca3"] >= 250_000 and sum(sizes.values()) >= 1.5e6
    fan_ins = [RAT.projections[name].fan_in for name in ("mossy", "perforant", "recurrent")]
    assert fan_ins == [46, 3600, 6000]
    assert sum(each.expected_synapses for each in RAT.projections.values()) >= 8e9
    needs = memory.needs(RAT)
    assert needs.to_start < 1e9 and 6e9 < needs.to_learn < 7e9


@settings(max_examples=4)
@given(st.floats(0.001, 1))
def test_a_smaller_rat_keeps_each_cells_summed_input(scale):
    for name, small in hs.load_model(RAT, {"scale": scale}).projections.items():
        full = RAT.projections[name]
        assert small.target.size == round(scale * full.target.size)
        assert small.fan_in == min(full.fan_in, np.ceil(small.source.size / 4))
        size = "weight" if name == "mossy" else "jump"
        summed = (each.fan_in * each.values(0)[size] for each in (small, full))
        assert next(summed) == pytest.approx(next(summed), abs=0)


def test_learning_is_on_only_while_storing_and_is_refused_if_it_cannot_fit(monkeypatch):
    simulator = hs.build(RAT)
    assert simulator.defaults["recurrent"]["learning"] == 0
    storing = MemoryTask(RecallSettings(), RAT, 0).encoding_switches(simulator)
    monkeypatch.setattr(machine, "free_memory", lambda: 4e9)
    with pytest.raises(hs.HipposimError, match=r"while it learns, needs about 6\.1 GB.*scale=0\.5"):
        simulator.run(hs.Phase("1 ms", storing))
    simulator.checkpoint()  # nothing was lost


def test_a_shuffle_of_billions_is_refused():
    with pytest.raises(hs.HipposimError, match="can shuffle"):
        hs.run("context-recall", model=RAT, set={"control": "shuffled"})


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "seed"), [(1, 2027), (0.1, 2028), (0.1, 2029)])
def test_background_rates_are_in_the_measured_ranges(scale, seed):
    rates = hs.build(hs.load_model(RAT, {"scale": scale}), seed=seed).run("2 s").rates()
    for name, (low, high) in MEASURED_HZ.items():
        assert low < rates[name] < high, name


@pytest.mark.slow
def test_at_a_tenth_context_selects_the_memory_and_recurrence_completes_it():
    data = hs.sweep(
        "context-recall",
        {"context.strength": [0, 1], "lesion": ["none", "recurrent"]},
        model=RAT,
        set={"scale": 0.1, "items": 3, "measure.recruitment": False},
        seeds=[2027],
    ).data.squeeze()
    without, given = data.accuracy.sel(lesion="none")
    assert without < 0.5 and given > 0.9
    intact, cut = data.assembly_correlation[1]
    assert intact > cut + 0.1
