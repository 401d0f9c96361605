import copy

import brian2
import numpy as np
import pandas as pd
import pytest
from brian2 import nS
from hypothesis import given
from hypothesis import strategies as st
from toys import SMALL_MODEL, Draw

import hipposim as hs
from hipposim.sweeps.axes import listed


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0:1:0.25", [0, 0.25, 0.5, 0.75, 1]),
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("0.3:-0.1:-0.1", [0.3, 0.2, 0.1, 0, -0.1]),
        ("2:4, 8", [2, 3, 4, 8]),
        ("0:1:0.4", [0, 0.4, 0.8]),
        ("0:1 nS:500pS", ["0nS", "0.5nS", "1nS"]),
        ("linspace(-70mV, -60*mV, 3)", ["-70mV", "-65mV", "-60mV"]),
        ("geomspace(1,100,3)", [1, 10, 100]),
        ("clip(normal(1,2),0,3),none", ["clip(normal(1,2),0,3)", "none"]),
        (np.array([1, 2]) * nS, ["1*nS", "2*nS"]),
    ],
)
def test_lists_and_ranges(text, values):
    assert list(listed("key", text)) == values


@pytest.mark.parametrize(
    "text",
    ["0:2:9", "0:1:0", "1:0:1", "0.5:2", "1:2nS:1", "1ms:2nS:1ms", "0:1e9:1e-9", "0:x:1", "1,,2",
     "linspace(0,1)", "linspace(0,1,2.5)", "geomspace(0,1,3)", "logspace(0,1,3)", "0:1e999:1"],
)  # fmt: skip
def test_unclear_ranges_are_refused(text):
    with pytest.raises(hs.HipposimError, match="vary key"):
        listed("key", text)


@given(st.integers(-500, 500), st.integers(1, 60), st.integers(1, 99))
def test_a_range_has_the_values_that_one_would_type(first, steps, step):
    values = [(first + k * step) / 100 for k in range(steps + 1)]
    assert list(listed("key", f"{values[0]}:{values[-1]}:{step / 100}")) == values


def test_every_run_lands_in_its_own_place_in_any_number_of_dimensions():
    vary = {"y": [3, 1], "x": "0:2", "label": ["b", "a"]}
    result = hs.sweep(Draw(), vary, seeds=2, jobs=1)
    assert result.data.draw.dims == ("y", "x", "label", "seed")
    assert result.data.inverse_ms.attrs["units"] == "ms"
    for row in result.table.to_dict("records"):
        point = {key: row[key] for key in vary}
        alone = hs.run(Draw(), set=point, seed=row["seed"]).metrics["draw"]
        assert alone == row["draw"] == result.data.draw.sel(point | {"seed": row["seed"]})
    assert "averaged over label" in result.plot().get_suptitle()


def test_two_keys_give_a_heat_map_of_the_means():
    result = hs.sweep(Draw(), {"x": [2, 0, 1], "y": [0, 1]}, seeds=3, jobs=1)
    (image,) = result.plot().axes[0].images
    expected = result.data.draw.mean("seed").sortby("x").T
    assert np.allclose(image.get_array(), expected)


def test_a_file_gives_the_same_sweep_as_arguments(tmp_path):
    (tmp_path / "mine.toml").write_text(f'extends = "{SMALL_MODEL}"')
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'experiment = "rates"\nmodel = "mine.toml"\nseeds = 2\nseed = 5\n'
        '[set]\nduration = "50 ms"\n[vary]\nfirst.i_inject = "0:400pA:400pA"\n'
    )
    direct = hs.sweep(
        "rates", {"first.i_inject": ["0pA", "400pA"]}, model=SMALL_MODEL,
        set={"duration": "50 ms"}, seeds=2, seed=5, jobs=1,
    )  # fmt: skip
    assert direct.table["rate_hz.first"].max() > 0
    pd.testing.assert_frame_equal(hs.sweep(plan, jobs=1).table, direct.table)
    assert len(hs.sweep(plan, seeds=1, set={"first.i_inject": "0 pA"}).table) == 1
    plan.write_text('experiment = "rates"\nseads = 2')
    with pytest.raises(hs.HipposimError, match="Did you mean 'seeds'"):
        hs.sweep(plan)


def test_values_that_only_fit_together_can_be_set_and_varied():
    values = {"ca3.size": 400, "duration": "1 ms", "ca3_feedback.fan_in": 100}
    result = hs.sweep("rates", {"recurrent.fan_in": [50]}, set=values)
    assert result.request["parameters"]["ca3.size"] == 400


def test_labels_stay_text(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-2+3+cmd", r"$\nothing$", "-65 mV", "None"]
    hs.sweep(Draw(), {"label": labels}, jobs=1, out=tmp_path)
    written = pd.read_csv(tmp_path / "table.csv", keep_default_na=False).label
    assert list(written) == [f"'{text}" for text in labels[:3]] + labels[3:]
    assert list(hs.load_result(tmp_path).table.label) == labels


def test_variants_share_only_the_parts_that_they_leave_alone():
    base = hs.load_model("context")
    variant = hs.load_model(base, {"dg.size": 4000})
    changed = {name for name, part in variant.parts.items() if part is not base.parts[name]}
    ends = {name: (p.source.name, p.target.name) for name, p in base.projections.items()}
    assert changed == {"dg", *(name for name, pair in ends.items() if "dg" in pair)}
    document, near = copy.deepcopy(dict(base.document)), []
    for factor in (1, 1 + 1e-12):
        document["projections"]["mossy"]["parameters"]["weight"] = factor * brian2.nS
        near.append(hs.load_model(document).projections["mossy"])
    assert near[0].values(0)["weight"] < near[1].values(0)["weight"]
