"""Labelled images whose classes fall into superclasses: from a download, or from folders."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch
import requests
from PIL import Image

from hipposim import machine
from hipposim.errors import HipposimError, at, unknown
from hipposim.progress import progress_bar

MAX_IMAGES = 500_000

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "GIF")
_LITTER = (".db", ".ini", ".txt", ".md", ".csv", ".json")
_OWN_COPY = "or pass a folder with your own copy as --data DIR"


@dataclass(frozen=True)
class Split:
    images: np.ndarray  # bytes, by image, row, column and channel
    labels: np.ndarray


@dataclass(frozen=True)
class Images:
    train: Split
    test: Split
    superclasses: Mapping[str, str]  # by class, in the order of the labels


def download(url: str, checksum: str, progress: bool) -> Path:
    """The cached copy of a file. It enters the cache only whole, and with the right checksum."""
    name, folder = url.rpartition("/")[2], machine.cache_folder("data")
    pooch.get_logger().setLevel("WARNING")
    try:
        with progress_bar(f"Fetching {name}", None, progress):
            return Path(pooch.retrieve(url, checksum, name, folder))
    except requests.RequestException as error:
        reason = "no connection"
        if isinstance(error, requests.exceptions.ChunkedEncodingError):
            reason = "the transfer was cut short"
        elif error.response is not None:
            reason = f"the server answered {error.response.status_code}"
        raise HipposimError(f"could not download {url}: {reason}. Try again, {_OWN_COPY}") from None
    except ValueError:
        raise HipposimError(
            f"the download of {url} has the wrong checksum, and was discarded. "
            f"Try again, {_OWN_COPY}"
        ) from None


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))


def split_folders(folder: Path) -> list[Path] | None:
    """The folders ``train`` and ``test``, if `folder` has both."""
    found = {path.name.lower(): path for path in _subfolders(folder)}
    if "train" in found and "test" not in found and _subfolders(found["train"]):
        raise HipposimError(f"'{folder}' has train/CLASS/ but no test/CLASS/; add or rename it")
    return [found["train"], found["test"]] if {"train", "test"} <= found.keys() else None


def read_folders(
    splits: list[Path], superclasses: Mapping[str, str], shape: tuple[int, ...], progress: bool
) -> Images:
    """Images in a folder for each class, under its name, or its number if all are there."""
    train, test = (_files_by_class(split, list(superclasses)) for split in splits)
    for name in sorted(train.keys() ^ test.keys()):
        raise HipposimError(
            f"'{splits[name in train]}' has no images of the class '{name}'. "
            "Add some, or remove that class from both train and test"
        )
    present = [name for name in superclasses if name in train]
    total = sum(len(files) for split in (train, test) for files in split.values())
    if len(present) < 2 or total > MAX_IMAGES:
        raise HipposimError(
            f"'{splits[0].parent}' has {total:,} images of {len(present)} classes; it needs at "
            f"least two classes, as train/CLASS/*.png, and at most {MAX_IMAGES:,} images"
        )

    def read(files: Mapping[str, list[Path]]) -> Split:
        images = []
        for name in present:
            images += [_read_image(path, shape) for path in files[name]]
            advance(len(files[name]))
        labels = np.repeat(np.arange(len(present)), [len(files[name]) for name in present])
        return Split(np.stack(images), labels)

    with progress_bar("Reading images", total, progress) as advance:
        return Images(read(train), read(test), {name: superclasses[name] for name in present})


def _files_by_class(split: Path, classes: list[str]) -> dict[str, list[Path]]:
    """Whatever is not plainly litter must be an image, so that none is left out unnoticed."""
    folders, known = _subfolders(split), {_plain(name): name for name in classes}
    if len(folders) == len(classes):  # the numbers of a subset may be the user's own
        known |= {str(number): name for number, name in enumerate(classes)}
    files: dict[str, list[Path]] = {}
    for folder in folders:
        key = str(int(folder.name)) if folder.name.isdecimal() else _plain(folder.name)
        if key not in known:
            with at(split):
                raise unknown("class", folder.name, (name.replace("/", "_") for name in classes))
        if images := list(_files_below(folder)):
            files.setdefault(known[key], []).extend(images)
    return files


def _files_below(folder: Path) -> Iterator[Path]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.name.startswith((".", "__")) and not entry.name.lower().endswith(_LITTER):
            yield from _files_below(Path(entry)) if entry.is_dir() else [Path(entry)]


def _read_image(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.size != (shape[1], shape[0]) or image.mode.startswith(("I", "F")):
                raise HipposimError(
                    f"'{path}' is {image.width} x {image.height} pixels in mode {image.mode}; "
                    f"this data set needs {shape[1]} x {shape[0]}, with 8 bits a channel"
                )
            if (
                image.has_transparency_data
                and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
            ):
                raise HipposimError(f"'{path}' is partly transparent; give it a background")
            return np.asarray(image.convert("L" if shape[2] == 1 else "RGB")).reshape(shape)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise HipposimError(
            f"cannot read the image '{path}' ({error}); replace or remove it"
        ) from None
