"""The whole circuit, on one seed. test_science.py holds the claims over many."""

import numpy as np
import pynapple as nap
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hipposim as hs
from hipposim import analysis
from hipposim.experiments.context_input import Course

SEED = 11
WITHOUT_EC = "temporoammonic+context_ca1"
SHORT_LISTS = {"pairs": 5, "trials.ab": 1, "trials.ac": 2, "memories": 4}
INTERFERENCE_MEMORY_METRICS = ("memory_accuracy", "ab_memory_accuracy", "ac_memory_accuracy")


def recall(vary, model="hippocampus", **fixed):
    settings = {"measure.recruitment": False} | fixed
    result = hs.sweep("context-recall", vary, model=model, set=settings, seed=SEED, progress=False)
    return result.data.isel(seed=0)


def test_ec_spikes_select_the_memory_and_ca1_reads_it_from_ca3():
    data = recall({"control": ["none", "unfamiliar", "shuffled_schaffer"]}, lesion=WITHOUT_EC)
    assert data.accuracy[1] < 0.5 < 0.8 < data.accuracy[0]
    assert data.ca1_accuracy[2] < 0.25 < 0.7 < data.ca1_accuracy[0]
    assert data.context_alone_rate_hz[0] < 0.05


def test_a_context_that_comes_too_late_selects_nothing():
    data = recall({"context.switch_ms": [0, 290]}, items=3)
    assert data.accuracy[1] < 0.2 < 0.7 < data.accuracy[0]


@pytest.mark.long
def test_ec_recalls_without_mossy_fibres_only_as_a_cue():
    data = recall({"ec_as_cue": [0, 1]}, lesion="mossy", items=3, contexts=2)
    assert data.accuracy[0] == 0 and data.accuracy[1] > 0.6


@given(st.floats(-1, 0.3), st.floats(0, 0.5), st.none() | st.floats(0, 0.3))
def test_a_course_fills_its_trial_and_gives_the_area_under_its_ramp(onset, ramp, switch):
    course = Course(onset, ramp, switch)
    seconds, has_item, former, given = np.array(course.pieces(0.3, 2e-4)).T
    assert seconds.sum() == pytest.approx(course.lead + 0.3, abs=2e-4)
    assert seconds @ has_item == pytest.approx(0.3) and seconds.min() > 1e-4
    rising = min(ramp, 0.3 - onset)
    area = 0.3 - onset - rising + (rising**2 / 2 / ramp if ramp else 0)
    assert seconds @ (former + given) == pytest.approx(area, abs=5e-4)
    assert switch is not None or not former.any()


def test_synapses_learn_in_one_half_of_theta_and_transmit_in_the_other():
    simulator = hs.build("hippocampus", seed=SEED)
    naive, found = simulator.checkpoint(), []
    for start in (150, 212):  # the middle of each half of the second cycle
        simulator.restore(naive)
        simulator.set_weights("schaffer.w", np.full(len(simulator.edges("schaffer").sources), 0.5))
        pulses = [f"{cells}[:50]=3nA,{start}ms,{start + 10}ms" for cells in ("ca3", "ca1")]
        recording = simulator.run("240 ms", record=["schaffer.w", "ca1.g_exc[50:]"], inject=pulses)
        spikes = recording.rates()["ca3"]
        peak = float(recording["ca1.g_exc"].mean("cell").max())
        found.append((spikes, float(abs(recording["schaffer.w"] - 0.5).max()), peak))
    (fired, learned, silent), (fired_too, unlearned, heard) = found
    assert fired > 0 and fired_too > 0
    assert learned > 0.3 and unlearned == 0 and heard > 10 * silent


def test_completion_of_injected_cues_needs_the_learned_weights(tmp_path):
    settings = {"cue.source": "ca3", "memories": 8, "presentations": 2, "measure.curve": False}
    found = hs.run("completion", set=settings, seed=SEED, out=tmp_path).metrics
    assert found["completion.shuffled"] < 0.1 < 0.8 < found["completion.intact"]
    assert found["false_recruitment.intact"] < 0.01


