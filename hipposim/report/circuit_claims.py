"""Aimone and Severa's hypotheses about CA3 (their section 2), tested in the circuits."""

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


def context(lab: Lab) -> Section:
    vary = {"context.strength": "0,0.5,1,2", "control": "none,no_learning"}
    result = lab.sweep("static-context", "context-recall", vary, {})
    intact, naive = (result.data.sel(control=each) for each in ("none", "no_learning"))
    off, on, on_naive = (
        data.sel({"context.strength": s}) for data, s in ((intact, 0), (intact, 1), (naive, 1))
    )
    uniform = lab.sweep("static-uniform", "context-recall", {}, {"control": "uniform"}).data
    strengths = {"context.strength": "0,1"}
    spikes = lab.sweep("static-spikes", "context-recall", strengths, {}, model="hippocampus").data
    silent, firing = spikes.memory_accuracy
    return Section(
        "Context selects a static memory",
        "A smaller circuit stores 6 items, each once in each of 4 contexts. Context is a current "
        "into the dendrites of a fifth of CA3; in the second test, EC's own spikes carry it. A "
        "partial cue fits four memories. Memory accuracy reads only the cells that cue and context "
        "do not drive by themselves. The mossy synapses are tuned to a fifth of their measured "
        "size.",
        [
            Finding(
                "A bias on the dendrites sets the context for what CA3 does with input from DG.",
                f"Memory accuracy is {estimate(on.memory_accuracy)} with context, "
                f"{estimate(off.memory_accuracy)} without, and "
                f"{estimate(uniform.memory_accuracy)} if every cell is biased alike.",
                together(
                    exceeds(on.memory_accuracy, off.memory_accuracy),
                    exceeds(on.memory_accuracy, uniform.memory_accuracy),
                ),
            ),
            Finding(
                "Input from EC can be that bias.",
                f"With context as EC spikes, memory accuracy is {estimate(firing)}, against "
                f"{estimate(silent)} without them. They take both paths, and DG's part is tuned "
                "to be small.",
                exceeds(firing, silent),
            ),
            Finding(
                "Context can bias CA3 without driving it.",
                f"At strength 1, the current alone gives {estimate(on.context_alone_rate_hz)} Hz.",
                holds_if((on.context_alone_rate_hz < 0.01).all()),
            ),
            Finding(
                "Learned recurrent synapses complete the state that DG sets.",
                f"With learning off, memory accuracy is {estimate(on_naive.memory_accuracy)}. "
                "Accuracy over all cells, which needs no memory, is then "
                f"{estimate(on_naive.accuracy)}.",
                exceeds(on.memory_accuracy, on_naive.memory_accuracy),
            ),
        ],
        figure_of(
            result,
            "Strength of context",
            {
                "memory_accuracy": "Memory accuracy",
                "assembly_correlation": "Correlation with the assembly",
            },
        ),
    )


def separation(lab: Lab) -> Section:
    data = lab.sweep("separation", "separation", {}, {}).data
    own, thinned = data["separation.dg"], data["thinned_separation.dg"]
    return Section(
        "The dentate gyrus separates patterns",
        "Two items share three quarters of their EC cells. Separation is how far their correlation "
        "falls from EC to DG, relative to that between repeats of one item.",
        [
            Finding(
                "DG gives CA3 a distinct state for each input.",
                f"Separation is {estimate(own)}, against {estimate(thinned)} if EC's spikes are "
                "merely deleted at random, down to DG's rate.",
                exceeds(own, thinned),
            )
        ],
        lab.example("separation", {}),
    )


def timescales(lab: Lab) -> Section:
    data = lab.sweep("memory-timescales", "timescales", {}, {}).data
    volley, change = (data[f"memory_takeover_ms.{name}"] for name in ("volley", "context"))
    return Section(
        "Fast mossy input, slow context",
        "While one memory is recalled, a burst of granule cells or a change of context calls for "
        "another. This is the larger circuit, with context as EC spikes. The order is partly built "
        "in: their synapses sum over a tuned 100 ms, and context as a current is as fast as the "
        "burst.",
        [
            Finding(
                "DG sets CA3's state at once, while context acts over longer times.",
                "In the cells that only recurrence recruits, the new memory takes over after "
                f"{estimate(volley, 0)} ms with a burst, and after {estimate(change, 0)} ms with a "
                "change of context.",
                exceeds(change, volley),
            )
        ],
        lab.example("timescales", {}),
    )


def interference(lab: Lab) -> Section:
    lists = {"test": "lists", "trials.ac": 10}
    data = lab.sweep("memory-interference", "interference", {}, lists).data
    kept, lost = data["ab_memory_accuracy.context"], data["ab_memory_accuracy.no_context"]
    return Section(
        "Context guards against interference",
        "The larger circuit learns pairs of patterns, A with B, and then the same cues with new "
        "partners, A with C. In the control, all cells get one bias, so the cue alone cannot tell "
        "the lists apart. Only the cells that the input does not drive are scored.",
        [
            Finding(
                "Cells that context selects can learn with little harm to memories that share a "
                "cue.",
                f"After AC, recall of AB is {estimate(kept)} with context, and {estimate(lost)} in "
                "the control.",
                exceeds(kept, lost),
            )
        ],
        lab.example("interference", lists),
    )


def capacity(lab: Lab) -> Section:
    size = {"cells": 5000, "pool.fraction": 0.2, "cue.noise": 0.1}
    result = lab.sweep("noisy-capacity", "capacity", {"contexts": "2,10,50"}, size)
    names = [f"patterns_per_cell{end}" for end in ("", ".ungated", ".equal_sparseness")]
    gated, ungated, sparse = (result.data[name].sel(contexts=50) for name in names)
    return Section(
        "Capacity of a binary network",
        "A binary attractor network is filled until recall from cues with 10% errors fails. "
        "Each context switches off all "
        "but a fifth of its cells, so each pattern is smaller too. In the figure, 'ungated' has no "
        "context, and 'equal_sparseness' none but patterns as small.",
        [
            Finding(
                "Capacity may be low in any one context, and high over all of them.",
                f"With 50 contexts it holds {estimate(gated, 3)} patterns per cell, or "
                f"{estimate(gated / 50, 3)} in each. With none it holds {estimate(sparse, 3)} "
                f"patterns of the same size, or {estimate(ungated, 3)} dense ones.",
                together(
                    exceeds(gated, ungated), exceeds(gated, sparse), exceeds(ungated, gated / 50)
                ),
            )
        ],
        figure_of(result, "Contexts", {"patterns_per_cell": "Patterns per cell"}),
    )


PARTS = (context, separation, timescales, interference, capacity)
