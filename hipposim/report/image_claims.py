"""Aimone and Severa's results on images (their section 3)."""

from importlib.util import find_spec
from pathlib import Path

import xarray as xr

from hipposim import machine
from hipposim.dcn import cifar100, classify, fashion_mnist, vgg16
from hipposim.dcn.task import DataSettings, load_task
from hipposim.report.findings import (
    SKIPPED,
    Finding,
    Lab,
    Section,
    best,
    estimate,
    exceeds,
    together,
)
from hipposim.results.folders import SUMMARY
from hipposim.stored import load_result

TITLES = {"fashion-mnist": "Fashion-MNIST", "cifar100": "CIFAR-100"}

_ARCHIVES = {
    "fashion-mnist": [f"{name}.gz" for name in fashion_mnist.FILES],
    "cifar100": [cifar100.ARCHIVE],
}
_METHOD = (
    "A frozen VGG16 feeds 256 units, whose bias depends on the image's superclass. That context is "
    "then made wrong for a share of the images: at test only, or in training too, as the paper can "
    "be read either way. Accuracies are in percent."
)
_IMPROVES = "The superclass improves classification, with no larger network."
_SHRINKS = "The benefit shrinks as the context gets worse."
_WITH_NOISE = {
    "fashion-mnist": "Noise of over 15% in the context offsets the benefit.",
    "cifar100": "Even a noisy context helps.",
}


def images(lab: Lab, dataset: str, data: Path | None, download: bool, trials: int) -> Section:
    claims, title = (
        (_IMPROVES, _SHRINKS, _WITH_NOISE[dataset]),
        f"Context bias on {TITLES[dataset]}",
    )
    if lacking := _lacking(dataset, data, download):
        return Section(title, _METHOD, [Finding(claim, lacking, SKIPPED) for claim in claims])
    methods = "degraded,bayes"
    lab.note(f"dcn {dataset}{' --data DIR' * bool(data)} --trials {trials} --set methods={methods}")
    settings = DataSettings.checked({"dataset": dataset, "data": data})
    fingerprint = load_task(settings, machine.workers(lab.jobs, "jobs"), lab.progress).fingerprint()
    if ((out := lab.folder / f"{dataset}-{fingerprint}-{trials}-trials") / SUMMARY).exists():
        result = load_result(out)
    else:
        result = classify(
            dataset,
            data=data,
            trials=trials,
            set={"methods": methods},
            seed=lab.seed,
            threads=lab.jobs,
            out=out,
            progress=lab.progress,
        )
    measured = _measured(100 * result.data.accuracy, dataset)
    findings = [Finding(claim, *each) for claim, each in zip(claims, measured, strict=True)]
    return Section(title, _METHOD, findings, result.plot())


def _measured(accuracy: xr.DataArray, dataset: str) -> list[tuple[str, str]]:
    baseline, right, bayes = (accuracy.loc[name, 1.0] for name in ("baseline", "context", "bayes"))

    def gains(level: float) -> list[xr.DataArray]:
        return [accuracy.loc[name, level] - baseline for name in ("context", "degraded")]

    def told(level: float) -> str:
        at_test, in_training = (estimate(gain, 1) for gain in gains(level))
        return (
            f"With {1 - level:.0%} wrong, the gain is {at_test} points if that is at test only, "
            f"and {in_training} if in training too."
        )

    if dataset == "cifar100":
        with_noise = told(0.8), together(*(exceeds(gain, 0) for gain in gains(0.8)))
    else:  # one reading must have a gain at 10% and none at 20%
        readings = [
            together(exceeds(a, 0), exceeds(0, b))
            for a, b in zip(gains(0.9), gains(0.8), strict=True)
        ]
        with_noise = f"{told(0.9)} {told(0.8)}", best(readings)
    return [
        (
            f"It rises from {estimate(baseline, 1)} to {estimate(right, 1)}. Bayes' rule on the "
            f"baseline's output, a control that the paper lacks, gives {estimate(bayes, 1)}.",
            exceeds(right, baseline),
        ),
        (told(0.5), together(*(exceeds(right - baseline, gain) for gain in gains(0.5)))),
        with_noise,
    ]


def _lacking(dataset: str, data: Path | None, download: bool) -> str:
    if not all(map(find_spec, vgg16.EXTRA)):
        return "It needs VGG16: install hipposim's extra 'vgg'."
    if download:
        return ""
    cached = all((machine.cache_folder("data") / name).exists() for name in _ARCHIVES[dataset])
    if data is None and not cached:
        return f"It needs {TITLES[dataset]}: add --download, or give your copy as --{dataset} DIR."
    return "" if vgg16.has_weights() else "It needs VGG16's weights (553 MB): add --download."
