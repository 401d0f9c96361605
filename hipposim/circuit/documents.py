"""Model files as nested tables: finding, reading, inheriting and overriding."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from hipposim.circuit.attaching import with_attachments
from hipposim.errors import HipposimError, at, unknown

Document = dict[str, Any]

MAX_FILE_BYTES = 1_000_000
MAX_PARENTS = 10
MAX_NESTING = 8
MAX_ENTRIES = 500
MODEL_FILE = "model.toml"  # in a folder that stands for a model

_TOO_DEEP = f"its tables are nested more than {MAX_NESTING} deep"
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the models inside the package; a checkout holds them beside it.
_SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


@cache
def shipped_cell_types() -> Document:
    return tomllib.loads((_SHIPPED / "types" / "cells.toml").read_text(encoding="utf-8"))


def with_shipped_types(document: Document) -> Document:
    """Copy in the shipped cell types that it uses, so that a saved model stands alone.

    A type of that name in the document replaces it if it has equations, and otherwise changes it.
    """
    used = [table.get("type") for table in document["populations"].values()]
    for name, shipped in shipped_cell_types().items():
        own = document.get("cell_types", {}).get(name, {})
        if name in used and "equations" not in own:
            document = with_value(document, ("cell_types", name), merge(shipped, own))
    return document


def find(model: str | Path, folder: Path = Path()) -> Path:
    """The file of a shipped model's name, or of a path relative to `folder`."""
    if isinstance(model, str) and model in shipped_models():
        return shipped_models()[model]
    path = folder / Path(model).expanduser()
    if "\0" in str(model) or len(str(model)) > 1000 or len(path.name) > 200:
        raise HipposimError(f"{str(model)!r:.50} cannot be a file's path")
    path = path / MODEL_FILE if (path / MODEL_FILE).is_file() else path
    if path.is_file():
        return path
    if path.suffix or len(Path(model).parts) > 1:
        raise HipposimError(f"there is no model file at '{path}'; check the path")
    raise HipposimError(f"{unknown('model', str(model), shipped_models())}, or a TOML file's path")


def read_toml(path: Path) -> Document:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise HipposimError(f"the file is over {MAX_FILE_BYTES:,} bytes; is it TOML?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _LONG_KEY.search(text):  # the parser's memory grows with the square of its length
            raise HipposimError(_TOO_DEEP)
        document = tomllib.loads(text)
    except UnicodeDecodeError:
        raise HipposimError("the file is not UTF-8 text; save it as UTF-8") from None
    except HipposimError:
        raise
    except (ValueError, RecursionError) as error:
        raise HipposimError(
            f'not valid TOML: {error}. A value with a unit needs quotes, as in "10 ms"'
        ) from None
    require_modest(document)
    return document


def require_modest(table: object, depth: int = 0) -> None:
    if not isinstance(table, dict | list):
        return
    if depth > MAX_NESTING:
        raise HipposimError(_TOO_DEEP)
    if isinstance(table, dict) and len(table) > MAX_ENTRIES:
        raise HipposimError(f"a table has {len(table):,} entries; use at most {MAX_ENTRIES}")
    for value in table.values() if isinstance(table, dict) else table:
        require_modest(value, depth + 1)


def read(path: Path, children: tuple[Path, ...] = ()) -> Document:
    """A model file, merged over the model that it ``extends``."""
    if path.resolve() in children or len(children) > MAX_PARENTS:
        raise HipposimError(f"'{path}' extends itself, or has more than {MAX_PARENTS} parents")
    document = with_attachments(read_toml(path), path.parent)
    if "extends" not in document:
        return document
    parent = document.pop("extends")
    with at(f"extends '{parent}'"):
        inherited = read(find(str(parent), path.parent), (*children, path.resolve()))
    return merge(inherited, document)


def merge(parent: Mapping[str, Any], child: Mapping[str, Any]) -> Document:
    """Lay `child` over `parent`, table by table. ``false`` removes an inherited table or text."""
    merged = dict(parent)
    for key, value in child.items():
        if isinstance(value, Mapping) and isinstance(parent.get(key), Mapping):
            merged[key] = merge(parent[key], value)
        elif value is False and key in parent and key != "learning":
            del merged[key]
        else:
            merged[key] = value
    return merged


def resolved(document: Mapping[str, Any], section: str, name: str) -> Document:
    """A population's or projection's table, with its type merged in."""
    table = document[section][name]
    types = document.get("cell_types" if section == "populations" else "synapse_types", {})
    if table.get("type") not in types:
        return dict(table)
    return {
        key: value for key, value in merge(types[table["type"]], table).items() if key != "type"
    }


def words(table: Mapping[str, Any]) -> Iterator[str]:
    """Every name in the values and equations of a table."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from words(value)
        elif isinstance(value, str) and key != "description":
            yield from re.findall(r"[A-Za-z]\w*", value)


def with_value(document: Mapping[str, Any], path: tuple[str, ...], value: object) -> Document:
    """A copy of `document` with one value replaced."""
    key, rest = path[0], path[1:]
    return {**document, key: with_value(document.get(key, {}), rest, value) if rest else value}
