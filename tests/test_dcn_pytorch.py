"""Against PyTorch, which hipposim does not need: install it to run these."""

import numpy as np
import pytest

from hipposim import dcn
from hipposim.dcn import vgg16

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-6)])
def test_gradients_and_adadelta_steps(dtype, tolerance):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    head = dcn.Head(512, 20, 100, rng=rng, dtype=dtype)
    trainer, start = dcn.Trainer(head, rng), head.parameters.copy()
    a, b, w, bias = theirs = [torch.tensor(v, requires_grad=True) for v in head.views(start)]
    optimiser = torch.optim.Adadelta(theirs, lr=1, rho=0.95, eps=1e-8)
    for _ in range(25):
        x, codes = (
            rng.normal(size=(128, 512)).astype(dtype),
            np.eye(20, dtype=dtype)[rng.integers(20, size=128)],
        )
        labels, mask = (
            rng.integers(100, size=128),
            2 * rng.integers(2, size=(128, 256)).astype(dtype),
        )
        gradients = head.gradients(x, codes, labels, mask)
        trainer.step(x, codes, labels, mask)
        x, codes, labels, mask = map(torch.tensor, (x, codes, labels, mask))
        optimiser.zero_grad()
        logits = (torch.nn.functional.elu(x @ a + codes @ b) * mask) @ w + bias
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimiser.step()
        for gradient, values, tensor in zip(gradients, head.weights, theirs, strict=True):
            np.testing.assert_allclose(gradient, tensor.grad, rtol=0, atol=tolerance)
            np.testing.assert_allclose(values, tensor.detach(), rtol=0, atol=tolerance)
    assert abs(head.parameters - start).max() > 1e-3


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28, 1)])
def test_features_from_the_real_weights(shape):
    torch = pytest.importorskip("torch")
    f = torch.nn.functional
    images = np.random.default_rng(0).integers(256, size=(20, *shape), dtype=np.uint8)
    weights = {k: torch.tensor(v) for k, v in vgg16.read_weights(vgg16.fetch_weights()).items()}
    x = f.interpolate(torch.tensor(images).permute(0, 3, 1, 2) / 255, 32, mode="bilinear")
    x = (x - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / torch.tensor(
        [0.229, 0.224, 0.225]
    )[:, None, None]
    for block in ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)):
        for n in block:
            x = f.relu(
                f.conv2d(
                    x, weights[f"features.{n}.weight"], weights[f"features.{n}.bias"], padding=1
                )
            )
        x = f.max_pool2d(x, 2)
    assert x.max() > 1
    np.testing.assert_allclose(
        vgg16.Extractor(None, 2).compute(images), x.flatten(1), rtol=0, atol=1e-4
    )
