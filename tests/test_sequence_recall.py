"""Sequence recall: its scoring, its input, its ANN analog, and one network with each control."""

import json

import numpy as np
import pytest
from brian2 import Hz
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hipposim as hs
from hipposim.analysis import mean_and_margin, score_replay
from hipposim.dcn.sequence_layer import SequenceLayer
from hipposim.experiments import EXPERIMENTS
from hipposim.experiments.sequence_recall import SequenceSettings, create_task
from hipposim.experiments.sequence_task import LAP_S, ROUTE_S, STEM_S
from hipposim.results.recording import Recording
from hipposim.results.spikes import Spikes
from hipposim.seeds import REPORTING_ROOT, replicates
from hipposim.validation.targets import TARGETS

SEED = replicates(REPORTING_ROOT, 1)[0]
EXPERIMENT = EXPERIMENTS["sequence-recall"]
CONTROLS = {
    "no_learning": {"control": "no_learning"},
    "shuffled": {"control": "shuffled"},
    "shuffled_context": {"control": "shuffled_context"},
    "uniform": {"control": "uniform"},
    "no_cue": {"control": "no_cue"},
    "no_recurrence": {"lesion": "recurrent"},
    "no_mossy_input": {"lesion": "mossy"},
    "no_context": {"context.strength": 0},
}
# Two sequences of 20 cells each.
POSITIONS = np.where(np.arange(40) // 20 == np.arange(2)[:, None], np.arange(40.0) % 20, np.nan)


@pytest.mark.parametrize(
    ("cells", "expected_answer"),
    [
        (range(20), 0),
        (range(20, 40), 1),
        ([*range(20, 40), *range(20)], 1),
        (range(19, -1, -1), -1),
        (range(7), -1),
        ([], -1),
    ],
    ids=["first", "second", "earlier_of_two", "reverse", "incomplete", "silent"],
)
def test_only_a_forward_replay_is_an_answer(cells, expected_answer):
    cells = np.array(cells, int)
    assert score_replay(np.arange(len(cells)), cells, POSITIONS).answer == expected_answer


def test_a_synchronous_burst_is_no_answer():
    replay = score_replay(np.zeros(40), np.arange(40), POSITIONS)
    assert replay.answer == -1 and replay.recruitment.tolist() == [1, 1]


@given(st.integers(0, 2**32))
def test_rank_correlation_equals_scipys_with_ties(seed):
    rng = np.random.default_rng(seed)
    cells, times = rng.integers(20, size=60), rng.integers(15, size=60)
    replay = score_replay(times, cells, POSITIONS)
    assert replay.rank_correlation[0] == pytest.approx(stats.spearmanr(times, cells).statistic)
    assert replay.answer == -1


@pytest.fixture(scope="module")
def task():
    return create_task(SequenceSettings(), hs.load_model("dual-pathway"), SEED)


def test_routes_of_one_stem_get_identical_input_until_the_fork(task):
    positions_s = np.array([0.1, STEM_S - 0.01, ROUTE_S - 0.1])
    first, sibling, other_stem = (task.compute_ec_rates(r, positions_s) for r in (0, 1, 4))
    assert np.array_equal(first[:2], sibling[:2])
    assert abs(np.corrcoef(first[2], sibling[2])[0, 1]) < 0.5
    assert abs(np.corrcoef(first[0], other_stem[0])[0, 1]) < 0.1
    # 10% of the cells, at a mean of 50 Hz.
    assert first.mean(axis=1) == pytest.approx(5, rel=0.01)


def test_arm_cells_exclude_those_of_the_stem_and_of_sibling_arms(task):
    lap_positions_s = {  # by cell: the lap and position of a pair of spikes
        0: [(0, 1.0)],
        1: [(0, 1.0), (1, 1.0)],
        2: [(0, 1.0), (2, 0.3)],
        3: [(0, 1.5), (4, 0.8)],
        4: [(0, ROUTE_S + 0.1)],
    }
    events = sorted(
        (round(1e3 * (lap * LAP_S + position_s)) + offset, cell)
        for cell, fields in lap_positions_s.items()
        for lap, position_s in fields
        for offset in (-1, 1)
    )
    spikes = Spikes(*np.transpose(events))
    recording = Recording(1e-3, 0, round(8e3 * LAP_S), {"ca3": 5}, {"ca3": spikes}, {})
    fields = task.find_fields(recording, "ca3", np.arange(8))
    assert fields.arms[0] == pytest.approx([1, np.nan, np.nan, 1.5, np.nan], nan_ok=True)
    assert fields.stems[0, 2] == pytest.approx(0.3) and fields.arms[4, 3] == pytest.approx(0.8)


def test_layer_follows_its_context_and_guesses_without_one():
    routes = np.array([[0, 1, 2, 3], [0, 1, 4, 5]])
    layer, rng = SequenceLayer(routes, np.arange(2)), np.random.default_rng(0)
    contexts = np.arange(1000) % 2
    with_context, without_context = (
        (layer.sample_routes(0 * contexts, contexts, strength, 3, rng) == routes[contexts, 1:])
        .all(axis=1)
        .mean()
        for strength in (1, 0)
    )
    assert with_context > 0.97 and 0.3 < without_context < 0.55
    assert layer.context_weights[:, [2, 4]].argmax(axis=0).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hs.run("sequence-recall", set={"cue.duration_ms": 150}), "cue.duration_ms"),
        (lambda: hs.run("sequence-recall", set={"items": 100}), "items x contexts is 400"),
        (lambda: hs.run("sequence-recall", set={"laps": 500}), "x laps is 4000"),
        (lambda: hs.run("sequence-recall", set={"lesion": "mosy"}), "mossy"),
        (lambda: hs.run("sequence-recall", model="slice"), "dual-pathway"),
        (lambda: hs.run("sequence-recall", model="context", engine="rate"), "single spikes"),
        (
            lambda: hs.run("sequence-recall", model="context", set={"control": "shuffled_context"}),
            "plastic projection from EC",
        ),
        (lambda: hs.compare(model="context"), "--experiment context-recall"),
        (lambda: hs.demo(engine="rate"), "--experiment context-recall"),
        (lambda: hs.compare(experiment="rates"), "sequence-recall"),
        (lambda: hs.compare(experiment="context-recall", dataset="cifar100"), "one of them"),
    ],
)
def test_invalid_requests_name_their_cause(call, message):
    with pytest.raises(hs.HipposimError, match=message):
        call()


