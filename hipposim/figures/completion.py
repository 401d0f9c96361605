"""The figure of the completion experiment."""

from matplotlib.figure import Figure

from hipposim.figures.style import band, colour, grid, legend
from hipposim.results.result import Result

_CONDITIONS = {
    "intact": "Intact",
    "shuffled": "Recurrent weights shuffled",
    "no_recurrence": "Recurrence cut",
    "ca3_lesion": "CA3 lesioned",
}
_PANELS = {
    "recruitment": ("Cells that the cue did not drive", "Share that fire"),
    "completion": ("How far recurrence closes the gap", "(r out − r in) / (1 − r in)"),
    "choice": ("CA1's choice: EC input alone can make it", "Share of right choices"),
}


def overview(result: Result) -> Figure:
    data, parameters = result.data, result.request["parameters"]
    figure, axes = grid([name for name in _PANELS if name in data], 3, (4.3, 4.2))
    for name, panel in axes.items():
        for number, (condition, label) in enumerate(_CONDITIONS.items()):
            if (
                condition not in data.condition
                or data[name].sel(condition=condition).isnull().all()
            ):
                continue
            own = data.sel(condition=condition)
            lines = [(own[name], label, "-")]
            if name == "recruitment":
                lines = [
                    (own[name], f"{label}: members", "-"),
                    (own.false_recruitment, f"{label}: others", ":"),
                ]
            for values, text, dashes in lines:
                style = {"color": colour(number), "linestyle": dashes, "label": text}
                band(panel, 100 * data.loss, values, **style)
        title, meaning = _PANELS[name]
        panel.set(title=title, ylabel=meaning, xlabel="Cue lost (%)", ylim=(None, 1.05))
        legend(panel, loc="upper center", bbox_to_anchor=(0.5, -0.16))
    intact, shuffled = (result.metrics[f"recruitment.{name}"] for name in ("intact", "shuffled"))
    figure.suptitle(
        f"With {parameters['cue.loss']:.0%} of the cue lost, recurrence recruits {intact:.0%} of "
        f"the missing cells; shuffled, {shuffled:.0%}\n{parameters['memories']} memories, cued in "
        f"{parameters['cue.source'].upper()}; means and 95% intervals over "
        f"{data.sizes['cue']} cues",
        size=11,
    )
    return figure
