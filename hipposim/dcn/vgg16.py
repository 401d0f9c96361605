"""Features from the frozen convolutions of an ImageNet VGG16, run by onnxruntime."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from hipposim import machine
from hipposim.errors import HipposimError
from hipposim.progress import Advance

REPOSITORY = "timm/vgg16.tv_in1k"
REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
POOLED_AFTER = (2, 7, 14, 21, 28)
SIDE = 32
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

EXTRA = ("onnxruntime", "onnx", "safetensors", "huggingface_hub")
_CHUNK, _BATCH = 1000, 25


def prepare(images: np.ndarray) -> np.ndarray:
    """Bytes by image, row, column and channel, to 32-pixel normalised colour planes."""
    planes = images.transpose(0, 3, 1, 2) / np.float32(255)
    side = planes.shape[-1]
    if side != SIDE:
        identity = np.eye(side, dtype=np.float32)
        bilinear = ndimage.zoom(identity, (SIDE / side, 1), order=1, mode="nearest", grid_mode=True)
        planes = bilinear @ planes @ bilinear.T
    return np.ascontiguousarray((planes - MEAN[:, None, None]) / DEVIATION[:, None, None])


class Extractor:
    """`weights` is a local ``model.safetensors``; by default it is fetched from Hugging Face."""

    def __init__(self, weights: Path | None, threads: int) -> None:
        if weights is not None and not weights.is_file():
            raise HipposimError(f"there is no file of weights at '{weights}'; check the path")
        self._weights, self._threads = weights, threads

    def features(self, images: np.ndarray, advance: Advance) -> np.ndarray:
        """Each thousand images are cached under their own hash, so an interrupted run resumes."""
        folder, pieces = machine.cache_folder("features"), []
        for start in range(0, len(images), _CHUNK):
            chunk = np.ascontiguousarray(images[start : start + _CHUNK])
            digest = hashlib.sha256(f"pool5 {SIDE} {self._identity} {chunk.shape}".encode())
            digest.update(chunk.data)
            path = folder / f"{digest.hexdigest()[:32]}.npy"
            try:
                pieces.append(np.load(path))
            except (OSError, ValueError, EOFError):
                pieces.append(self.compute(chunk))
                with machine.replacing(path) as file:
                    np.save(file, pieces[-1])
            advance(len(chunk))
        return np.concatenate(pieces)

    def compute(self, images: np.ndarray) -> np.ndarray:
        """One batch to a thread, which is faster than sharing each layer between threads."""
        batches = [images[start : start + _BATCH] for start in range(0, len(images), _BATCH)]
        session = self._session
        with ThreadPoolExecutor(self._threads) as pool:
            outputs = list(pool.map(lambda b: session.run(None, {"image": prepare(b)})[0], batches))
        return np.concatenate(outputs).reshape(len(images), -1)

    @cached_property
    def _identity(self) -> str:
        if self._weights is None:
            return REVISION
        with self._weights.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def _session(self) -> Any:
        if not all(map(find_spec, EXTRA)):
            raise HipposimError(
                "VGG16 features need an extra. In hipposim's folder, run: pip install '.[vgg]'. "
                "Or use --features pixels"
            )
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = _graph(read_weights(self._weights or fetch_weights()))
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def has_weights() -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(
        try_to_load_from_cache(REPOSITORY, "model.safetensors", revision=REVISION), str
    )


def fetch_weights() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # the hub's client raises those of several HTTP libraries
        raise HipposimError(
            f"could not download {REPOSITORY} from Hugging Face ({type(error).__name__}). Check "
            "the connection and try again, or pass its model.safetensors as --set weights=FILE"
        ) from None


def read_weights(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError, safe_open

    names = [f"features.{layer}.{kind}" for layer in CONVOLUTIONS for kind in ("weight", "bias")]
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name).astype(np.float32) for name in names}
    except (SafetensorError, OSError, TypeError) as error:
        raise HipposimError(
            f"'{path}' is not a whole model.safetensors of {REPOSITORY} ({error}); "
            "check the path, or fetch it again"
        ) from None


def _as_matrix(kernel: np.ndarray) -> np.ndarray:
    """On a 2 x 2 map, five of a kernel's nine taps meet padding. A matrix leaves them out."""
    rows, columns = np.divmod(np.arange(4), 2)
    taps = kernel[:, :, 1 + rows - rows[:, None], 1 + columns - columns[:, None]]
    return taps.transpose(0, 2, 1, 3).reshape(4 * len(kernel), -1)


def _graph(weights: dict[str, np.ndarray]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []

    def add(operation: str, *parameters: str, **attributes: Any) -> None:
        before = nodes[-1].output[0] if nodes else "image"
        nodes.append(
            helper.make_node(operation, [before, *parameters], [f"x{len(nodes)}"], **attributes)
        )

    weights, side = dict(weights), SIDE
    for layer in CONVOLUTIONS:
        kernel, bias = f"features.{layer}.weight", f"features.{layer}.bias"
        if side > 2:
            add("Conv", kernel, bias, pads=[1] * 4)
        else:
            weights[kernel], weights[bias] = _as_matrix(weights[kernel]), weights[bias].repeat(4)
            add("Flatten")
            add("Gemm", kernel, bias, transB=1)
            add("Reshape", "two by two")
        add("Relu")
        if layer in POOLED_AFTER:
            add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
            side //= 2
    weights["two by two"] = np.array([0, -1, 2, 2], np.int64)
    graph = helper.make_graph(
        nodes,
        "vgg16",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["count", 3, SIDE, SIDE])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
