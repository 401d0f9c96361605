"""A data set as features, labels and contexts, ready to train on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from hipposim import seeds
from hipposim.dcn import cifar100, fashion_mnist, vgg16
from hipposim.dcn.images import Images, read_folders, split_folders
from hipposim.dcn.network import Features
from hipposim.dcn.training import compact
from hipposim.errors import HipposimError
from hipposim.progress import progress_bar
from hipposim.settings import Settings

HELD_OUT = 0.2

_DATASETS = {"fashion-mnist": fashion_mnist, "cifar100": cifar100}


class DataSettings(Settings):
    dataset: Literal["fashion-mnist", "cifar100"] = Field("fashion-mnist", description="The images")
    data: Path | None = Field(None, description="A folder that holds them; else they are fetched")
    features: Literal["vgg16", "pixels"] = Field("vgg16", description="What the network sees")
    weights: Path | None = Field(None, description="VGG16's model.safetensors; else it is fetched")
    split: Literal["test", "validation"] = Field(
        "test", description="Score on the test set, or on a fifth of the training set, for tuning"
    )


@dataclass(frozen=True)
class Examples:
    x: np.ndarray
    labels: np.ndarray
    contexts: np.ndarray

    @cached_property
    def compact_x(self) -> Features:
        return compact(self.x)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.x[rows], self.labels[rows], self.contexts[rows])

    def accuracy(self, scores: np.ndarray) -> float:
        return float(np.mean(scores.argmax(axis=1) == self.labels))


@dataclass(frozen=True)
class Task:
    train: Examples
    test: Examples
    context_of_class: np.ndarray

    @property
    def classes(self) -> int:
        return len(self.context_of_class)

    @property
    def contexts(self) -> int:
        return int(self.context_of_class.max()) + 1

    def fingerprint(self) -> str:
        """Tells one folder's images from another's."""
        digest = hashlib.sha256()
        for array in (self.train.x, self.train.labels, self.test.x, self.test.labels):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def load_images(settings: DataSettings, progress: bool) -> Images:
    source = _DATASETS[settings.dataset]
    folder = settings.data and settings.data.expanduser()
    if folder is not None and not folder.is_dir():
        raise HipposimError(
            f"data = '{settings.data}' is not a folder; give the one with the files"
        )
    if folder is not None and (splits := split_folders(folder)):
        return read_folders(splits, source.SUPERCLASSES, source.SHAPE, progress)
    images: Images = source.load(folder, progress)
    return images


def load_task(settings: DataSettings, threads: int, progress: bool) -> Task:
    images = load_images(settings, progress)
    groups, context_of_class = np.unique(list(images.superclasses.values()), return_inverse=True)
    if len(groups) < 2:
        raise HipposimError(f"all classes are '{groups[0]}'; add one of another superclass")
    splits = (images.train, images.test)
    if settings.features == "pixels":
        features = [s.images.reshape(len(s.images), -1) / np.float32(255) for s in splits]
    else:
        extractor = vgg16.Extractor(settings.weights and settings.weights.expanduser(), threads)
        with progress_bar(
            "VGG16 features", sum(len(s.images) for s in splits), progress
        ) as advance:
            features = [extractor.features(split.images, advance) for split in splits]
    train, test = (
        Examples(x, split.labels, context_of_class[split.labels])
        for x, split in zip(features, splits, strict=True)
    )
    if settings.split == "validation":
        order = seeds.stream(0, "held out").permutation(len(train.labels))
        test, train = map(train.take, np.split(order, [max(1, round(HELD_OUT * len(order)))]))
    return Task(train, test, context_of_class)


_latest: dict[object, Task] = {}


def shared_task(settings: DataSettings, threads: int, progress: bool) -> Task:
    """`load_task`, kept for the next point of a sweep while the files stay as they are."""
    paths = [path.expanduser() for path in (settings.data, settings.weights) if path]
    files = [file for path in paths for file in (path, *path.glob("*"), *path.glob("[tT]*/**/*"))]
    found = {file.absolute(): file.stat() for file in files if file.exists()}
    stamps = [(file, stat.st_mtime_ns, stat.st_size) for file, stat in found.items()]
    key = (
        *(getattr(settings, name) for name in DataSettings.model_fields),
        hash(frozenset(stamps)),
    )
    if key not in _latest:
        _latest.clear()
        _latest[key] = load_task(settings, threads, progress)
    return _latest[key]
