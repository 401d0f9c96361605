"""`memory_accuracy` needs learned, specific recurrent weights."""

from dataclasses import replace

import numpy as np
import pytest

import hipposim as hs
from hipposim import analysis
from hipposim.analysis.assemblies import NO_ANSWER

SEED = 7
CELLS = np.arange(1000)
ASSEMBLIES = np.arange(4)[:, None] == CELLS // 100
DRIVEN = CELLS < 40  # 60 members of assembly 0 are undriven


def get_answer(recruited, driven=DRIVEN):
    response = 3 * driven + recruited
    return analysis.identify_memory([response], [3 * driven], ASSEMBLIES).answers[0]


def test_answer_ignores_driven_cells():
    assert get_answer(ASSEMBLIES[0] & (CELLS < 60)) == 0
    assert get_answer(ASSEMBLIES[2] & (CELLS % 2 == 0)) == 2


@pytest.mark.parametrize(
    ("recruited", "driven"),
    [
        pytest.param(CELLS < 0, CELLS < 0, id="silent network"),
        pytest.param(CELLS < 0, DRIVEN, id="only driven cells"),
        pytest.param(CELLS < 50, DRIVEN, id="a sixth of the undriven members"),
        pytest.param(CELLS < 100, CELLS < 97, id="three stray spikes"),
        pytest.param(CELLS < 900, DRIVEN, id="nearly every cell"),
        pytest.param(CELLS >= 0, DRIVEN, id="every cell"),
        pytest.param(CELLS < 0, CELLS >= 0, id="no undriven cell"),
        pytest.param(0.1 * ASSEMBLIES[0], DRIVEN, id="a tenth of a spike on the rate engine"),
    ],
)
def test_responses_without_specific_recruitment_have_no_answer(recruited, driven):
    assert get_answer(recruited, driven) == NO_ANSWER


def test_background_spikes_neither_score_nor_hide_a_memory():
    rng = np.random.default_rng(SEED)
    assemblies = rng.random((24, 16_000)) < 0.025
    background, driven = rng.poisson(0.04, (2, *assemblies.shape))
    recruited = assemblies & (rng.random(assemblies.shape) < 0.4)
    assert (analysis.identify_memory(background, driven, assemblies).answers == NO_ANSWER).all()
    answers = analysis.identify_memory(background + recruited, driven, assemblies).answers
    assert answers.tolist() == list(range(24))


def test_correlation_matches_numpy_on_undriven_cells():
    responses, driven = np.random.default_rng(SEED).poisson(0.7, (2, 3, len(CELLS)))
    actual = analysis.identify_memory(responses, driven, ASSEMBLIES).correlation
    for row, response, is_undriven in zip(actual, responses, driven == 0, strict=True):
        expected = np.corrcoef(response[is_undriven], ASSEMBLIES[:, is_undriven])[0, 1:]
        assert row == pytest.approx(expected)


@pytest.mark.parametrize("engine", ["compiled", pytest.param("rate", marks=pytest.mark.long)])
def test_memory_accuracy_needs_learned_weights_but_accuracy_does_not(engine):
    vary = {"control": ["none", "no_learning", "shuffled"]}
    data = hs.sweep("context-recall", vary, set={"items": 3}, seed=SEED, engine=engine, jobs=1).data
    intact, no_learning, shuffled = data.memory_accuracy.values.ravel()
    assert next(iter(data)) == "memory_accuracy"
    assert intact >= 0.8 and no_learning == shuffled == 0
    assert (data.accuracy >= 0.8).all()


def test_second_pass_does_not_change_other_metrics():
    full, single_pass = (
        hs.run("context-recall", set={"items": 1, "measure.recruitment": flag}, seed=SEED)
        for flag in (True, False)
    )
    assert "memory_accuracy" not in single_pass.metrics
    assert single_pass.metrics.items() <= full.metrics.items()
    assert "Memory accuracy" in full.plot().axes[0].get_title()
    assert "Memory accuracy" not in single_pass.plot().axes[0].get_title()


@pytest.mark.parametrize(
    ("experiment", "settings", "panel_count"),
    [
        ("interference", {"pairs": 1, "trials.ab": 1, "trials.ac": 1, "memories": 1}, 3),
        ("timescales", {"items": 2, "contexts": 2}, 4),
    ],
)
def test_results_without_memory_variables_redraw_and_repeat(
    experiment, settings, panel_count, tmp_path
):
    result = hs.run(experiment, model="context", set=settings, seed=SEED)
    data = result.data.drop_vars([name for name in result.data if "memory_" in name])
    metrics = {name: value for name, value in result.metrics.items() if "memory_" not in name}
    replace(result, data=data, metrics=metrics).save(tmp_path)
    assert len(hs.load_result(tmp_path).plot().axes) == panel_count
    assert hs.rerun(tmp_path).report == ["The rerun equals the stored result."]


def test_hebbian_output_needs_learning_but_closest_pattern_does_not():
    vary = {"control": ["none", "no_learning"]}
    data = hs.sweep("hebbian-recall", vary, seeds=10, seed=SEED, jobs=1).data.mean("seed")
    assert data.cue_output[1] < 0.35 < 0.85 < data.cue_output[0]
    assert (data.cue_closest == 1).all()
