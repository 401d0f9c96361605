"""Pattern separation, against the input's closed form and the thinning control."""

import numpy as np
import pytest

import hipposim as hs


def test_dg_separates_and_thinned_input_does_not(tmp_path):
    found = hs.run("separation", seed=2027, out=tmp_path).metrics
    # Poisson counts: 10% of cells gain 15 spikes, on a background of 0.15.
    signal = 15**2 * 0.1 * 0.9
    reliability = signal / (signal + 1.5 + 0.15)
    assert found["reliability.ec"] == pytest.approx(reliability, abs=0.01)
    assert found["correlation.ec"] == pytest.approx(reliability * (0.75 - 0.1) / 0.9, abs=0.02)
    assert found["separation.dg"] > 0.1 and found["reliability.dg"] > 0.5
    assert found["decoding.dg"] == 1
    assert found["thinned_correlation.dg"] < found["correlation.ec"] - 0.2
    assert abs(found["thinned_separation.dg"]) < 0.06


def test_a_silent_region_is_not_credited_with_separation():
    found = hs.run("separation", set={"items": 2, "ec_dg.gain": 0}).metrics
    assert found["reliability.dg"] == found["decoding.dg"] == 0
    assert np.isnan(found["separation.dg"])
