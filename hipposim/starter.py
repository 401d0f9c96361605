"""A folder with a model and an experiment, to edit."""

from pathlib import Path

from hipposim.errors import HipposimError

_TEMPLATES = Path(__file__).parent / "templates"
_FILES = ("model.toml", "experiment.py")


def new(name: str | Path) -> list[Path]:
    """Write a commented model file and an experiment script into the folder `name`."""
    folder = Path(name).expanduser()
    for taken in (folder / file for file in _FILES if (folder / file).exists()):
        raise HipposimError(f"'{taken}' exists, and was left as it is; choose another name")
    if folder.is_file():
        raise HipposimError(f"'{folder}' is a file; choose another name")
    folder.mkdir(parents=True, exist_ok=True)
    for file in _FILES:
        (folder / file).write_bytes((_TEMPLATES / file).read_bytes())
    return [folder / file for file in _FILES]
