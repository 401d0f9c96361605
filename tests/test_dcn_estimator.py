import numpy as np
import pandas as pd
import pytest
import sklearn
from conftest import MODELS
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from hipposim.dcn import ContextClassifier

RNG = np.random.default_rng(0)
ROOM = RNG.choice(["kitchen", "garden"], 200)
X = RNG.normal(size=(200, 3)) * [1e4, 1, 0] + [5e4, 0, 7]
Y = np.where(X[:, 0] > 5e4, "big ", "small ") + np.where(ROOM == "garden", "spade", "spoon")


@pytest.fixture(scope="module")
def fitted():
    return ContextClassifier().fit(X[:120], Y[:120], ROOM[:120])


def test_defaults_learn_a_small_unscaled_table(fitted):
    assert fitted.score(X[120:], Y[120:], ROOM[120:]) > 0.93
    assert ContextClassifier().fit(X[:120], Y[:120]).score(X[120:], Y[120:]) < 0.65


def test_scikit_learns_own_checks():
    results = check_estimator(ContextClassifier(32, epochs=150, batch_size=32), on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_cross_validation_routes_the_context():
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(ContextClassifier(64), X, Y, cv=2, params={"context": ROOM})
    assert scores.min() > 0.9


def test_a_soft_context_lies_between_the_hard_ones(fitted):
    assert fitted.contexts_.tolist() == ["garden", "kitchen"]
    spade = [fitted.predict_proba([[7e4, 0, 7]], [[p, 1 - p]])[0, 0] for p in (0, 0.5, 1)]
    assert spade[0] < spade[1] < spade[2] == fitted.predict_proba([[7e4, 0, 7]], ["garden"])[0, 0]
    named = pd.DataFrame({"kitchen": [0.0], "garden": [1.0]})
    assert fitted.predict_proba([[7e4, 0, 7]], named)[0, 0] == spade[2]


def test_a_context_column_works_with_any_scorer():
    table = pd.DataFrame(X).rename(columns=str).assign(room=ROOM)
    for column in ("room", -1):
        classifier = ContextClassifier(32, context_column=column)
        assert cross_val_score(classifier, table, Y, cv=2, scoring="f1_macro").min() > 0.9


def test_dummy_columns_may_be_missing():
    classifier = ContextClassifier(8, epochs=5).fit(X, Y, (ROOM == "garden") * 1)
    as_dummy = classifier.predict_proba(X[:1], pd.get_dummies([0], dtype=int))
    assert np.array_equal(as_dummy, classifier.predict_proba(X[:1], [0]))


def test_soft_contexts_can_be_fitted():
    soft = np.where((ROOM == "garden")[:, None], [0.9, 0.1], [0.2, 0.8])
    assert ContextClassifier(64).fit(X, Y, soft).score(X, Y, soft) > 0.93


def test_saving_keeps_labels_columns_and_predictions(tmp_path):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    saved = ContextClassifier(8, epochs=5, random_state=np.int64(0)).fit(
        table, pd.Series(Y), pd.Series(ROOM, dtype="category")
    )
    saved.save(tmp_path / "model")
    loaded = ContextClassifier.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(table, ROOM), saved.predict_proba(table, ROOM))
    assert loaded.predict(table, ROOM).tolist() == saved.predict(table, ROOM).tolist()
    assert loaded.get_params() == saved.get_params()
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(table[["b", "a", "c"]], ROOM)
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:400])
    with pytest.raises(ValueError, match="not a saved ContextClassifier"):
        ContextClassifier.load(tmp_path / "model")


def test_a_classifier_saved_in_format_1_still_opens():
    assert ContextClassifier.load(MODELS / "classifier-1.npz").score(X, Y, ROOM) > 0.9


@pytest.mark.parametrize(
    ("x", "context", "message"),
    [
        (X[:1], ["attic"], "unknown context 'attic'.*garden"),
        (X[:1], [0], "unknown context"),
        (X[:1], None, "fitted with a context"),
        (X[:2], ["garden"], "context has 1 rows, and X has 2"),
        (X[:2], ["garden", None], "missing in row 1"),
        (X[:1], [[0.5, 0.6]], "sum to 1"),
        (X[:1], [[0.5, 0.25, 0.25]], "needs 2 columns"),
        (X[:1], [[["garden"]]], "shape"),
        (X[:1, :2], ["garden"], "expecting 3 features"),
        ([[np.nan, 0, 0]], ["garden"], "NaN"),
    ],
)
def test_bad_input(fitted, x, context, message):
    with pytest.raises(ValueError, match=message):
        fitted.predict(x, context)


def test_a_failed_fit_leaves_nothing_to_predict_with():
    classifier = ContextClassifier(4, epochs=1).fit(X, Y, ROOM)
    with pytest.raises(ValueError, match="fractions"):
        classifier.fit(X, Y, X[:, 1])
    with pytest.raises(NotFittedError):
        classifier.predict(X, ROOM)
