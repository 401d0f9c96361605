"""The claims of docs/context-recall.md, on seeds that nothing was tuned on."""

import pytest

import hipposim as hs
from hipposim.analysis import mean_and_margin
from hipposim.seeds import REPORTING_ROOT

CONDITIONS = {
    "no context": {"context.strength": 0},
    "context": {"context.strength": 1},
    "no learning": {"control": "no_learning"},
    "shuffled": {"control": "shuffled"},
    "uniform": {"control": "uniform"},
    "unfamiliar": {"control": "unfamiliar"},
    "no recurrence": {"lesion": "recurrent"},
    "wrong context": {"context.accuracy": 0},
}
VARIANTS = {
    "as shipped": {},
    "half dt": {"dt": "0.1 ms"},
    "float64": {"precision": "float64"},
    "independent graph": {f"{n}.rule": "independent" for n in hs.load_model("context").projections},
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_context_selects_the_memory(variant):
    found = {}
    for name, condition in CONDITIONS.items():
        settings = VARIANTS[variant] | condition
        found[name] = result = hs.sweep(
            "context-recall", {}, seeds=20, seed=REPORTING_ROOT, set=settings, progress=False
        )
        summary = {key: mean_and_margin(values) for key, values in result.data.items()}
        print(variant, name, *(f"{k} {m:.3f}±{e:.3f}" for k, (m, e) in summary.items()), sep=" | ")
    memory_accuracy, accuracy, correlation = (
        {name: result.metrics[key] for name, result in found.items()}
        for key in ("memory_accuracy", "accuracy", "assembly_correlation")
    )
    assert memory_accuracy.pop("context") >= 0.85
    assert max(memory_accuracy.values()) <= 0.35
    assert memory_accuracy["no learning"] == 0 and memory_accuracy["shuffled"] <= 0.05
    assert accuracy["no learning"] >= 0.90
    assert accuracy["no context"] <= 0.35
    assert accuracy["context"] >= 0.90
    assert accuracy["uniform"] == pytest.approx(0.25, abs=0.1)
    assert accuracy["unfamiliar"] == pytest.approx(0.25, abs=0.1)
    assert found["context"].metrics["context_alone_rate_hz"] < 0.05
    assert correlation["context"] >= 0.60
    assert correlation["context"] - correlation["no recurrence"] >= 0.25
    assert accuracy["wrong context"] <= 0.05
    assert found["wrong context"].metrics["given_context_accuracy"] >= 0.80


@pytest.mark.slow
def test_rates_follow_spikes_over_context_strength_and_lesions():
    vary = {
        "lesion": ["none", "recurrent", "perforant", "mossy"],
        "context.strength": [0, 0.25, 0.5, 1, 2, 4],
    }
    spikes, rates = (
        hs.sweep(
            "context-recall",
            vary,
            seeds=20,
            seed=REPORTING_ROOT,
            set={"measure.recruitment": False},
            engine=engine,
        ).data.mean("seed")
        for engine in ("compiled", "rate")
    )
    assert abs(rates.accuracy - spikes.accuracy).max() < 0.2
    for data in (spikes, rates):
        intact = data.accuracy[0].values
        assert intact.argmax() == 3 and intact[0] < 0.35 and intact[-1] < intact[3] - 0.3
        assert data.accuracy[1].mean() > intact.mean() > data.accuracy[3].mean()
        correlation = data.assembly_correlation.mean("context.strength").values
        assert (correlation[1:] < correlation[0]).all()


def means(experiment, vary, model="hippocampus", **values):
    return hs.sweep(
        experiment, vary, model=model, set=values, seeds=20, seed=REPORTING_ROOT, progress=False
    ).data.mean("seed")


@pytest.mark.slow
def test_ec_spikes_carry_the_context_and_ca1_reads_the_memory():
    vary = {
        "lesion": ["none", "temporoammonic+context_ca1"],
        "control": ["none", "shuffled_schaffer", "unfamiliar"],
    }
    data = means("context-recall", vary)
    assert data.memory_accuracy[0, 0] >= 0.8 and data.memory_accuracy[0, 2] <= 0.35
    assert data.accuracy[0, 0] >= 0.85 and data.accuracy[0, 2] == pytest.approx(0.25, abs=0.1)
    assert (data.ca1_accuracy[:, 0] >= 0.85).all()
    assert data.ca1_accuracy[1, 1] == pytest.approx(1 / 24, abs=0.03)


@pytest.mark.slow
def test_theta_alone_keeps_storage_apart_from_recall():
    data = means("context-recall", {"theta_depth": [1, 0]}, **{"encoding.recurrent_gain": 1})
    assert data.accuracy[1] < 0.35 < 0.85 < data.accuracy[0]


@pytest.mark.slow
def test_thirty_injected_memories_are_completed():
    values = {"cue.source": "ca3", "memories": 30, "presentations": 3, "measure.curve": False}
    data = means("completion", {"cue.loss": [0.5, 0.7]}, **values)
    assert (data["completion.intact"] >= [0.87, 0.75]).all()
    assert (data["completion.shuffled"] < 0.1).all()


@pytest.mark.slow
def test_context_steers_the_recurrence_that_follows_true_detonators():
    vary = {"context.strength": [0, 1], "lesion": ["none", "recurrent"]}
    accuracy = means("context-recall", vary, "detonator").accuracy
    assert accuracy[0, 0] < 0.35 and accuracy[1, 1] < 0.6 < 0.85 < accuracy[1, 0]


SMALL = {
    "context-recall": {"items": 2, "contexts": 2, "context.ramp_ms": 30, "context.switch_ms": 50},
    "completion": {"memories": 2, "measure.curve": False},
    "interference": {"test": "lists", "pairs": 1, "trials.ab": 1, "trials.ac": 1},
    "remapping": {"visit_s": 1, "switches": 1},
    "timescales": {"items": 2, "contexts": 2},
    "separation": {"items": 1},
    "pairing": {},
}


@pytest.mark.slow
@pytest.mark.parametrize("experiment", SMALL)
def test_brian2_gives_the_same_metrics(experiment):
    values = SMALL[experiment] | {"precision": "float64"}
    ours, reference = (
        hs.run(experiment, model="hippocampus", set=values, engine=engine)
        for engine in ("compiled", "brian2")
    )
    assert ours.recording.rates()["ca3"] > 0
    assert ours.metrics == pytest.approx(reference.metrics, nan_ok=True)
