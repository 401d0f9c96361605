"""On the toy images, a class can be told only with its context: 0.5 without it, 1 with it."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hipposim as hs
from hipposim import dcn
from hipposim.dcn import attacks, contexts


@pytest.fixture
def toy(toy_images):
    return {"data": toy_images, "features": "pixels", "epochs": 500}


def test_every_method_against_what_is_possible(toy, tmp_path):
    options = {"trials": 2, "set": {"context.accuracy": "0.8,0.2", "hidden": 16}, **toy}
    result = dcn.classify("fashion-mnist", out=tmp_path, **options)
    mean = result.data.accuracy.mean("seed")
    assert mean.loc["baseline"].values == pytest.approx(0.5, abs=0.1)
    assert mean.loc["bayes"].values == pytest.approx([1, 0.8, 0.8], abs=0.01)
    assert mean.loc["context"].values == pytest.approx([1, 0.8, 0.2], abs=0.06)
    assert mean.loc["degraded", 0.2] > 0.7  # it learns that the context lies
    assert result.metrics["gain"] == pytest.approx(
        result.metrics["accuracy.context"] - result.metrics["accuracy.baseline"]
    )
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table)[:3] == ["context.accuracy", "seed", "accuracy.baseline"]
    pd.testing.assert_frame_equal(table, dcn.classify("fashion-mnist", threads=1, **options).table)


@given(st.integers(1, 200), st.integers(2, 20), st.floats(0, 1), st.integers(0, 99))
def test_degraded_contexts_have_the_stated_accuracy(rows, count, accuracy, seed):
    true = np.random.default_rng(seed).integers(count, size=rows)
    codes = contexts.degrade(contexts.one_hot(true, count), accuracy, np.random.default_rng(seed))
    assert (codes.sum(axis=1) == 1).all()
    assert abs(np.sum(codes.argmax(axis=1) == true) - accuracy * rows) <= 1


def test_wrong_contexts_are_uniform():
    codes = contexts.degrade(contexts.one_hot(np.zeros(9000), 4), 0.4, np.random.default_rng(0))
    assert codes.mean(axis=0) == pytest.approx([0.4, 0.2, 0.2, 0.2], abs=0.015)


def test_size_counts_the_contexts_parameters(toy, tmp_path):
    result = hs.sweep("dcn-size", {"hidden": [8, 16]}, set=toy, seeds=2, jobs=1, out=tmp_path)
    mean = result.data.mean("seed")
    assert mean["parameters.baseline"].values.tolist() == [h * (784 + 1 + 4) + 4 for h in (8, 16)]
    assert (mean["parameters.context"] - mean["parameters.baseline"]).values.tolist() == [8, 16]
    assert (mean["parameters.matched"] >= mean["parameters.context"]).all()
    assert mean["accuracy.matched"].max() < 0.65 < 0.85 < mean["accuracy.context"].min()


def test_a_learned_context_cannot_add_what_the_image_lacks(toy, tmp_path):
    metrics = hs.run("dcn-learned-context", set=toy | {"hidden": 16}, out=tmp_path).metrics
    assert metrics["accuracy.context"] > 0.9
    for name in ("coarse", "hard", "soft", "averaged"):
        assert metrics[f"accuracy.{name}"] == pytest.approx(0.5, abs=0.15)


def test_attacks_hurt_more_than_random_changes(toy):
    data = hs.sweep("dcn-adversarial", {"epsilon": [0, 0.3]}, set=toy | {"hidden": 16}).data
    clean, attacked = ({str(k): v[row].item() for k, v in data.items()} for row in (0, 1))
    assert clean["accuracy.context"] > 0.9
    assert attacked["accuracy.baseline"] == attacked["accuracy.learned"] == 0
    assert attacked["accuracy.random_change"] > 0.3


def test_the_gradient_through_a_learned_context_and_the_attacks_limit():
    rng = np.random.default_rng(0)
    heads = [dcn.Head(5, c, k, rng=rng, hidden=6, dtype=np.float64) for c, k in ((3, 4), (1, 3))]
    for head in heads:
        head.parameters[:] = rng.normal(size=len(head.parameters))
    system, x, weights = (
        attacks.Inferred(*heads),
        rng.normal(size=(40, 5)),
        rng.normal(size=(40, 4)),
    )
    numeric = [
        ((system.logits(x + d) - system.logits(x - d)) * weights).sum(1) / 2e-6
        for d in 1e-6 * np.eye(5)
    ]
    assert system.gradient(x, weights) == pytest.approx(np.transpose(numeric), abs=1e-5)
    labels = system.logits(x).argmax(axis=1)
    changed = attacks.attack(system, x, labels, 0.3, 20)
    assert abs(changed - x).max() == pytest.approx(0.3)
    assert np.mean(system.logits(changed).argmax(axis=1) == labels) < 0.7


@pytest.mark.long
def test_images_through_the_circuit(toy_images, tmp_path):
    result = hs.compare(
        dataset="fashion-mnist",
        data=toy_images,
        features="pixels",
        seeds=None,
        out=tmp_path,
        context_accuracies=[1, 0.5],
        set={"images.train": 60, "images.test": 40},
    )
    accuracy = {
        str(name).removeprefix("accuracy."): v.values[:, 0] for name, v in result.data.items()
    }
    for name in ("circuit", "circuit_direct", "ann"):
        assert accuracy[name] == pytest.approx([1, 0.5], abs=0.15)
    assert accuracy["circuit_baseline"] == pytest.approx([0.5, 0.5], abs=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hs.run("dcn-size", model="context"), "runs no circuit"),
        (lambda: hs.run("dcn-size", set={"hiden": 3}), "Did you mean 'hidden'"),
        (lambda: hs.compare(features="pixels"), "need --dataset"),
        (lambda: dcn.classify("cifar100", trials=0), "trials = 0"),
        (
            lambda: dcn.classify("cifar100", set={"context.accuracy": "1,90"}),
            "less than or equal to 1",
        ),
    ],
)
def test_bad_settings(call, message):
    with pytest.raises(hs.HipposimError, match=message):
        call()


@pytest.mark.slow
def test_context_helps_on_the_real_fashion_mnist():
    """FASHION_MNIST may name a folder with the data; otherwise it is downloaded."""
    result = dcn.classify(
        "fashion-mnist",
        data=os.environ.get("FASHION_MNIST"),
        features="pixels",
        trials=2,
        epochs=10,
        set={"methods": "bayes"},
    )
    assert result.metrics["accuracy.baseline"] > 0.83
    assert result.metrics["gain"] >= 0.02
