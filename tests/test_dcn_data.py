"""Reading, downloading and caching. Every server here is the test's own."""

import gzip
import hashlib
import http.server
import io
import pickle
import shutil
import socket
import tarfile
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from safetensors.numpy import save_file

import hipposim as hs
from hipposim.dcn import cifar100, fashion_mnist, vgg16
from hipposim.dcn.images import download
from hipposim.dcn.task import DataSettings, load_images, load_task, shared_task

CONTENT = bytes(range(256)) * 100
CHECKSUM = f"md5:{hashlib.md5(CONTENT).hexdigest()}"


def images_in(folder, dataset="fashion-mnist"):
    return load_images(DataSettings(dataset=dataset, data=folder), progress=False)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPPOSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path == "/missing" else 200)
            self.send_header("Content-Length", len(CONTENT))
            self.end_headers()
            self.wfile.write(
                {"/short": CONTENT[:99], "/other": CONTENT[::-1]}.get(self.path, CONTENT)
            )

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_download_is_checked_and_kept(server, cache):
    path = download(f"{server}/whole", CHECKSUM, False)
    path.write_bytes(b"damaged later")
    assert download(f"{server}/whole", CHECKSUM, False).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "message"), [("short", "cut short"), ("other", "wrong checksum"), ("missing", "404")]
)
def test_a_bad_download_says_what_to_do_and_is_not_kept(server, cache, name, message):
    with pytest.raises(hs.HipposimError, match=f"{message}.*--data DIR"):
        download(f"{server}/{name}", CHECKSUM, False)
    assert not list((cache / "data").iterdir())


def test_no_network(cache):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(hs.HipposimError, match=r"no connection.*--data DIR"):
            download(f"http://127.0.0.1:{deaf.getsockname()[1]}/file", CHECKSUM, False)


def test_fashion_mnist_files_packed_or_not(tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(3, 28, 28, 1), dtype=np.uint8)
    for name in fashion_mnist.FILES:
        content = bytes(16) + pixels.tobytes() if "images" in name else bytes(8) + bytes([9, 0, 4])
        monkeypatch.setitem(fashion_mnist.FILES, name, ("", hashlib.sha256(content).hexdigest()))
        if "train" in name:
            (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
        else:
            (tmp_path / name).write_bytes(content)
    images = images_in(tmp_path)
    assert_array_equal([images.train.images, images.test.images], [pixels, pixels])
    assert list(images.test.labels) == [9, 0, 4]
    packed = tmp_path / "train-images-idx3-ubyte.gz"
    for content, message in (
        (packed.read_bytes()[:500], "cannot read"),
        (gzip.compress(b"x"), "checksum"),
    ):
        packed.write_bytes(content)
        with pytest.raises(hs.HipposimError, match=f"{message}.*fetch it again"):
            images_in(tmp_path)


def test_the_cifar_archive(tmp_path, monkeypatch):
    # The official set's first three training images are cattle, dinosaur and apple.
    labels, planes = [(11, 19), (15, 29), (4, 0)], np.random.default_rng(0).bytes(3072)
    content = b"".join(bytes(pair) + planes for pair in labels)
    monkeypatch.setattr(cifar100, "COUNTS", dict.fromkeys(cifar100.COUNTS, 3))
    path = tmp_path / cifar100.ARCHIVE
    with tarfile.open(path, "w:gz") as archive:
        for name in cifar100.COUNTS:
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    images = images_in(tmp_path, "cifar100")
    assert [list(images.superclasses)[k] for k in images.train.labels] == [
        "cattle",
        "dinosaur",
        "apple",
    ]
    assert images.test.images[0, 1, 2].tolist() == [planes[1024 * c + 32 + 2] for c in range(3)]
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(hs.HipposimError, match=r"cannot read.*fetch it again"):
        images_in(tmp_path, "cifar100")
    for name in cifar100.COUNTS:
        (tmp_path / name).write_bytes(content)
    assert_array_equal(images_in(tmp_path, "cifar100").train.images, images.train.images)
    (tmp_path / "test.bin").write_bytes(content[:3074])
    with pytest.raises(hs.HipposimError, match=r"whole test\.bin"):
        images_in(tmp_path, "cifar100")


def test_the_pickled_cifar_is_refused(tmp_path):
    (tmp_path / "cifar-100-python").mkdir()
    (tmp_path / "cifar-100-python/train").write_bytes(pickle.dumps({}))
    with pytest.raises(hs.HipposimError, match=r"is a pickle.*cifar-100-binary"):
        images_in(tmp_path, "cifar100")


def test_folders_as_people_keep_them(toy_images, tmp_path):
    root = shutil.copytree(toy_images, tmp_path / "copy")
    (root / "train/Ankle boot").rename(root / "train/ankle_boot")
    (root / "train/Bag/later").mkdir()
    Image.open(root / "train/Bag/59.png").save(root / "train/Bag/later/59.webp", lossless=True)
    (root / "train/Bag/59.png").unlink()
    (root / "train/Coat/00.png").rename(root / "train/Coat/00.PNG")
    Image.open(root / "train/Coat/01.png").convert("RGBA").save(root / "train/Coat/01.png")
    for litter in ("Coat/._00.png", "Coat/Thumbs.db", ".DS_Store"):
        (root / "train" / litter).write_text("litter")
    (root / "train/.ipynb_checkpoints").mkdir()
    (root / "test").rename(root / "Test")
    clean, untidy = images_in(toy_images), images_in(root)
    assert list(untidy.superclasses) == ["Coat", "Shirt", "Bag", "Ankle boot"]
    assert_array_equal(untidy.train.images, clean.train.images)
    assert_array_equal(untidy.train.labels, clean.train.labels)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: (root / "train/Bag").rename(root / "train/Bags"), "Did you mean 'Bag'"),
        (lambda root: shutil.rmtree(root / "test/Bag"), "test' has no images of the class 'Bag'"),
        (
            lambda root: (root / "test/Bag/00.png").write_text("x"),
            r"cannot read the image.*00\.png",
        ),
        (
            lambda root: Image.new("L", (9, 8)).save(root / "test/Bag/00.png"),
            "9 x 8.*needs 28 x 28",
        ),
        (lambda root: (root / "train/Bag").rename(root / "train/0"), "unknown class '0'"),
        (lambda root: (root / "test").rename(root / "val"), "no test/CLASS"),
        (lambda root: Image.new("LA", (28, 28)).save(root / "test/Bag/00.png"), "transparent"),
        (shutil.rmtree, "not a folder"),
    ],
)
def test_bad_folders(toy_images, tmp_path, spoil, message):
    spoil(root := shutil.copytree(toy_images, tmp_path / "copy"))
    with pytest.raises(hs.HipposimError, match=message):
        images_in(root)


