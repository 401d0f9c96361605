"""Fashion-MNIST (Xiao, Rasul and Vollgraf 2017), with the superclasses of Aimone and Severa."""

import gzip
import hashlib
import zlib
from pathlib import Path

import numpy as np

from hipposim.dcn.images import Images, Split, download
from hipposim.errors import HipposimError

URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
SHAPE = (28, 28, 1)
SUPERCLASSES = {
    "T-shirt/top": "Tops", "Trouser": "Bottoms", "Pullover": "Tops", "Dress": "Bottoms",
    "Coat": "Tops", "Sandal": "Other", "Shirt": "Tops", "Sneaker": "Other", "Bag": "Other",
    "Ankle boot": "Other",
}  # fmt: skip
# The MD5 of the official archive, and the SHA-256 of its content, which repackaged copies share.
FILES = {
    "train-images-idx3-ubyte": (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    ),
    "train-labels-idx1-ubyte": (
        "25c81989df183df01b3e8a0aad5dffbe",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
    "t10k-images-idx3-ubyte": (
        "bef4ecab320f06d8554ea6380940ec79",
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    ),
    "t10k-labels-idx1-ubyte": (
        "bb300cfdad3c16e7a12a480ee83cd310",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
}
_MAX_BYTES = 50_000_000
_IMAGE_HEADER, _LABEL_HEADER = 16, 8


def load(folder: Path | None, progress: bool) -> Images:
    def split(prefix: str) -> Split:
        images, labels = (
            _content(f"{prefix}-{kind}-ubyte", folder, progress)
            for kind in ("images-idx3", "labels-idx1")
        )
        return Split(
            np.frombuffer(images, np.uint8, offset=_IMAGE_HEADER).reshape(-1, *SHAPE),
            np.frombuffer(labels, np.uint8, offset=_LABEL_HEADER).astype(np.int64),
        )

    return Images(split("train"), split("t10k"), SUPERCLASSES)


def _content(name: str, folder: Path | None, progress: bool) -> bytes:
    md5, sha256 = FILES[name]
    if folder is None:
        path = download(f"{URL}{name}.gz", f"md5:{md5}", progress)
    elif not (path := folder / f"{name}.gz").is_file() and not (path := folder / name).is_file():
        raise HipposimError(
            f"'{folder}' has no {name}.gz. It needs the four Fashion-MNIST files, "
            "or images in train/CLASS/ and test/CLASS/"
        )
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(_MAX_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise HipposimError(f"cannot read '{path}' ({error}); fetch it again") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise HipposimError(f"'{path}' has the wrong checksum, so it is damaged; fetch it again")
    return content
