"""What a new user meets first: starter files, notebooks, figures, progress and the report."""

import os
import pty
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from brian2 import prefs
from matplotlib.figure import Figure
from toys import SMALL_MODEL, Draw

import hipposim as hs
from hipposim.report import circuit_claims, findings, image_claims, page

ROOT = Path(__file__).parents[1]
MARKUP = "<script>alert(1)</script>"


def test_the_starters_interneurons_inhibit_and_its_files_are_never_replaced(tmp_path):
    model, script = hs.new(tmp_path / "my model")
    experiment = runpy.run_path(str(script))["ItemResponse"]()
    rates = hs.sweep(experiment, {"olm_inhibition.gain": [0, 1]}, jobs=1).table["rate_hz.pool"]
    assert 0 < rates[1] < 0.95 * rates[0]
    model.write_text("mine")
    with pytest.raises(hs.HipposimError, match="exists"):
        hs.new(model.parent)
    assert model.read_text() == "mine"


def test_brian2_goes_on_from_what_a_simulator_has_learned(monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    simulator = hs.build(SMALL_MODEL, seed=4)
    name, each = next((n, p) for n, p in simulator.circuit.projections.items() if p.learns)
    learned = simulator.run("200 ms", record=f"{name}.{each.learns[0]}").variables.popitem()[1][-1]
    handed, naive = (hs.to_brian2(m, seed=4).synapses[name] for m in (simulator, SMALL_MODEL))
    assert getattr(handed, f"{each.learns[0]}_")[:] == pytest.approx(learned.values)
    assert getattr(naive, f"{each.learns[0]}_")[:] != pytest.approx(learned.values)


def test_notebooks_get_tables_and_pictures_in_which_text_stays_text():
    circuit = hs.load_model({**hs.load_model("context").document, "description": MARKUP})
    swept = hs.sweep(Draw(), {"label": [MARKUP, "b"]}, jobs=1)
    shown = [each._repr_html_() for each in (circuit, swept, hs.build(circuit).run("1 ms"))]
    assert all("<table" in each and "<script" not in each for each in shown)
    assert "&lt;script" in shown[0] and "&lt;script" in shown[1] and "image/png" in shown[1]
    assert swept.plot()._repr_png_().startswith(b"\x89PNG")


def test_panels_are_drawn_on_the_users_axes():
    result = hs.sweep(Draw(), {"x": [0, 1, 3]}, jobs=1)
    left, right = (figure := Figure()).subplots(1, 2)
    assert result.plot(right, panel=1) is figure
    assert list(right.lines[0].get_ydata()) == [1, 0.5, 0.25]
    assert result.plot(right, panel="inverse_ms") and len(right.lines) == 2
    assert not left.lines and not figure.get_suptitle()
    with pytest.raises(hs.HipposimError, match="panels 0 to 1"):
        result.plot([left, right], panel=1)
    hs.sweep(Draw(), {"x": [0, 1], "y": [0, 1]}, jobs=1).plot(left)
    assert left.images and len(figure.axes) == 3  # with its colour bar


@pytest.mark.parametrize(
    ("to", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_figures_export_and_export_again(to, start, tmp_path):
    hs.sweep(Draw(), {"x": [0, 1]}, jobs=1, out=tmp_path)
    assert hs.export(tmp_path, to).read_bytes().startswith(start)
    assert hs.export(tmp_path, to) == tmp_path / f"figure.{to}"


@pytest.mark.long
def test_progress_shows_in_a_terminal_and_nowhere_else(tmp_path, capfd):
    line = [sys.executable, "-m", "hipposim", "sweep", "memory-bank", "--seeds=30"]
    reader, terminal = pty.openpty()
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "env": os.environ | {"TERM": "xterm"}}
    watched = subprocess.Popen([*line, "--out=a"], stderr=terminal, **options)
    piped = subprocess.Popen([*line, "--out=b"], stderr=subprocess.PIPE, **options)
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError):  # the terminal's end
        while True:
            shown += os.read(reader, 4096)
    assert b"hipposim sweep" in shown and b"memory-bank, 30 runs" in shown
    assert watched.communicate()[0].startswith(piped.stdout.readline())
    assert piped.communicate()[1] == b""
    hs.sweep(Draw(), {"x": [0, 1]}, jobs=1)
    assert capfd.readouterr() == ("", "")


def test_verdicts_follow_the_paired_interval():
    base = np.array([1.0, 5, 9])
    assert findings.exceeds(base + np.array([1, 1.1, 0.9]), base) == "Holds"
    assert findings.exceeds(base + np.array([1, -1, 1]), base) == "Unclear"
    assert findings.exceeds(base, base) == findings.exceeds(base - 1, base) == "Differs"
    assert findings.exceeds(base * np.nan, base) == "Unclear"


def test_a_part_without_its_data_is_named_and_skipped(tmp_path):
    lab = findings.Lab(tmp_path, 0, 2, 1, False)
    section = image_claims.images(lab, "cifar100", None, download=False, trials=2)
    assert {each.verdict for each in section.findings} == {"Skipped"}
    text = page.page({MARKUP: [section]}, "")
    assert "needs CIFAR-100" in text and "--download" in text and "<script" not in text


@pytest.mark.slow
def test_the_reports_claims_fail_in_a_lesioned_circuit(tmp_path, monkeypatch):
    def sweep_without_mossy_input(*arguments, set, **options):
        return hs.sweep(*arguments, set=set | {"mossy.gain": 0, "items": 2}, **options)

    monkeypatch.setattr(findings, "sweep", sweep_without_mossy_input)
    section = circuit_claims.context(findings.Lab(tmp_path, 0, 2, 1, False))
    assert [each.verdict for each in section.findings][::3] == ["Differs", "Differs"]


@pytest.mark.slow
def test_the_report_is_one_file_and_agrees_with_the_manual(tmp_path):
    report = hs.reproduce(tmp_path)
    found = [each for section in report.findings.values() for each in section]
    assert [each.claim for each in found if each.verdict in ("Differs", "Unclear")] == [
        "Context allows one-shot learning with less interference.",
        "Context raises the overall capacity.",
        "With few granule cells, training may never end.",
        "More noise hardly slows it further.",
    ]
    text = report.path.read_text("utf-8")
    assert text.count("<img") == 12 and not re.search(r'(src|href)="(?!#|data:)', text)
    assert hs.reproduce(tmp_path).findings == report.findings


def test_every_figure_has_its_command_and_every_link_its_target():
    commands = runpy.run_path(str(ROOT / "scripts/figures.py"))["COMMANDS"]
    assert {*commands} == {file.stem for file in ROOT.glob("docs/figures/*")}
    for source in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text("utf-8")
        ):
            target = source.parent / (file or source.name)
            assert target.exists(), (source.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, (source.name, anchor)
