"""Imports the heavy modules when they are first needed."""

from importlib import import_module
from typing import Any

from hipposim.garbage import uncollected


@uncollected()
def imported(module: str) -> Any:
    return import_module(f"hipposim.{module}")
