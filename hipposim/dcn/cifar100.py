"""CIFAR-100, from its official binary archive. The Python one is a pickle, and is never opened."""

import tarfile
import zlib
from pathlib import Path

import numpy as np

from hipposim.dcn.images import Images, Split, download
from hipposim.errors import HipposimError

ARCHIVE = "cifar-100-binary.tar.gz"
URL = f"https://www.cs.toronto.edu/~kriz/{ARCHIVE}"
CHECKSUM = "md5:03b5dce01913d631647c71ecec9e9cb8"
SHAPE = (32, 32, 3)
COUNTS = {"train.bin": 50_000, "test.bin": 10_000}

_MEMBERS = {
    "aquatic_mammals": "beaver dolphin otter seal whale",
    "fish": "aquarium_fish flatfish ray shark trout",
    "flowers": "orchid poppy rose sunflower tulip",
    "food_containers": "bottle bowl can cup plate",
    "fruit_and_vegetables": "apple mushroom orange pear sweet_pepper",
    "household_electrical_devices": "clock keyboard lamp telephone television",
    "household_furniture": "bed chair couch table wardrobe",
    "insects": "bee beetle butterfly caterpillar cockroach",
    "large_carnivores": "bear leopard lion tiger wolf",
    "large_man-made_outdoor_things": "bridge castle house road skyscraper",
    "large_natural_outdoor_scenes": "cloud forest mountain plain sea",
    "large_omnivores_and_herbivores": "camel cattle chimpanzee elephant kangaroo",
    "medium_mammals": "fox porcupine possum raccoon skunk",
    "non-insect_invertebrates": "crab lobster snail spider worm",
    "people": "baby boy girl man woman",
    "reptiles": "crocodile dinosaur lizard snake turtle",
    "small_mammals": "hamster mouse rabbit shrew squirrel",
    "trees": "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "vehicles_1": "bicycle bus motorcycle pickup_truck train",
    "vehicles_2": "lawn_mower rocket streetcar tank tractor",
}
# Classes and superclasses are both numbered in alphabetical order.
SUPERCLASSES = dict(sorted((n, group) for group, names in _MEMBERS.items() for n in names.split()))

_RECORD = np.dtype([("coarse", "u1"), ("fine", "u1"), ("planes", "u1", (3, 32, 32))])


def load(folder: Path | None, progress: bool) -> Images:
    source = download(URL, CHECKSUM, progress) if folder is None else _find(folder)
    try:
        contents = _from_archive(source) if source.is_file() else _from_folder(source)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise HipposimError(
            f"cannot read '{source}' ({error}); fetch it again from {URL}"
        ) from None
    train, test = (_split(source, name, contents.get(name, b"")) for name in COUNTS)
    return Images(train, test, SUPERCLASSES)


def _find(folder: Path) -> Path:
    for unpacked in (folder, folder / ARCHIVE.removesuffix(".tar.gz")):
        if (unpacked / "train.bin").is_file():
            return unpacked
    if (folder / ARCHIVE).is_file():
        return folder / ARCHIVE
    raise HipposimError(
        f"'{folder}' has no {ARCHIVE}, no train.bin, and no images in train/CLASS/ and "
        f"test/CLASS/. The Python version of CIFAR-100 is a pickle, which is unsafe to open; "
        f"fetch {URL}"
    )


def _from_folder(folder: Path) -> dict[str, bytes]:
    files = {name: folder / name for name in COUNTS}
    return {n: p.read_bytes() for n, p in files.items() if _has_its_size(n, p.stat().st_size)}


def _from_archive(path: Path) -> dict[str, bytes]:
    contents = {}
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            name = Path(member.name).name
            if _has_its_size(name, member.size) and (file := archive.extractfile(member)):
                contents[name] = file.read()
        while archive.fileobj.read(2**20):  # gzip checks its CRC only at the very end
            pass
    return contents


def _has_its_size(name: str, size: int) -> bool:
    return name in COUNTS and size == COUNTS[name] * _RECORD.itemsize


def _split(source: Path, name: str, content: bytes) -> Split:
    records = np.frombuffer(content, _RECORD)
    coarse = np.unique(list(SUPERCLASSES.values()), return_inverse=True)[1]
    if not content or (np.take(coarse, records["fine"], mode="clip") != records["coarse"]).any():
        raise HipposimError(
            f"'{source}' does not hold a whole {name} ({COUNTS[name]:,} images with matching "
            f"labels); fetch it again from {URL}"
        )
    return Split(records["planes"].transpose(0, 2, 3, 1), records["fine"].astype(np.int64))
