"""The context-bias network as a scikit-learn classifier, for your own arrays."""

import json
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hipposim import machine
from hipposim.dcn import given_contexts
from hipposim.dcn.network import HIDDEN_UNITS, Head
from hipposim.dcn.training import BATCH_SIZE, DROPOUT, ROBUST_NOISE, train
from hipposim.errors import HipposimError, unknown
from hipposim.settings import Settings

FORMAT = 1


class _Options(Settings):
    hidden: int = Field(ge=1, le=16_384)
    epochs: int | None = Field(ge=1)
    batch_size: int = Field(ge=1)
    dropout: float = Field(ge=0, lt=1)
    context_noise: float = Field(ge=0, le=1)
    standardise: bool
    context_column: int | str | None


class ContextClassifier(ClassifierMixin, BaseEstimator):
    """A layer of ELU units whose bias depends on context, then dropout and a softmax.

    A context is a label for each row (numbers or strings), or a row of probabilities with a column
    for each of `contexts_`. Fitted without one, this is the paper's baseline.

    Parameters
    ----------
    epochs
        By default 20, or as many more as give 3,000 updates.
    context_noise
        The share of contexts made wrong in each epoch, so that a wrong context does little harm
        later. 0 is the paper's network.
    standardise
        Scale each feature to mean 0 and variance 1, as measured in `fit`.
    context_column
        The name or position of a column of X that holds the context, in place of the argument.

    Attributes
    ----------
    classes_, contexts_ : ndarray
        The sorted labels seen in `fit`. `contexts_` is empty without context.
    """

    # With scikit-learn's metadata routing on, pipelines and cross-validation pass context along.
    __metadata_request__fit = __metadata_request__score = {"context": True}
    __metadata_request__predict = __metadata_request__predict_proba = {"context": True}

    def __init__(
        self,
        hidden: int = HIDDEN_UNITS,
        *,
        epochs: int | None = None,
        batch_size: int = BATCH_SIZE,
        dropout: float = DROPOUT,
        context_noise: float = ROBUST_NOISE,
        standardise: bool = True,
        context_column: int | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.epochs, self.batch_size = hidden, epochs, batch_size
        self.dropout, self.context_noise = dropout, context_noise
        self.standardise, self.context_column = standardise, context_column
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, context: ArrayLike | None = None) -> Self:
        options = self._options()
        self.__dict__.pop("head_", None)  # a failed fit must not leave old weights with new labels
        X, context = self._separate(X, context)
        x, targets = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        self.contexts_ = given_contexts.distinct(context)
        self.mean_, self.scale_ = np.zeros(x.shape[1]), np.ones(x.shape[1])
        if options.standardise:
            self.mean_ = x.mean(axis=0, dtype=float)
            self.scale_ = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0, dtype=float), 1)
        changes = options.model_dump(exclude={"standardise", "context_column"})
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with machine.one_blas_thread():
            self.head_ = train(
                *self._inputs(x, context),
                labels,
                len(self.classes_),
                rng,
                **changes,
            )
        return self

    def predict_proba(self, X: ArrayLike, context: ArrayLike | None = None) -> np.ndarray:
        """The probability of each of `classes_`."""
        check_is_fitted(self, "head_")
        X, context = self._separate(X, context)
        x = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        features, codes = self._inputs(x, context)
        return self.head_.probabilities(features.astype(float), codes)

    def predict(self, X: ArrayLike, context: ArrayLike | None = None) -> np.ndarray:
        best = self.predict_proba(X, context).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        context: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The share of rows classified correctly."""
        return float(accuracy_score(y, self.predict(X, context), sample_weight=sample_weight))

    def _options(self) -> _Options:
        return _Options.checked({name: getattr(self, name) for name in _Options.names()})

    def _separate(self, X: Any, context: Any) -> tuple[Any, Any]:
        column = self.context_column
        if column is None:
            return X, context
        if context is not None:
            raise HipposimError(
                "give the context as an argument or as context_column, not both; for soft "
                "contexts, call set_params(context_column=None)"
            )
        table = pd.DataFrame(X)
        try:
            name = column if isinstance(column, str) else table.columns[column]
            return table.drop(columns=name), table[name]
        except (KeyError, IndexError):
            raise unknown("context_column", str(column), map(str, table.columns)) from None

    def _inputs(self, x: np.ndarray, context: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        features = check_array((x - self.mean_) / self.scale_, dtype=np.float32, order="C")
        return features, given_contexts.encode(context, self.contexts_, len(x))

    def save(self, path: str | Path) -> None:
        """Write the fitted classifier as a numpy archive, with no pickles."""
        check_is_fitted(self, "head_")
        options = self._options()
        seed = int(self.random_state) if isinstance(self.random_state, int | np.integer) else None
        header = {"format": FORMAT, **options.by_key(), "random_state": seed}
        header["hidden"] = self.head_.feature_weights.shape[1]
        arrays: dict[str, Any] = {"header": json.dumps(header), "parameters": self.head_.parameters}
        for name in ("classes_", "contexts_", "mean_", "scale_", "feature_names_in_"):
            if (values := getattr(self, name, None)) is not None:
                arrays[name] = np.array(values.tolist()) if values.dtype == object else values
                if arrays[name].dtype == object:
                    raise HipposimError(f"only strings and numbers can be saved; convert {name}")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with machine.replacing(Path(path)) as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with Path(path).open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(str(arrays["header"]))
            if (found := header.pop("format")) != FORMAT:
                raise ValueError(f"its format is {found}, which needs a later hipposim")
            self = cls(**header)
            self.classes_, self.contexts_ = arrays["classes_"], arrays["contexts_"]
            self.mean_, self.scale_ = arrays["mean_"], arrays["scale_"]
            self.n_features_in_ = len(self.mean_)
            if "feature_names_in_" in arrays:
                self.feature_names_in_ = arrays["feature_names_in_"].astype(object)
            sizes = self.n_features_in_, max(len(self.contexts_), 1), len(self.classes_)
            self.head_ = Head(*sizes, rng=np.random.default_rng(0), hidden=self.hidden)
            self.head_.parameters[:] = arrays["parameters"]
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise HipposimError(f"'{path}' is not a saved ContextClassifier ({error})") from None
        return self
