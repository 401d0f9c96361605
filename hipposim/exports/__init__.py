"""Results in the formats of other programs."""

import filecmp
import tempfile
from pathlib import Path

import matplotlib

from hipposim.errors import HipposimError, extra, unknown
from hipposim.exports.csv_tables import write_tables
from hipposim.results.folders import DRAFT, Folder
from hipposim.results.result import DPI, Result
from hipposim.stored import load_result

# Without a date, the same figure gives the same file.
_PICTURES: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_DEFAULT_NAMES = {"nwb": "result.nwb", "csv": "csv"} | {to: f"figure.{to}" for to in _PICTURES}


def export(result: Result | Folder, to: str, out: Folder | None = None) -> Path:
    """Write a result, or a result's folder, as ``nwb`` or ``csv``, or its figure as a picture.

    By default they go inside that folder. Nothing is overwritten.
    """
    if (to := to.lower()) not in _DEFAULT_NAMES:
        raise unknown("format", to, _DEFAULT_NAMES)
    if to == "nwb":
        extra("pynwb", "nwb")
    if not isinstance(result, Result):
        folder = Path(result).expanduser()
        out = out or (folder.parent if folder.is_file() else folder) / _DEFAULT_NAMES[to]
        result = load_result(folder)
    if out is None:
        raise HipposimError("give out, the place to write to")
    target = Path(out).expanduser()
    if to != "csv" and target.suffix.lower() != f".{to}":
        target /= _DEFAULT_NAMES[to]
    home = target if to == "csv" else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=home) as name:
        draft = Path(name)
        if to == "csv":
            write_tables(result, draft)
        elif to in _PICTURES:
            with matplotlib.rc_context({"svg.hashsalt": "hipposim"}):
                result.plot().savefig(draft / target.name, dpi=DPI, metadata=_PICTURES[to])
        else:
            from hipposim.exports import nwb

            if nwb.holds(target, result):
                return target
            nwb.write(result, draft / target.name)
        files = {file: home / file.name for file in draft.iterdir()}
        for file, place in files.items():
            if place.exists() and not filecmp.cmp(file, place, shallow=False):
                raise HipposimError(
                    f"'{place}' differs from this export, and was left as it is; remove it, or "
                    "choose another place with --out"
                )
        for file, place in files.items():
            file.replace(place)
    return target
