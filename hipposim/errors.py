"""Errors that a user can fix. The command line prints these without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class HipposimError(ValueError):
    """A mistake in a model, a setting or a file. The message names the place and the fix."""


class SimulationError(HipposimError):
    """A run produced values that are not finite."""


def unknown(kind: str, name: str, allowed: Iterable[str]) -> HipposimError:
    """The error for a name that does not exist, with the nearest one that does."""
    choices = list(dict.fromkeys(allowed))
    by_lower_case = {choice.lower(): choice for choice in reversed(choices)}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    listed = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    return HipposimError(f"unknown {kind} '{name}'.{hint} Allowed: {listed or 'none'}")


def invalid(error: "ValidationError", allowed_keys: Iterable[str]) -> HipposimError:
    """The first fault that pydantic found, in our words. Unknown keys come first."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return unknown("key", key, allowed_keys)
    if fault["type"] == "missing":
        return HipposimError(f"the key '{key}' is missing; add it")
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return HipposimError(f"{key} = {fault['input']!r:.200}: {reason}" if key else reason)


def extra(module: str, name: str) -> Any:
    """Import a module that comes with one of hipposim's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise HipposimError(
            f"this needs {module}; install it with the extra: pip install '.[{name}]'"
        ) from None


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put the name of a file or key in front of any error raised inside."""
    try:
        yield
    except HipposimError as error:
        raise type(error)(f"{place}: {error}") from None