@pytest.mark.long
def test_comparison_stored_without_a_task_redraws_and_repeats_as_context_recall(tmp_path):
    values = {"items": 2, "contexts": 2}
    hs.compare(experiment="context-recall", seeds=1, strengths=[1], set=values, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    del summary["task"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    assert len(hs.load_result(tmp_path).plot().axes) == 4
    assert hs.rerun(tmp_path).report == ["The rerun equals the stored result."]


def measure_conditions(conditions, seed, model_values=None):
    """Return the metrics of each condition, on one network that shares its encodings."""
    simulator = hs.build("dual-pathway", set=model_values, seed=seed)
    initial_state, encodings, metrics = simulator.checkpoint(), {}, {}
    for name, values in conditions.items():
        settings = SequenceSettings.checked(values)
        if (key := EXPERIMENT.get_preparation_key(settings)) not in encodings:
            simulator.restore(initial_state)
            encodings[key] = EXPERIMENT.prepare(simulator, settings), simulator.checkpoint()
        simulator.restore(encodings[key][1])
        metrics[name] = EXPERIMENT.measure(simulator, settings, encodings[key][0], ()).metrics
    return metrics


@pytest.mark.long
def test_recall_needs_learning_recurrence_mossy_input_cue_and_context():
    conditions = {"intact": {}, "wrong_context": {"context.accuracy": 0}, **CONTROLS}
    metrics = measure_conditions(conditions, SEED)
    assert min(metrics["intact"]["accuracy"], metrics["intact"]["ca1_accuracy"]) >= 7 / 8
    assert metrics["intact"]["baseline_rate_hz"] > 0
    assert metrics["wrong_context"]["given_context_accuracy"] >= 6 / 8
    for name in (*CONTROLS, "wrong_context"):
        assert max(metrics[name]["accuracy"], metrics[name]["ca1_accuracy"]) <= 2 / 8, name


@pytest.mark.long
def test_mossy_synapses_have_their_measured_size_and_facilitation():
    metrics = hs.run("detonation", model="dual-pathway", seed=SEED).metrics
    assert 7 <= metrics["epsp_mv"] <= 12
    targets = [t for t in TARGETS if t.name in ("T7", "T8") and isinstance(t.read, str)]
    assert len(targets) == 4
    for target in targets:
        assert target.allowed[0] <= metrics[target.read] <= target.allowed[1], target.measure


@pytest.mark.long
def test_static_assemblies_are_recalled_only_after_learning():
    vary = {"control": ["none", "no_learning"]}
    result = hs.sweep("context-recall", vary, model="dual-pathway", set={"items": 3}, seed=SEED)
    intact, no_learning = result.table.memory_accuracy
    assert intact >= 0.75 and no_learning == 0


@pytest.mark.parametrize(
    "pattern_count",
    [pytest.param(1, marks=pytest.mark.slow), pytest.param(120, marks=pytest.mark.long)],
)
def test_ca3_returns_to_its_baseline_after_a_minute_of_input(pattern_count):
    simulator, rng = hs.build("dual-pathway", seed=SEED), np.random.default_rng(SEED)

    def draw_rates(population, fraction, rate_hz):
        size = simulator.circuit.populations[population].size
        return {f"{population}.rate": (0.5 + rate_hz * (rng.random(size) < fraction)) * Hz}

    baseline_hz = simulator.run("10 s").rates()["ca3"]
    context = draw_rates("ec_context", 0.2, 40)
    phases = [
        hs.Phase(f"{60 / pattern_count} s", context | draw_rates("ec", 0.1, 50))
        for _ in range(pattern_count)
    ]
    driven_hz = simulator.run(phases).rates()["ca3"]
    simulator.run("3 s")
    recovered_hz = simulator.run("10 s").rates()["ca3"]
    print(f"baseline {baseline_hz:.4f}, driven {driven_hz:.2f}, recovered {recovered_hz:.4f} Hz")
    assert 0 < 10 * baseline_hz < driven_hz < 3
    assert recovered_hz == pytest.approx(baseline_hz, rel=0.5)


@pytest.mark.slow
def test_documented_controls_hold_over_twenty_seeds():
    runs = [
        measure_conditions({"intact": {}, **CONTROLS}, seed)
        for seed in replicates(REPORTING_ROOT, 20)
    ]
    for name in CONTROLS:
        mean, margin = mean_and_margin([run[name]["accuracy"] for run in runs])
        assert mean + margin <= 0.35, name
    intact = {key: np.mean([run["intact"][key] for run in runs]) for key in runs[0]["intact"]}
    assert min(intact["accuracy"], intact["ca1_accuracy"]) >= 0.9
    assert intact["context_alone_rate_hz"] - intact["baseline_rate_hz"] < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [{"dt": "0.25 ms"}, {"precision": "float64"}, {"recurrent.gain": 0.8}, {"recurrent.gain": 1.2}],
    ids=str,
)
def test_recall_is_robust_to_step_precision_and_recurrent_weight(values):
    metrics = hs.sweep("sequence-recall", {}, set=values, seeds=20, seed=REPORTING_ROOT).metrics
    assert min(metrics["accuracy"], metrics["ca1_accuracy"]) >= 0.9