def test_a_changed_folder_is_read_again(toy_images, tmp_path):
    root = shutil.copytree(toy_images, tmp_path / "copy")
    settings = DataSettings(data=root, features="pixels")
    before = shared_task(settings, 1, False)
    assert shared_task(settings, 1, False) is before
    Image.new("L", (28, 28)).save(root / "test/Bag/00.png")
    assert shared_task(settings, 1, False).fingerprint() != before.fingerprint()


def test_validation_uses_only_training_images(toy_images):
    whole, tuning = (
        load_task(DataSettings(data=toy_images, features="pixels", split=split), 1, False)
        for split in ("test", "validation")
    )
    assert len(tuning.test.x) == 48
    assert sorted(map(bytes, [*tuning.train.x, *tuning.test.x])) == sorted(
        map(bytes, whole.train.x)
    )


@pytest.fixture(scope="module")
def small_vgg(tmp_path_factory):
    """VGG16's layers, with four channels each and random weights."""
    rng, weights = np.random.default_rng(0), {}
    for layer in vgg16.CONVOLUTIONS:
        weights[f"features.{layer}.weight"] = rng.normal(0.02, 0.3, (4, 4 if layer else 3, 3, 3))
        weights[f"features.{layer}.bias"] = rng.normal(0.1, 0.1, 4)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_file(weights, path)
    return path, weights


def test_features_equal_direct_convolutions(small_vgg):
    path, weights = small_vgg
    image = np.random.default_rng(1).integers(256, size=(1, 32, 32, 3), dtype=np.uint8)
    x = ((image[0] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    for layer in vgg16.CONVOLUTIONS:
        patches = np.lib.stride_tricks.sliding_window_view(
            np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)
        )
        x = np.einsum("chwij,ocij->ohw", patches, weights[f"features.{layer}.weight"])
        x = np.maximum(x + weights[f"features.{layer}.bias"][:, None, None], 0)
        if layer in (2, 7, 14, 21, 28):
            x = x.reshape(4, x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
    assert x.any()
    assert vgg16.Extractor(path, 1).compute(image)[0] == pytest.approx(x.ravel(), rel=1e-4)


def test_extraction_resumes_and_repairs_its_cache(small_vgg, cache, monkeypatch):
    images = np.random.default_rng(1).integers(256, size=(2500, 28, 28, 1), dtype=np.uint8)
    extractor, computed = vgg16.Extractor(small_vgg[0], 1), []
    expected, compute = extractor.compute(images), extractor.compute
    monkeypatch.setattr(extractor, "compute", lambda x: computed.append(len(x)) or compute(x))

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extractor.features(images, interrupt)
    (first,) = (cache / "features").iterdir()
    assert_array_equal(extractor.features(images, print), expected)
    assert computed == [1000, 1000, 500]
    first.write_bytes(first.read_bytes()[:200])
    assert_array_equal(extractor.features(images, print), expected)
    assert computed == [1000, 1000, 500, 1000]


def test_a_missing_extra_no_hub_and_bad_weights(
    toy_images, small_vgg, cache, monkeypatch, tmp_path
):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(hs.HipposimError, match=r"Check the connection.*weights=FILE"):
        load_task(DataSettings(data=toy_images), 1, False)
    (tmp_path / "cut").write_bytes(small_vgg[0].read_bytes()[:-9])
    with pytest.raises(hs.HipposimError, match="not a whole model"):
        load_task(DataSettings(data=toy_images, weights=tmp_path / "cut"), 1, False)
    monkeypatch.setattr(vgg16, "find_spec", lambda _: None)
    with pytest.raises(hs.HipposimError, match=r"pip install '\.\[vgg\]'.*--features pixels"):
        load_task(DataSettings(data=toy_images), 1, False)
