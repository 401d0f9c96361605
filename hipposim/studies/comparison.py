"""`compare` and `demo`: the spiking circuit beside the context-bias network."""

from collections.abc import Callable, Mapping, Sequence

from hipposim.circuit import Model
from hipposim.dcn import classification
from hipposim.errors import HipposimError, unknown
from hipposim.results.folders import Folder
from hipposim.results.result import Result
from hipposim.studies.context_curves import RunOptions
from hipposim.studies.recall_comparison import compare_recall
from hipposim.studies.recall_demo import run_recall_demo
from hipposim.studies.sequence_comparison import compare_sequences
from hipposim.studies.sequence_demo import run_sequence_demo
from hipposim.sweeps.running import sweep

STRENGTHS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 4)
CONTEXT_ACCURACIES = (0.25, 0.5, 0.75, 1)
DEFAULT_EXPERIMENT = "sequence-recall"

Study = Callable[..., Result]
_COMPARISONS = {"sequence-recall": compare_sequences, "context-recall": compare_recall}
_DEMOS = {"sequence-recall": run_sequence_demo, "context-recall": run_recall_demo}


def compare(
    *,
    experiment: str | None = None,
    dataset: str | None = None,
    data: Folder | None = None,
    features: str | None = None,
    seeds: int | Sequence[int] | None = 5,
    seed: int = 0,
    strengths: Sequence[float] | None = None,
    context_accuracies: Sequence[float] | None = None,
    model: Model | None = None,
    set: Mapping[str, object] | None = None,
    engine: str = "compiled",
    jobs: int | None = None,
    threads: int | None = None,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Give the circuit and the ANN the same task. Other arguments are those of `sweep`.

    Parameters
    ----------
    experiment
        ``"sequence-recall"`` (the default), or ``"context-recall"``, in which a template matcher
        takes part too.
    dataset, data, features
        Real images to classify instead, as in `hipposim.dcn.classify`.
    strengths, context_accuracies
        Strength is varied with the right context, and context accuracy at strength 1.
    """
    options = RunOptions(seed, model, engine, jobs, threads, progress)
    given = {"dataset": dataset, "data": data, "features": features}
    images = {key: value for key, value in given.items() if value is not None}
    if not images:
        return _get_study(_COMPARISONS, experiment or DEFAULT_EXPERIMENT)(
            options,
            seeds,
            STRENGTHS if strengths is None else strengths,
            CONTEXT_ACCURACIES if context_accuracies is None else context_accuracies,
            set or {},
            out,
        )
    if experiment is not None:
        raise HipposimError("--experiment and --dataset each select the task; give one of them")
    if dataset is None:
        raise HipposimError("--data and --features need --dataset")
    if strengths is not None:
        raise HipposimError("on images there is one strength; set context.strength instead")
    if "context.accuracy" in (set or {}):
        raise HipposimError(
            "compare varies 'context.accuracy' itself; for other levels, sweep image-readout"
        )
    levels = classification.CONTEXT_ACCURACIES if context_accuracies is None else context_accuracies
    return sweep(
        "image-readout",
        {"context.accuracy": levels},
        set={**(set or {}), **images},
        seeds=seeds,
        out=out,
        **vars(options),
    )


def demo(
    *,
    experiment: str = DEFAULT_EXPERIMENT,
    seed: int = 0,
    model: Model | None = None,
    engine: str = "compiled",
    jobs: int | None = None,
    threads: int | None = None,
    out: Folder | None = None,
    progress: bool = False,
) -> Result:
    """Show one cue in several contexts, beside the ANN, in one figure. Nothing is downloaded.

    The arguments are those of `compare`.
    """
    options = RunOptions(seed, model, engine, jobs, threads, progress)
    return _get_study(_DEMOS, experiment)(options, out)


def _get_study(studies: Mapping[str, Study], experiment: str) -> Study:
    if experiment not in studies:
        raise unknown("experiment for compare or demo", experiment, studies)
    return studies[experiment]
