"""Users' contexts, as labels or as probabilities, turned into the network's inputs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from hipposim.dcn import contexts
from hipposim.errors import HipposimError


def _as_array(context: Any) -> np.ndarray:
    """Labels in one dimension, or probabilities in two. A single column holds labels."""
    values = np.atleast_1d(context.toarray() if sparse.issparse(context) else np.asarray(context))
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim not in (1, 2):
        raise HipposimError(
            f"context has shape {values.shape}; give a label or a row of probabilities for each row"
        )
    if (missing := pd.isna(values)).any():
        raise HipposimError(f"context is NaN or missing in row {np.nonzero(missing)[0][0]}")
    return values


def distinct(context: Any) -> np.ndarray:
    if context is None:
        return np.arange(0)
    values = _as_array(context)
    if values.ndim == 2:
        return np.sort(np.asarray(getattr(context, "columns", range(values.shape[1]))))
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise HipposimError(
            "context holds fractions; give labels, or rows of probabilities. In a pipeline, keep "
            "scalers off the context_column"
        )
    try:
        return np.unique(values)
    except TypeError:
        raise HipposimError("context mixes strings and numbers; use one kind") from None


def encode(context: Any, known: np.ndarray, rows: int) -> np.ndarray:
    if (context is None) != (len(known) == 0):
        fitted = "with" if context is None else "without"
        raise HipposimError(
            f"this classifier was fitted {fitted} a context; call it {fitted} one. For "
            "scikit-learn's scorers and searches, put the context in X and set context_column"
        )
    if isinstance(context, pd.DataFrame) and set(context.columns) <= set(known):
        context = context.reindex(columns=known, fill_value=0) if len(known) > 1 else context
    if context is None:
        return contexts.constant(rows)
    values = _as_array(context)
    if len(values) != rows:
        raise HipposimError(f"context has {len(values)} rows, and X has {rows}; they must match")
    if values.ndim == 1:
        numbers = pd.Index(known).get_indexer(pd.Index(values))
        if (numbers < 0).any():
            unseen = values.tolist()[numbers.argmin()]
            raise HipposimError(f"unknown context {unseen!r}; fit saw only {known.tolist()[:40]}")
        return contexts.one_hot(numbers, len(known))
    if isinstance(context, pd.DataFrame) and list(context.columns) != list(known):
        raise HipposimError(f"context has the columns {list(context)}; it needs {known.tolist()}")
    codes = check_array(values, dtype=np.float32, input_name="context")
    if codes.shape[1] != len(known) or codes.min() < 0 or abs(codes.sum(axis=1) - 1).max() > 1e-3:
        raise HipposimError(
            f"a soft context needs {len(known)} columns, for {known.tolist()}, with probabilities "
            f"that sum to 1 in each row; this one has shape {codes.shape}, and rows that sum to "
            f"{codes.sum(axis=1).min():g} to {codes.sum(axis=1).max():g}"
        )
    return np.asarray(codes)
