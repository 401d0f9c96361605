import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_softmax

from hipposim import dcn
from hipposim.dcn.training import adadelta


@given(st.integers(1, 6), st.integers(1, 4), st.integers(2, 5), st.integers(0, 99))
def test_gradients_match_central_differences(rows, contexts, classes, seed):
    rng = np.random.default_rng(seed)
    head = dcn.Head(3, contexts, classes, rng=rng, hidden=4, dtype=np.float64)
    head.parameters[:] = rng.normal(size=len(head.parameters))
    x, context = rng.normal(size=(rows, 3)), rng.random((rows, contexts))
    labels, mask = rng.integers(classes, size=rows), 2.0 * rng.integers(2, size=(rows, 4))

    def loss(parameters):
        a, b, w, bias = head.views(parameters)
        logits = (dcn.context_layer(x, context, a, b) * mask) @ w + bias
        return -log_softmax(logits, axis=1)[np.arange(rows), labels].mean()

    given = sparse.csr_array(x) if seed % 2 else x
    gradient = np.concatenate(
        [part.ravel() for part in head.gradients(given, context, labels, mask)]
    )
    nudges = 1e-6 * np.eye(len(gradient))
    numeric = [(loss(head.parameters + d) - loss(head.parameters - d)) / 2e-6 for d in nudges]
    assert gradient == pytest.approx(numeric, abs=1e-6)


def test_dropout_drops_units_independently(monkeypatch):
    rng, masks = np.random.default_rng(0), []
    trainer = dcn.Trainer(dcn.Head(1, 1, 2, rng=rng), rng, dropout=0.25)
    monkeypatch.setattr(trainer, "step", lambda *arguments: masks.append(arguments[3]))
    trainer.epoch(*np.ones((2, 2560, 1)), np.zeros(2560, int))
    masks = np.reshape(masks, (2560, 256))
    assert set(masks.flat) == {0, 4 / 3}
    assert masks.mean() == pytest.approx(1, abs=0.005)
    assert abs(np.corrcoef(masks.T) - np.eye(256)).max() < 0.11


def test_a_one_hot_context_picks_a_bias():
    rng = np.random.default_rng(0)
    x, a, b = rng.normal(size=(1, 5)), rng.normal(size=(5, 3)), rng.normal(size=(4, 3))
    assert dcn.context_layer(x, np.eye(4)[[2]], a, b, np.tanh) == pytest.approx(
        np.tanh(x @ a + b[2])
    )


def test_the_first_adadelta_step_has_its_closed_form():
    gradient, (parameters, *averages) = np.array([3.0, -1e-4, 0]), np.zeros((3, 3))
    adadelta(parameters, gradient, *averages)
    assert parameters == pytest.approx(-gradient * np.sqrt(1e-8 / (0.05 * gradient**2 + 1e-8)))


@pytest.mark.parametrize(("informative", "expected"), [(True, 1), (False, 0.5)])
def test_context_resolves_classes_that_look_alike(informative, expected):
    rng = np.random.default_rng(1)
    labels = rng.integers(4, size=3000)
    x = (np.eye(2)[labels % 2] + 0.1 * rng.normal(size=(3000, 2))).astype(np.float32)
    context = np.eye(2, dtype=np.float32)[
        labels // 2 if informative else rng.permutation(labels // 2)
    ]
    head = dcn.Head(2, 2, 4, rng=rng)
    trainer = dcn.Trainer(head, rng)
    for _ in range(30):
        trainer.epoch(x[:2000], context[:2000], labels[:2000])
    answers = head.logits(x[2000:], context[2000:]).argmax(axis=1)
    assert np.mean(answers == labels[2000:]) == pytest.approx(expected, abs=0.05)
