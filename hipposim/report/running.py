"""Run every part of the report, and write it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hipposim.dcn.task import DataSettings, load_images
from hipposim.errors import HipposimError
from hipposim.progress import progress_bar
from hipposim.report import binary_claims, circuit_claims, image_claims, page, sequence_claims
from hipposim.report.findings import SKIPPED, Finding, Lab, Section
from hipposim.results.folders import Folder, installed_version
from hipposim.seeds import REPORTING_ROOT, check_seed

FIRST_PAPER = (
    "J. B. Aimone and W. M. Severa (2017), Context-modulation of hippocampal dynamics and deep "
    "convolutional networks"
)
SECOND_PAPER = "D. Ponce-Morado, V. Gunasekaran and V. Vijayan, Modeling of Hippocampal Behavior"


@dataclass(frozen=True, repr=False)
class Report:
    """`findings` are by the title of their section."""

    path: Path
    findings: dict[str, list[Finding]]

    def __repr__(self) -> str:
        width = max(map(len, self.findings))
        lines = [
            f"{title:<{width}}  {page.tally(own)}"
            + f". {own[0].measured}" * (own[0].verdict == SKIPPED)
            for title, own in self.findings.items()
        ]
        return "\n".join([*lines, f"Open {self.path} in a browser."])


def reproduce(
    out: Folder = "runs/report",
    *,
    seeds: int = 5,
    fashion_mnist: Folder | None = None,
    cifar100: Folder | None = None,
    download: bool = False,
    trials: int = 10,
    seed: int = REPORTING_ROOT,
    jobs: int | None = None,
    progress: bool = False,
) -> Report:
    """Test the claims of both papers, and write ``report.html``. Finished parts are not repeated.

    Parameters
    ----------
    fashion_mnist, cifar100
        Folders with the data sets. A part that lacks its data is skipped, unless `download` is on.
    """
    if min(seeds, trials) < 2:
        raise HipposimError("intervals need at least 2 seeds and 2 trials")
    folders = {"fashion-mnist": fashion_mnist, "cifar100": cifar100}
    given = {name: Path(folder).expanduser() for name, folder in folders.items() if folder}
    for name, folder in given.items():  # a wrong folder would otherwise show only at the end
        load_images(DataSettings.checked({"dataset": name, "data": folder}), progress)
    path, version = Path(out).expanduser() / "report.html", installed_version("hipposim")
    if path.exists() and b'name="generator" content="hipposim"' not in path.read_bytes():
        raise HipposimError(
            f"'{path}' is not hipposim's, and was left as it is; choose another --out"
        )
    lab = Lab(
        path.parent / f"results-{version}-seed-{check_seed(seed)}", seed, seeds, jobs, progress
    )
    on_images = [
        partial(
            image_claims.images,
            dataset=name,
            data=given.get(name),
            download=download,
            trials=trials,
        )
        for name in folders
    ]
    parts: dict[str, list[Callable[[Lab], Section]]] = {
        FIRST_PAPER: [*sequence_claims.PARTS, *circuit_claims.PARTS, *on_images],
        SECOND_PAPER: [*binary_claims.PARTS],
    }
    papers: dict[str, list[Section]] = {paper: [] for paper in parts}
    with progress_bar("Parts of the report", sum(map(len, parts.values())), progress) as advance:
        for paper, part in ((paper, part) for paper, own in parts.items() for part in own):
            own_lab = replace(lab, commands=[])
            papers[paper].append(replace(part(own_lab), commands=own_lab.commands))
            advance(1)
    footer = (
        f"Made by hipposim {version}. The results behind it are in the folder {lab.folder.name}."
    )
    path.write_text(page.page(papers, footer), "utf-8")
    return Report(path, {s.title: s.findings for sections in papers.values() for s in sections})