def test_completion_of_ec_cues_and_the_choice_without_ca3():
    result = hs.run("completion", set={"memories": 5, "contexts": 1}, seed=SEED)
    found, choice = result.metrics, result.data.choice.mean("cue")
    assert found["recruitment.intact"] > 3 * found["recruitment.shuffled"] + 0.1
    assert found["false_recruitment.intact"] < 0.05
    assert (choice.sel(loss=0) > 0.8).all() and (choice.sel(loss=1) < 0.55).all()
    assert len(result.plot().axes) == 3


def test_strength_leaves_what_is_stored_as_it_is():
    values = {"memories": 2, "measure.curve": False}
    data = hs.sweep("completion", {"context.strength": [0, 1]}, set=values, jobs=1).data
    assert data.assembly_size[0] == data.assembly_size[1]
    assert data["recruitment.intact"][0] < data["recruitment.intact"][1]


def test_the_measure_of_completion_by_hand():
    members, driven = np.arange(100)[None] < 20, 1 * (np.arange(100)[None] < 10)
    fired = 1 * ((np.arange(100)[None] < 15) | (np.arange(100) == 99))
    r_in, r_out = (np.corrcoef(each[0], members[0])[0, 1] for each in (driven, fired))
    expected = (0.5, 1 / 80, *[(r_out - r_in) / (1 - r_in)] * 2)
    assert np.ravel(analysis.completion(fired, driven, members)) == pytest.approx(expected)
    assert not np.any(analysis.completion(0 * fired, 0 * driven, members))


@pytest.mark.long
def test_context_keeps_two_lists_apart_at_equal_assembly_size(tmp_path):
    found = hs.run("interference", set=SHORT_LISTS, seed=SEED, out=tmp_path).metrics
    assert min(found[f"{name}.context"] for name in INTERFERENCE_MEMORY_METRICS) >= 0.6
    assert found["ab_memory_accuracy.no_context"] < found["ab_memory_accuracy.context"]
    assert found["ab.no_context"] + found["ac.no_context"] <= 1.4
    assert min(found["ab.context"], found["ac.context"]) >= 0.8
    sizes = [found[f"list_assembly_size.{name}"] for name in ("context", "no_context")]
    assert sizes[0] > 30 and sizes[1] == pytest.approx(sizes[0], rel=0.3)


@pytest.mark.long
@pytest.mark.parametrize("control", ["no_learning", "shuffled"])
def test_interference_memory_accuracy_needs_learned_weights(control):
    metrics = hs.run("interference", set=SHORT_LISTS | {"control": control}, seed=SEED).metrics
    for name in INTERFERENCE_MEMORY_METRICS:
        assert metrics[f"{name}.context"] == metrics[f"{name}.no_context"] == 0
    assert metrics["ab.context"] >= 0.8 and metrics["accuracy.context"] >= 0.75


@pytest.mark.long
@pytest.mark.parametrize("control", ["no_learning", "shuffled"])
def test_timescales_memory_metrics_need_learned_weights(control):
    settings = {"items": 4, "contexts": 2, "control": control}
    metrics = hs.run("timescales", set=settings, seed=SEED).metrics
    for change in ("volley", "item", "context"):
        assert metrics[f"memory_accuracy.{change}"] == 0
        assert np.isnan(metrics[f"memory_takeover_ms.{change}"])
    assert metrics["takeover_ms.item"] > 0


def test_completion_needs_learning_but_choice_does_not():
    settings = {"memories": 5, "measure.curve": False, "control": "no_learning"}
    metrics = hs.run("completion", set=settings, seed=SEED).metrics
    assert metrics["recruitment.intact"] == metrics["completion.intact"] == 0
    assert metrics["choice.intact"] >= 0.6


