"""Tells one version of a user's experiment from another, so that a sweep never mixes them."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np

from hipposim.experiments.base import Experiment

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_PLAIN = (bool, int, float, str, bytes, type(None))


def is_shipped(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "hipposim"


def own_modules(values: Iterable[object]) -> list[ModuleType]:
    """The user's files, not installed libraries, that the values come from, and those they use."""
    found: dict[str, ModuleType] = {}
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        is_defined = isinstance(value, type | FunctionType)
        module = sys.modules.get(value.__module__) if is_defined else value
        if isinstance(module, ModuleType) and module.__name__ not in found and _is_own(module):
            found[module.__name__] = module
            waiting += vars(module).values()
    return [found[name] for name in sorted(found)]


def _is_own(module: ModuleType) -> bool:
    if module.__name__ == "__main__":
        return True
    path = Path(vars(module).get("__file__") or "")
    is_library = path.is_relative_to(sysconfig.get_path("stdlib")) or _LIBRARY_FOLDERS & {
        *path.parts
    }
    return (
        path.suffix == ".py" and not is_library and module.__name__.partition(".")[0] != "hipposim"
    )


def code_of(experiment: Experiment) -> str | None:
    """From its methods and attributes, and the functions, values and files that those name."""
    if is_shipped(type(experiment)):
        return None
    seen: set[int] = set()

    def parts(value: object, module: str) -> Iterator[object]:
        if isinstance(value, _PLAIN):
            yield value
        elif isinstance(value, tuple | frozenset):
            for item in value if isinstance(value, tuple) else sorted(value, key=repr):
                yield from parts(item, module)
        elif isinstance(value, np.ndarray):
            yield value.tolist()
        elif isinstance(value, list | set | dict) and id(value) not in seen:
            seen.add(id(value))
            kind = frozenset if isinstance(value, set) else tuple
            yield from parts(kind(value.items() if isinstance(value, dict) else value), module)
        elif isinstance(value, property):
            yield from parts(value.fget, module)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names
            yield from parts(value.co_consts, module)
        elif isinstance(value, staticmethod | classmethod):
            yield from parts(value.__func__, module)
        elif (
            isinstance(value, FunctionType) and value.__module__ == module and id(value) not in seen
        ):
            seen.add(id(value))
            named = [value.__globals__.get(name) for name in _names(value.__code__)]
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # not assigned yet
                    named.append(cell.cell_contents)
            yield from parts((value.__code__, value.__defaults__, *named), module)
        elif isinstance(value, ModuleType) or getattr(value, "__module__", module) != module:
            helpers = (
                each for each in own_modules([value]) if each.__name__ not in (module, "__main__")
            )
            yield from (Path(str(each.__file__)).read_bytes() for each in helpers)

    found = list(parts(tuple(vars(experiment).items()), type(experiment).__module__))
    for kind in type(experiment).__mro__:
        if issubclass(kind, Experiment) and not is_shipped(kind):
            own = [
                v for name, v in vars(kind).items() if not name.startswith("__") and name != "model"
            ]
            found += parts(tuple(own), kind.__module__)
    return hashlib.sha256(repr(found).encode()).hexdigest()[:16]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [
        name
        for name in (*code.co_names, *(n for each in inner for n in _names(each)))
        if not name.startswith("__")
    ]
