"""The two memory models of Ponce-Morado et al., and their spiking version."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hipposim as hs
from hipposim.associative import HebbianNetwork, HebbianOptions, MemoryBank

EXCLUSIVE_OR = {"patterns": "10/01/11", "outputs": "10/10/01", "epochs.limit": 100}
LARGER = {"ec.size": 40, "ca3.size": 20, "patterns.count": 10, "patterns.activity": 0.25}


def over_seeds(experiment="hebbian-recall", seeds=20, **values):
    return hs.sweep(
        experiment, {}, seeds=seeds, seed=2027, set=values, jobs=1, progress=False
    ).table


def test_the_bank_learns_the_papers_pattern_over_repeated_trials():
    table = over_seeds("memory-bank", 100)
    assert table.trials.between(5, 9).all() and table.trials.nunique() > 1
    assert (table[["converged", "familiar", "ca1_accuracy"]] == 1).all(axis=None)
    assert (table.false_familiar == 0).all()
    data = hs.run("memory-bank").data
    assert not data.ca3[0].any() and data.ca3[-1].values.tolist() == [1, 1, 0]


@pytest.mark.parametrize("lesion", [{"learning.rate": 0}, {"dg.size": 1}])
def test_a_bank_that_cannot_learn_stops_and_says_so(lesion):
    result = hs.run("memory-bank", set=lesion)
    assert result.metrics["converged"] == result.metrics["familiar"] == 0
    assert "did not converge" in result.report[-1]


@given(st.integers(1, 25), st.integers(0, 999))
def test_a_bank_of_any_size_knows_what_it_learned_and_nothing_else(cells, seed):
    rng = np.random.default_rng(seed)
    network, (*patterns, unseen) = MemoryBank(cells, rng), rng.random((6, cells)) < 0.5
    patterns = [pattern for pattern in patterns if pattern.any()]
    assert not network.mossy.any() and not network.schaffer.any()
    for pattern in patterns:
        assert any(network.present(pattern).is_familiar for _ in range(100))
    for pattern in patterns:
        assert (network.present(pattern, learn=False).ca1 == pattern).all()
    is_stored = any((unseen == pattern).all() for pattern in patterns)
    assert network.present(unseen, learn=False).is_familiar == is_stored


def test_table_1_is_learned_and_its_cues_are_answered():
    table = over_seeds(seeds=100)
    assert table.epochs.median() <= 5 and table.converged.all() and table.accuracy.min() == 1
    assert table.success.mean() >= 0.95
    assert over_seeds(seeds=100, recurrence=False).success.mean() < 0.85
    data = hs.run("hebbian-recall").data
    assert data.closest.values.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert data.output.values[1:].tolist() == [[1, -1, -1], [0, 0, 0]]


def test_outputs_come_from_the_weights():
    inputs, outputs = np.eye(4), [[1, 1, -1], [1, -1, 1], [-1, 1, 1], [-1, -1, -1]]
    network = HebbianNetwork(4, 3, np.random.default_rng(0))
    assert network.train(inputs, outputs)
    network.ec_dg *= -1
    network.ec_ca3 *= -1
    assert (network.recall(inputs).outputs == np.negative(outputs)).all()


def test_one_presentation_changes_weights_by_the_papers_rule():
    options = HebbianOptions.checked({"epochs.limit": 1, "recurrence": False, "dg.size": 6})
    network, x, target = (
        HebbianNetwork(4, 3, np.random.default_rng(1), options),
        [1, 0, 0, 1],
        [-1, 1, 1],
    )
    ec_dg, ec_ca3, answer = network.ec_dg.copy(), network.ec_ca3.copy(), network.ca3_activity(x)[0]
    network.train([x], [target])
    assert (answer != target).any()
    assert network.ec_ca3 - ec_ca3 == pytest.approx(0.2 * np.outer(x, target - answer))
    assert network.ec_dg - ec_dg == pytest.approx(
        0.2 * np.outer(x, 2 * target - np.sign(x @ ec_dg))
    )


def test_backpropagation_follows_the_gradient():
    options = HebbianOptions.checked({"learning": "backprop", "dg.size": 6, "mossy.weight": 1})
    network = HebbianNetwork(4, 3, np.random.default_rng(2), options)
    x, target = np.array([[1.0, 0, 0, 1]]), np.array([[-1, 1, 1]])

    def loss():
        return np.logaddexp(
            0, -2 * target * network.feed_forward(x, network.granule_activity(x))
        ).sum()

    signals = network.error_signals(x, target)
    for weights, signal, group in zip(
        (network.ec_dg, network.ec_ca3), signals, (2, 1), strict=True
    ):
        for cell in range(weights.shape[1]):
            before = loss()
            weights[0, cell] += 1e-7
            assert (before - loss()) / 1e-7 * group == pytest.approx(signal[0, cell], rel=1e-3)


def test_noise_slows_training_and_hides_one_closest_pattern():
    noisy = over_seeds(**{"noise.sd": 0.5, "noise.mean": 0.5})
    assert noisy.epochs.mean() > 1.5 * over_seeds().epochs.mean()
    assert noisy["success.0001"].max() == 0 and noisy.cue_output.mean() > 0.8


def test_few_granule_cells_train_but_do_not_complete():
    few = over_seeds(**{"dg.size": 3})
    assert few.converged.all() and few.cue_output.mean() < over_seeds().cue_output.mean() - 0.15


def test_similar_inputs_take_longer():
    sizes = {"ec.size": 40, "ca3.size": 8, "patterns.count": 20, "epochs.limit": 100}
    apart, alike = (over_seeds(seeds=5, **sizes, **{"patterns.overlap": x}) for x in (0, 0.85))
    assert alike.epochs.median() > 2 * apart.epochs.median()


def test_training_that_cannot_converge_stops_and_says_so(tmp_path):
    result = hs.run("hebbian-recall", set=EXCLUSIVE_OR, out=tmp_path)
    assert (result.metrics["converged"], result.metrics["epochs"]) == (0, 100)
    assert "did not converge" in json.loads((tmp_path / "summary.json").read_text())["report"][0]


@pytest.mark.parametrize("option", [{"learning": "backprop"}, {"inhibition": 0.9}])
def test_backpropagation_and_interneurons_learn_what_the_plain_network_cannot(option):
    assert over_seeds(seeds=5, **EXCLUSIVE_OR, **option).converged.all()


def test_ca1_helps_to_complete_cues():
    assert (
        over_seeds(**LARGER, ca1=True).cue_output.mean()
        > over_seeds(**LARGER).cue_output.mean() + 0.05
    )


def test_the_spiking_circuit_recalls_table_1_only_through_what_it_learned(tmp_path):
    vary = {"lesion": ["none", "recurrent", "mossy"]}
    data = hs.sweep("spiking-recall", vary, seeds=4, seed=2027, jobs=1, progress=False).data.mean(
        "seed"
    )
    assert data.accuracy[0] > 0.9 and data.cue_output[0] >= 0.75
    assert data.accuracy[1] < 0.4 and data.bit_accuracy[2] == 0
    assert (
        hs.run("spiking-recall", set={"presentations": 0}, out=tmp_path).metrics["accuracy"] < 0.5
    )


@pytest.mark.parametrize("name", ["memory-bank", "hebbian-recall"])
def test_a_saved_result_repeats_without_the_file_of_patterns(name, tmp_path):
    np.save(file := tmp_path / "mine.npy", np.eye(5)[:3])
    first = hs.run(name, set={"patterns": file}, seed=3, out=tmp_path / "out")
    file.unlink()
    stored = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert hs.run(name, set=stored["parameters"], seed=stored["seed"]).data.equals(first.data)
    assert first.metrics["converged"] == 1 and (first.data.input == np.eye(5)[:3]).all()


def test_typed_patterns_keep_their_leading_zeros_in_a_sweep():
    table = hs.sweep("memory-bank", {"patterns": ["011", "110"]}, jobs=1, progress=False).table
    assert list(table.patterns) == ["011", "110"] and table.converged.all()


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("hebbian-recall", {"outputs": "10/01"}, "2 rows for 3 patterns"),
        ("hebbian-recall", {"cues": "101"}, "cues have 3 cells, and patterns 4"),
        ("hebbian-recall", {"patterns": "10/00"}, "pattern 2 has no active cell"),
        ("hebbian-recall", {"patterns": "10", "ec.size": 9}, "leave out"),
        ("hebbian-recall", {"patterns.count": 7}, "not 7 different patterns"),
        ("memory-bank", {"ec.size": 10**8}, "over 10,000,000 values"),
        ("memory-bank", {"dg.size": 10**12}, "GB of memory"),
        ("spiking-recall", {"input.size": 2000}, "room for 1000 input bits"),
    ],
)
def test_mistakes_are_named(name, values, message):
    with pytest.raises(hs.HipposimError, match=message):
        hs.run(name, set=values)


def test_the_networks_need_no_brian2():
    code = "import sys, hipposim.associative.attractors; sys.exit('brian2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_key_for_random_patterns_gives_them_at_any_value():
    papers, drawn = (hs.run("hebbian-recall", set=s).data for s in ({}, {"patterns.activity": 0.5}))
    assert not drawn.input.equals(papers.input)


def test_training_that_has_stalled_stops_before_its_limit(monkeypatch):
    monkeypatch.setattr("hipposim.associative.hebbian._PATIENCE_PRESENTATIONS", 60)
    metrics = hs.run("hebbian-recall", set=EXCLUSIVE_OR).metrics
    assert metrics["converged"] == 0 and 20 < metrics["epochs"] < 100