@pytest.mark.long
@pytest.mark.parametrize("model", ["hippocampus", "detonator"])
def test_context_selects_a_learned_memory(model):
    vary = {"control": ["none", "no_learning", "shuffled", "unfamiliar"]}
    data = recall(vary, model, items=4, **{"measure.recruitment": True})
    intact, no_learning, shuffled, unfamiliar = data.memory_accuracy.values
    assert intact >= 0.75 and no_learning == 0 and shuffled <= 0.1 and unfamiliar < 0.5


def test_a_volley_is_faster_than_a_context(tmp_path):
    found = hs.run("timescales", set={"items": 4, "contexts": 2}, seed=SEED, out=tmp_path).metrics
    assert found["memory_accuracy.none"] < 0.25 < 0.5 < found["memory_accuracy.item"]
    assert found["memory_takeover_ms.volley"] < found["memory_takeover_ms.context"]
    assert 0 < found["takeover_ms.volley"] < 30 < found["takeover_ms.context"] < 300
    assert np.isnan(found["takeover_ms.none"])


@pytest.mark.long
def test_rate_maps_and_information_are_pynapples(tmp_path):
    settings = {"path": "sargolini", "visit_s": 10, "smoothing_cm": 0, "switches": 4}
    result = hs.run("remapping", set=settings, seed=SEED, out=tmp_path)
    data, recording, step = result.data, result.recording, result.data.sample_s
    start, positions = float(data.visit_start[1, 1]), data.position[1].values
    visit = nap.IntervalSet(start - recording.dt / 2, start + 10 - recording.dt / 2)
    times = visit.start + step * (np.arange(len(positions)) + 0.5)
    spikes = recording.spikes("ca3")
    cells = np.unique(spikes.cell[spikes.time < visit.end[0]])[:150]
    trains = {
        cell: nap.Ts(spikes.time.values[spikes.cell == cell], time_support=visit) for cell in cells
    }
    edges = [np.append(data[axis] - 0.025, data[axis][-1] + 0.025) - 1e-9 for axis in "xy"]
    theirs = nap.compute_tuning_curves(
        nap.TsGroup(trains, time_support=visit),
        nap.TsdFrame(times, positions, time_support=visit),
        bins=edges,
        fs=1 / step,
    )
    ours = data.ca3_map[1, 1, cells].values
    assert len(cells) == 150 and np.nanmax(ours) > 5
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    bits = analysis.spatial_information(analysis.RateMaps(ours, step * theirs.occupancy))
    assert bits == pytest.approx(nap.compute_mutual_information(theirs)["bits/spike"], abs=1e-4)
    assert result.metrics["overlap_between.ca3"] < result.metrics["overlap_within.ca3"]


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        ("context-recall", {"set": {"context.carrier": "spikes"}}, "'ec_context'"),
        ("context-recall", {"set": {"control": "shuffled_schaffer"}}, "the model hippocampus"),
        ("context-recall", {"set": {"contexts": 1, "context.switch_ms": 5}}, "another context"),
        ("completion", {"set": {"cue.source": "ca3", "assembly.fraction": 1e-6}}, "picks no cell"),
        ("completion", {"set": {"cue.source": "ca3", "contexts": 2}}, "contexts does nothing"),
        ("remapping", {"set": {"path": "nowhere.csv"}}, "no such file"),
        ("remapping", {"set": {"path.metres_per_unit": 2}}, "its own units"),
        ("pairing", {"set": {"projection": "mossy"}}, "Allowed: perforant, recurrent, schaffer"),
        ("timescales", {"model": "slice"}, "Poisson population 'ec'"),
    ],
)
def test_mistakes_are_named(experiment, options, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.run(experiment, **options)


def test_true_detonators_leave_context_its_say_only_through_recurrence():
    data = recall({"lesion": ["none", "recurrent"]}, "detonator")
    assert data.accuracy[1] < 0.65 < 0.75 < data.accuracy[0]
    burst = hs.run("detonation", model="detonator", seed=SEED).metrics
    assert burst["epsp_mv"] > 7 and burst["spike_probability.3"] >= 0.64
