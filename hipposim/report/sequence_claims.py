"""Aimone and Severa's account of CA3, and their two conjectures, in the model dual-pathway."""

from hipposim.report.findings import (
    Finding,
    Lab,
    Section,
    estimate,
    exceeds,
    together,
)

MAX_CONTEXT_ALONE_RATE_HZ = 0.05  # above the baseline
HIGHEST_LOAD = 24


def check_sequence_recall(lab: Lab) -> Section:
    vary = {"control": "none,no_learning,shuffled_context,uniform,no_cue"}
    controls = lab.sweep("sequence-controls", "sequence-recall", vary, {}).data
    vary = {"lesion": "mossy,recurrent,context_ca3"}
    lesions = lab.sweep("sequence-lesions", "sequence-recall", vary, {}).data
    intact = controls.sel(control="none")
    accuracy = {str(name): controls.accuracy.sel(control=name) for name in controls.control.values}
    accuracy |= {str(name): lesions.accuracy.sel(lesion=name) for name in lesions.lesion.values}

    def compare_with(claim: str, introduction: str, labels: dict[str, str]) -> Finding:
        values = ", and ".join(f"{estimate(accuracy[key])} {text}" for key, text in labels.items())
        verdicts = (exceeds(intact.accuracy, accuracy[key]) for key in labels)
        return Finding(claim, f"{introduction} {values}.", together(*verdicts))

    added_rate_hz = intact.context_alone_rate_hz - intact.baseline_rate_hz
    return Section(
        "Context steers a learned sequence",
        "A spiking EC, dentate gyrus (DG), CA3 and CA1, with mossy synapses of their measured "
        "size, run once along each route of a maze. Each of 2 stems forks into one arm for each of "
        "4 contexts. A 100 ms cue then starts recall. A trial is correct if, after the cue has "
        "ended, the cells of the expected arm fire in their order.",
        [
            compare_with(
                "One exposure is enough to store a memory.",
                f"Accuracy is {estimate(intact.accuracy)} in CA3 and "
                f"{estimate(intact.ca1_accuracy)} in CA1. In CA3 it is",
                {"no_learning": "with learning off"},
            ),
            compare_with(
                "Powerful input from DG sets CA3's state.",
                "Accuracy is",
                {"mossy": "with the mossy synapses cut", "no_cue": "with no cue"},
            ),
            compare_with(
                "Recurrent synapses evolve that state.",
                "Accuracy is",
                {"recurrent": "with them cut"},
            ),
            compare_with(
                "Direct EC input on the distal dendrites steers that evolution.",
                "Accuracy is",
                {
                    "context_ca3": "with that input cut",
                    "shuffled_context": "with its weights shuffled",
                    "uniform": "with a uniform context",
                },
            ),
            Finding(
                "That input biases CA3 without driving it.",
                f"Context alone adds {estimate(added_rate_hz, 3)} Hz to CA3's rate.",
                exceeds(MAX_CONTEXT_ALONE_RATE_HZ, added_rate_hz),
            ),
        ],
        lab.example("sequence-recall", {}),
    )


def check_sequence_capacity(lab: Lab) -> Section:
    result = lab.sweep("sequence-capacity", "sequence-capacity", {}, {"memories": HIGHEST_LOAD})

    def compare_conditions(claim: str, metric: str, subject: str) -> Finding:
        biased, control = (
            result.data[f"{metric}.{condition}.{HIGHEST_LOAD}"]
            for condition in ("context", "no_context")
        )
        measured = (
            f"After {HIGHEST_LOAD} routes, recall of {subject} is {estimate(biased)} with context, "
            f"and {estimate(control)} without."
        )
        return Finding(claim, measured, exceeds(biased, control))

    return Section(
        "Interference and capacity in spikes",
        "The same circuit stores ever more routes, in one lap each. Every route has its own cue, "
        "so none needs a context to be told apart. Each condition gets the best of three "
        "recurrent gains.",
        [
            compare_conditions(
                "Context allows one-shot learning with less interference.",
                "oldest_accuracy",
                "the first four",
            ),
            compare_conditions("Context raises the overall capacity.", "accuracy", "all of them"),
        ],
        result.plot(),
    )


PARTS = (check_sequence_recall, check_sequence_capacity)
