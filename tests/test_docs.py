"""The examples in the manual run as they stand."""

import re
import shlex
import warnings
from pathlib import Path

import pytest
from brian2 import prefs
from typer.main import get_command

import hipposim as hs
from hipposim.circuit.documents import shipped_models
from hipposim.cli.commands import app
from hipposim.experiments.running import EXPERIMENTS, model_for, split_keys

ROOT = Path(__file__).parents[1]


def examples(language):
    return [
        pytest.param(
            code,
            id=f"{page.name}:{number}",
            marks=[pytest.mark.long] if language == "python" and "sequence-" in code else [],
        )
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


@pytest.mark.parametrize("text", examples("toml"))
def test_toml_examples_run(model, text, tmp_path):
    if text.startswith("experiment"):
        (tmp_path / "sweep.toml").write_text(text)
        assert hs.sweep(tmp_path / "sweep.toml", seeds=1, jobs=1).table["rate_hz.ca3"].any()
        return
    circuit = model(text)
    drive = {f"{n}.rate": "20 Hz" for n, cells in circuit.populations.items() if cells.is_input}
    engine = "rate" if "(summed)" in text else "compiled"
    rates = hs.build(circuit, engine=engine).run(hs.Phase("300 ms", drive)).rates()
    assert any(rates[name] for name, cells in circuit.populations.items() if not cells.is_input)


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run_without_a_warning(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        exec(code, {"__name__": "__main__"})
    assert not [warning for warning in caught if warning.category is RuntimeWarning]


@pytest.mark.parametrize("text", examples("sh"))
def test_commands_name_real_options_experiments_and_keys(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["python"] and words[1].startswith("scripts/"):
            assert (ROOT / words[1]).is_file()
        if words[:1] != ["hipposim"]:
            continue
        given = get_command(app).commands[words[1]].make_context(words[1], words[2:]).params
        model = given.get("model")
        if given.get("experiment") and model in (None, *shipped_models()):
            pairs = [*(given["values"] or ()), *(given.get("vary") or ())]
            keys = [each.partition("=")[0] for each in pairs]
            experiment = EXPERIMENTS[given["experiment"]]
            split_keys(experiment, model_for(experiment, model), dict.fromkeys(keys))
