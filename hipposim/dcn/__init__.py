"""The context-bias network of Aimone and Severa: a dense layer whose bias depends on context."""

from typing import TYPE_CHECKING, Any

from hipposim.dcn.classification import classify
from hipposim.dcn.network import Head, context_layer
from hipposim.dcn.training import Trainer

if TYPE_CHECKING:
    from hipposim.dcn.estimator import ContextClassifier

__all__ = ["ContextClassifier", "Head", "Trainer", "classify", "context_layer"]


def __getattr__(name: str) -> Any:
    """scikit-learn takes a second to import, so only the classifier's users wait for it."""
    if name != "ContextClassifier":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from hipposim.dcn.estimator import ContextClassifier

    return ContextClassifier
