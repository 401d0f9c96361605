"""The table of published targets, and the paired recordings behind two of them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hipposim as hs
from hipposim.cli.display import show
from hipposim.experiments.pairing import LAGS_MS
from hipposim.validation.running import judge_values
from hipposim.validation.targets import STDP_MEANS, TARGETS

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"


def documented():
    rows = re.findall(r"^\| (T\d+ \|.*)\|$", PAGE.read_text("utf-8"), re.M)
    return [[cell.strip(" *") for cell in row.split("|")] for row in rows]


def test_the_manual_has_every_target_with_its_label():
    assert [(row[0], row[1], row[-2]) for row in documented()] == [
        (target.name, target.measure, target.kind) for target in TARGETS
    ]


def test_passes_failures_and_gaps_are_all_shown(tmp_path, capsys):
    result = hs.validate("t6, T9", seeds=3, jobs=1, out=tmp_path, progress=False)
    assert result.table.result.tolist() == ["pass", "pass", "fail", "not modelled"]
    assert result.table.margin[0] > 0
    stored = json.loads((tmp_path / "summary.json").read_text())
    assert {name: count for name, count in stored["metrics"].items() if count} == {
        "pass": 2,
        "fail": 1,
        "not_modelled": 1,
        "pass.fitted": 1,
        "pass.predicted": 1,
        "fail.predicted": 1,
    }
    show(result, tmp_path)
    output = capsys.readouterr().out
    assert re.search(r"134 ± 10 +114 to 154 +61\.\d.*slice +predicted +fail", output)
    assert "Predicted measures: 1 pass, 1 fail, 0 inconclusive" in output
    assert "Fitted measures: 1 pass, 0 fail, 0 inconclusive" in output
    with pytest.raises(hs.HipposimError, match="unknown target 'T13'"):
        hs.validate("T13")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.49, 0.5, 0.51], "pass"),
        ([0.3, 0.5, 0.7], "inconclusive"),  # the mean is inside, but the interval is not
        ([0.6, 0.61, 0.62], "inconclusive"),
        ([0.97, 0.98, 0.99], "fail"),
        ([0, 0, 0], "fail"),
        ([0.5], "inconclusive"),
        ([0.5, 0.5, np.nan], "fail"),
    ],
)
def test_verdict_depends_on_the_whole_interval(values, expected):
    assert judge_values(np.array(values), 0.4, 0.6) == expected


def test_scores_of_zero_and_one_never_pass():
    for target in TARGETS:
        if target.name in ("T7", "T12", "T19", "T20"):
            assert 0 < target.allowed[0] < target.allowed[1] < 1, target.measure


def test_documented_ranges_and_verdicts_follow_from_the_targets():
    for row, target in zip(documented(), TARGETS, strict=True):
        if target.protocol:
            low, high = (float(text) for text in row[3].replace("−", "-").split(" to "))
            assert (low, high) == pytest.approx(target.allowed, abs=5e-4)
            mean, _, margin = row[4].partition(" ± ")
            # The 95% interval of two values is 12.706 times half their difference.
            values = float(mean) + np.array([-1, 1]) * float(margin or 0) / 12.706
            assert judge_values(values, low, high) == row[-1].lower(), target.measure


def test_one_seed_passes_nothing(tmp_path, capsys):
    result = hs.validate("T6", seeds=1, jobs=1, out=tmp_path)
    assert result.metrics["pass"] == 0 and result.metrics["inconclusive"] == 3
    show(result, tmp_path)
    assert "One seed gives no interval" in capsys.readouterr().out


@pytest.mark.long
def test_pairing_gives_the_rules_own_window(tmp_path):
    result = hs.run("pairing", out=tmp_path)
    arrival_to_spike = np.array(LAGS_MS) - 2
    expected = 0.33 * (np.exp(-abs(arrival_to_spike) / 62.5) - 0.1)
    assert result.data.change.values == pytest.approx(expected, abs=0.005)
    assert result.data.fired[0] == 0 and result.data.fired[-1] == 1
    assert hs.run("pairing", set={"projection": "schaffer"}).metrics["change.0"] > 0


@pytest.mark.parametrize(
    ("window", "passes"),
    [(STDP_MEANS / 7, True), (0 * STDP_MEANS, False), (STDP_MEANS * np.sign(LAGS_MS), False)],
)
def test_no_learning_and_asymmetric_learning_miss_the_published_window(window, passes):
    (target,) = (target for target in TARGETS if target.name == "T10")
    changes = {f"change.{lag}": ("seed", [each]) for lag, each in zip(LAGS_MS, window, strict=True)}
    assert bool(target.read(xr.Dataset(changes))[0] <= target.allowed[1]) is passes


@pytest.mark.slow
def test_the_manuals_verdicts_hold():
    assert hs.validate().table.result.tolist() == [row[-1].lower() for row in documented()]
