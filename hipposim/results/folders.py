"""The folder of a result: what it may hold, and whose work it is."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hipposim.errors import HipposimError
from hipposim.inputs import attachments

FORMAT = 1
SUMMARY = "summary.json"
POINTS = "points.jsonl"  # a sweep's runs, each as it ends
UNFINISHED = "unfinished-run"  # a folder, for the checkpoints of a long run
UNFINISHED_REQUEST = f"{UNFINISHED}/request.json"
FILES = ("data.nc", "table.csv", "figure.png", SUMMARY)
NETWORK = "network"  # a folder, for what was learned
DRAFT = ".unfinished-"

Folder = str | Path
Request = Mapping[str, Any]

installed_version = cache(version)


def as_json(value: object) -> Any:
    return json.loads(json.dumps(value, default=str))


def reserve(out: Folder, request: Request) -> Path:
    """Make sure that a result can be saved in `out` without destroying anything else."""
    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise HipposimError(
            f"cannot write to the folder '{out}' ({error.strerror}); choose another with --out"
        ) from None
    unfinished = folder / UNFINISHED_REQUEST
    if unfinished.exists() and (found := differences(_parsed(unfinished.read_bytes()), request)):
        raise HipposimError(
            f"'{folder}' holds an unfinished run that differs in {found}, and was left as it is. "
            f"To finish it, repeat the request in '{unfinished}'; or choose another --out"
        )
    taken, owner = [file for file in FILES if (folder / file).exists()], None
    if (folder / POINTS).exists():
        with (folder / POINTS).open("rb") as file:
            header = file.readline()
            is_ours = not header.strip(b"\0") or header.startswith(b'{"format":'[: len(header)])
            if taken or not is_ours or any(b'"metrics":' in line for line in file):
                taken, owner = [POINTS, *taken], header
    if SUMMARY in taken:
        owner = (folder / SUMMARY).read_bytes()
    if not taken:
        return folder
    stored = _parsed(owner or b"")
    wanted = {**request, "versions": {"hipposim": installed_version("hipposim")}}
    stored["versions"] = {"hipposim": _table(stored.get("versions")).get("hipposim")}
    if found := differences(stored, wanted):
        reason = f"It differs in {found}. " if "command" in stored else ""
        raise HipposimError(
            f"'{out}' already holds other work ({', '.join(taken)}), which was left as it is. "
            f"{reason}Choose another folder with --out"
        )
    if SUMMARY in taken and request["command"] == "sweep":
        _refuse_smaller_grid(out, stored, as_json(request))
    return folder


def reserve_if_given(out: Folder | None, request: Request) -> None:
    if out is not None:
        reserve(out, request)


def differences(stored: Request, request: Request) -> str:
    """The first keys in which two requests are different work. A sweep's grid may differ."""
    theirs, ours = dict(stored), as_json(request)
    if theirs.get("command") != ours["command"]:
        return "command"
    if ours["command"] == "sweep":
        for each in (theirs, ours):
            each |= {"vary": dict.fromkeys(_table(each.get("vary")), "varied")}
            each |= {"grid": None, "seed": None, "seeds": None}
    keys = list(_differing({key: theirs.get(key) for key in ours}, ours))
    return ", ".join(keys[:4]) + ", ..." * (len(keys) > 4)


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[str]:
    for key in {**one, **other}:
        if isinstance(one.get(key), dict) and isinstance(other.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _differing(one[key], other[key]))
        elif one.get(key) != other.get(key):
            yield key


def _refuse_smaller_grid(out: Folder, stored: Request, request: Request) -> None:
    """The new table replaces the old one, so it must have all of its finished rows."""
    wanted = request["grid"] | {"seed": request["seeds"]}
    had = stored.get("grid_with_results", {})
    for key, values in had.items():
        if lacking := sorted({*values} - {*wanted[key]}, key=str):
            if str(lacking[0]).startswith(f"{attachments.FOLDER}/"):
                name = stored.get("inputs", {}).get(lacking[0], lacking[0])
                lacking[0] = f"{name}, as that file was then"
            raise HipposimError(
                f"'{out}' holds a larger sweep, which was left as it is: this one lacks {key} = "
                f"{lacking[0]}{' and others' * (len(lacking) > 1)}. Give the earlier values and "
                "seeds too (they are not run again), or choose another folder with --out"
            )


def _parsed(content: bytes) -> dict[str, Any]:
    try:
        return _table(json.loads(content))
    except (ValueError, RecursionError):
        return {}


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
