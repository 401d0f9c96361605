import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import hipposim as hs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

MODELS = Path(__file__).parent / "models"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests compile their own kernels, and share them between workers."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ.setdefault("HIPPOSIM_CACHE", str(shared / "cache"))


@pytest.fixture
def model(tmp_path):
    """Load a model from TOML text."""

    def load(text, **overrides):
        path = tmp_path / "model.toml"
        path.write_text(text, encoding="utf-8")
        return hs.load_model(path, overrides)

    return load


@pytest.fixture(scope="session")
def toy_images(tmp_path_factory):
    """Folders of images: two patterns, each standing for a class in both of two superclasses."""
    root, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    patterns = 200 * (rng.random((2, 28, 28)) < 0.15)
    for split, count in (("train", 60), ("test", 25)):
        for number, name in enumerate(["Coat", "Shirt", "Bag", "Ankle boot"]):
            (root / split / name).mkdir(parents=True)
            for k in range(count):
                pixels = patterns[number % 2] + rng.integers(30, size=(28, 28))
                Image.fromarray(pixels.astype(np.uint8)).save(root / split / name / f"{k:02}.png")
    return root
