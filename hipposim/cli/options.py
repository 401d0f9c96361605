"""Options that several commands share, and their parsing."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hipposim.errors import HipposimError

ENGINE_HELP = "compiled, cuda, rate, brian2 or brian2-standalone."
SEED_HELP = "The seed; with --seeds, the root from which they are spawned."

ModelName = Annotated[str, Argument(help="A shipped model's name, or the path of a TOML file.")]
ExperimentName = Annotated[str, Argument(help="An experiment from 'hipposim list'.")]
Model = Annotated[str | None, Option(help="A shipped model's name, or the path of a TOML file.")]
Engine = Annotated[str, Option(help=ENGINE_HELP)]
Threads = Annotated[int | None, Option(help="At most this many threads. Default: all cores.")]
Jobs = Annotated[int | None, Option(help="At most this many processes. Default: all cores.")]
Seed = Annotated[int, Option(help=SEED_HELP)]
Seeds = Annotated[int | None, Option(help="How many seeds to run.")]
Out = Annotated[Path | None, Option(help="The folder for results. Default: a new one in runs/.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
SaveNetwork = Annotated[
    bool, Option("--save-network", help="Keep what was learned, as a model in OUT/network.")
]
Stored = Annotated[Path, Argument(help="The folder of a result.")]
Data = Annotated[Path | None, Option(help="A folder with the data set. Default: download it.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the value of a key. Repeatable."),
]
Record = Annotated[
    list[str] | None,
    Option(metavar="PART.VARIABLE", help="As in 'ca3.v[0:5]' or recurrent.w. Repeatable."),
]


def assignments(texts: list[str] | None, option: str = "--set") -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts or ():
        key, _, value = (piece.strip() for piece in text.partition("="))
        if not key or not value:
            raise HipposimError(f"{option} '{text}': write KEY=VALUE, with no space around the =")
        if key in values:
            raise HipposimError(f"{option} gives '{key}' twice; keep one")
        values[key] = value
    return values


def folder(out: Path | None, name: str) -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return out or Path("runs") / f"{Path(name).stem}-{stamp}"


def sweep_folder(request: Mapping[str, object]) -> Path:
    """Named by the request and by hipposim's code, so that only the very same sweep resumes."""
    digest = hashlib.sha256(json.dumps(request, default=str).encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return Path("runs") / f"sweep-{request['experiment']}-{digest.hexdigest()[:10]}"
