"""One seed of each claim. test_science.py holds them over twenty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hipposim as hs
from hipposim import analysis
from hipposim.experiments.memory_task import MemoryTask, RecallSettings

CONTEXT = hs.load_model("context")


def metrics_over(key, values, **fixed):
    settings = {"measure.recruitment": False} | fixed
    result = hs.sweep("context-recall", {key: values}, seed=7, set=settings, progress=False)
    return result.data.isel(seed=0)


def test_recall_needs_context_and_context_alone_is_silent():
    data = metrics_over("context.strength", [0, 1, 2])
    assert data.accuracy[0] < 0.45 < 0.8 < data.accuracy[1]
    assert data.item_accuracy[0] > 0.8
    assert data.context_alone_rate_hz[1] < 0.05 < data.context_alone_rate_hz[2]


def test_controls():
    data = metrics_over("control", ["none", "uniform", "unfamiliar", "shuffled"])
    assert (data.accuracy.sel(control=["uniform", "unfamiliar"]) < 0.45).all()
    assert data.assembly_correlation[0] - data.assembly_correlation[3] > 0.2


def test_lesions():
    data = metrics_over("lesion", ["none", "recurrent", "mossy"], **{"measure.recruitment": True})
    assert data.assembly_correlation[0] - data.assembly_correlation[1] > 0.25
    assert data.recruitment[0] > 0.5 > 0.1 > data.false_recruitment[0]
    assert data.recruitment[1] == 0
    assert data.accuracy[2] == data.item_accuracy[2] == 0  # silence is never a right answer


def test_a_wrong_context_recalls_its_own_memory():
    data = metrics_over("context.accuracy", [0])
    assert data.accuracy[0] < 0.1 < 0.75 < data.given_context_accuracy[0]


def test_context_and_recurrence_are_needed_at_encoding_too():
    assert metrics_over("encoding.context.strength", [0]).accuracy[0] < 0.45
    assert metrics_over("encoding.lesion", ["recurrent"]).assembly_correlation[0] < 0.4


@given(st.floats(0, 1), st.floats(0, 1), st.integers(2, 5), st.integers(0, 99))
def test_cues_are_parts_of_their_items_and_wrong_contexts_are_counted(share, right, contexts, seed):
    values = {"cue.fraction": share, "context.accuracy": right, "contexts": contexts}
    task = MemoryTask(RecallSettings.checked(values), CONTEXT, seed)
    trials = task.recall_trials()
    assert sorted(trials.memories) == list(range(6 * contexts))
    assert not (trials.patterns & ~task.items[trials.memories % 6]).any()
    assert (trials.patterns.sum(axis=1) == round(100 * share)).all()
    assert abs(np.sum(trials.contexts == trials.memories // 6) - right * 6 * contexts) <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": {"context.strenght": 1}}, "Did you mean 'context.strength'"),
        ({"set": {"context.strength": "nan"}}, "finite"),
        ({"set": {"cue.fraction": 60}}, "cue.fraction = 60.*less than or equal to 1"),
        ({"set": {"lesion": "ca1"}}, "unknown lesion 'ca1'.*Allowed: none, .*mossy"),
        ({"set": {"items": 300}}, "at most 1000"),
        ({"set": {"pool.fraction": 1e-6}}, "pool.fraction.*no cell"),
        ({"model": "benchmark"}, "parameter 'context'"),
        ({"engine": "fast"}, "Allowed: compiled"),
        ({"seed": -1}, "seed = -1"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.run("context-recall", **options)


def test_measures_match_scipy():
    rng = np.random.default_rng(0)
    responses, assemblies = rng.poisson(1, (3, 50)), rng.random((4, 50)) < 0.3
    responses[2] = 0
    found = analysis.correlations(responses, assemblies)
    assert found[1, 3] == pytest.approx(stats.pearsonr(responses[1], assemblies[3] * 1.0)[0])
    assert analysis.identify(found)[2] == -1
    mean, margin = analysis.mean_and_margin(responses[0])
    assert mean + margin == pytest.approx(
        stats.ttest_1samp(responses[0], 0).confidence_interval()[1]
    )


def test_the_three_learners_are_compared_on_the_same_task(tmp_path):
    result = hs.compare(
        experiment="context-recall",
        seeds=2,
        seed=2027,
        strengths=[0, 1],
        context_accuracies=[0.5],
        jobs=1,
        out=tmp_path,
    )
    by_strength = result.data.accuracy_by_strength.mean("seed")
    assert (by_strength.sel(strength=0) < 0.4).all()
    assert (by_strength.sel(strength=1) > 0.8).all()
    assert by_strength.sel(learner="template").values == pytest.approx([0.25, 1])
    assert result.data.accuracy_by_context.values == pytest.approx(0.5, abs=0.15)
    assert result.metrics["presentations.ann"] > result.metrics["presentations.circuit"] == 1
    # At rest, 2/3 of the dendrite's 150 pA reaches the soma, which fires from 8 nS x 20 mV.
    rheobase = (result.data.pyramid_rate_hz > 0).idxmax("current_pa")
    assert rheobase.values == pytest.approx(160 - 100 * rheobase["shift"].values, abs=5.1)
    assert (tmp_path / "figure.png").stat().st_size > 20_000
