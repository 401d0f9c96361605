"""The results of Ponce-Morado, Gunasekaran and Vijayan."""

import numpy as np

from hipposim.report.findings import (
    Finding,
    Lab,
    Section,
    estimate,
    exceeds,
    figure_of,
    holds_if,
    together,
)

SEEDS = 100  # these runs take milliseconds
LIMIT = 2000  # epochs
_MOSTLY = 0.9  # the paper shows single runs


def memory_bank(lab: Lab) -> Section:
    data = lab.sweep("memory-bank", "memory-bank", {}, {}, SEEDS).data
    low, high = data.trials.min().item(), data.trials.max().item()
    return Section(
        "The memory bank",
        "Three EC cells reach CA3 through eight granule cells, and a pattern is repeated until CA3 "
        "stores it in its list of known patterns, the bank. The paper gives no learning rule; ours "
        "has a tuned step, so the count of trials is no prediction.",
        [
            Finding(
                "The pattern 1, 1, 0 took six trials to learn.",
                f"It takes {low:g} to {high:g} trials, with a mean of {estimate(data.trials, 1)}. "
                "It holds if six is in that range.",
                holds_if(low <= 6 <= high),
            ),
            Finding(
                "A learned pattern is recognised, and relayed to CA1.",
                f"The share recognised is {estimate(data.familiar)}, and relayed "
                f"{estimate(data.ca1_accuracy)}. Of patterns that differ by one cell, "
                f"{estimate(data.false_familiar)} are taken for familiar.",
                together(
                    exceeds(data.familiar, data.false_familiar), exceeds(data.ca1_accuracy, _MOSTLY)
                ),
            ),
        ],
        lab.example("memory-bank", {}),
    )


def completion(lab: Lab) -> Section:
    data = lab.sweep("hebbian", "hebbian-recall", {"recurrence": "true,false"}, {}, SEEDS).data
    whole, cut = data.sel(recurrence="true"), data.sel(recurrence="false")
    cues = {
        "0001": "The cue 0, 0, 0, 1 gives both closest patterns, and the output of one.",
        "0010": "The cue 0, 0, 1, 0 is matched to 0, 1, 1, 0.",
        "0000": "The cue 0, 0, 0, 0 is unfamiliar.",
    }
    return Section(
        "The Hebbian network completes patterns",
        "Four EC cells, 1,000 granule cells and three CA3 cells learn the paper's Table 1. The "
        "output is CA3's activity; the closest patterns are found among stored traces of the "
        "input. The paper shows single runs, and ours must also give the matched pattern's output, "
        "which the paper's did not for 0, 0, 1, 0. Each holds if it does in over nine tenths of "
        "seeds.",
        [
            Finding(
                "Training takes at most five epochs.",
                f"The median is {whole.epochs.median():g}; {(whole.epochs <= 5).mean():.0%} of "
                "seeds take five or fewer.",
                exceeds(1.0 * (whole.epochs <= 5), _MOSTLY),
            ),
            *(
                Finding(claim, f"The share of seeds is {estimate(right)}.", exceeds(right, _MOSTLY))
                for cue, claim in cues.items()
                for right in [whole[f"success.{cue}"]]
            ),
            Finding(
                "CA3's recurrent synapses help to complete patterns.",
                f"The share of cues with the right output is {estimate(whole.cue_output)} with "
                f"them, and {estimate(cut.cue_output)} without.",
                exceeds(whole.cue_output, cut.cue_output),
            ),
        ],
        lab.example("hebbian-recall", {}),
    )


def granule_cells(lab: Lab) -> Section:
    result = lab.sweep("granules", "hebbian-recall", {"dg.size": "3,9,30,100,1000"}, {}, SEEDS)
    few, many = (result.data.sel({"dg.size": size}) for size in (3, 1000))
    return Section(
        "Few granule cells",
        "The same network, with a smaller DG.",
        [
            Finding(
                "With few granule cells, training can end and yet patterns are not completed.",
                f"The share of cues with the right output is {estimate(few.cue_output)} with 3 "
                f"cells, and {estimate(many.cue_output)} with 1,000.",
                exceeds(many.cue_output, few.cue_output),
            ),
            Finding(
                "With few granule cells, training may never end.",
                f"With 3 cells, it ends in {few.converged.mean():.0%} of seeds.",
                holds_if(not few.converged.all()),
            ),
        ],
        figure_of(result, "Granule cells", {"cue_output": "Cues with the right output"}),
    )


def similar_inputs(lab: Lab) -> Section:
    sizes = {"ec.size": 40, "ca3.size": 8, "patterns.count": 20, "epochs.limit": LIMIT}
    vary = {"patterns.overlap": "0,0.5,0.75,0.9"}
    result = lab.sweep("similar", "hebbian-recall", vary, sizes, 10)
    apart, alike = (result.data.epochs.sel({"patterns.overlap": each}) for each in (0, 0.9))
    return Section(
        "Similar inputs",
        "Twenty random patterns of 40 cells share some of their active cells. Training stops at "
        "2,000 epochs, and the figure counts a failure as that many.",
        [
            Finding(
                "Very similar inputs train slowly, at times for over a thousand epochs.",
                f"Unrelated patterns take a median of {apart.median():g} epochs. With nine tenths "
                f"in common, {(alike > 1000).mean():.0%} of seeds take over a thousand, and "
                f"{(alike >= LIMIT).mean():.0%} have not learned at the limit.",
                together(exceeds(np.log(alike), np.log(apart)), holds_if((alike > 1000).any())),
            )
        ],
        figure_of(result, "Share of active cells in common", {"epochs": "Epochs"}),
    )


def noise(lab: Lab) -> Section:
    vary = {"noise.sd": "0,0.25,0.5,0.75,1", "noise.mean": "0,0.5"}
    result = lab.sweep("noise", "hebbian-recall", vary, {}, SEEDS)
    clean, some, much = (
        result.data.sel({"noise.mean": mean, "noise.sd": sd})
        for mean, sd in ((0, 0), (0.5, 0.5), (0.5, 1))
    )
    return Section(
        "Noise",
        "Gaussian noise is added to EC's input. Where it is on, its mean is 0.5, as in the paper.",
        [
            Finding(
                "Noise slows training.",
                f"It takes {estimate(clean.epochs, 1)} epochs with none, and "
                f"{estimate(some.epochs, 1)} at an SD of 0.5.",
                exceeds(some.epochs, clean.epochs),
            ),
            Finding(
                "More noise hardly slows it further.",
                f"At an SD of 1 it takes {estimate(much.epochs, 1)}. It would hold if that were "
                "under 25% more.",
                exceeds(1.25 * some.epochs, much.epochs),
            ),
            Finding(
                "With noise, not all of the closest patterns are found.",
                f"All are found for a share {estimate(some.cue_closest)} of cues, against "
                f"{estimate(clean.cue_closest)} with no noise.",
                exceeds(clean.cue_closest, some.cue_closest),
            ),
        ],
        figure_of(
            result,
            "SD of the noise",
            {"epochs": "Epochs", "cue_closest": "Cues whose closest patterns are found"},
        ),
    )


PARTS = (memory_bank, completion, granule_cells, similar_inputs, noise)
