"""A sweep written in a TOML file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hipposim.circuit import documents
from hipposim.errors import HipposimError, at
from hipposim.inputs.attachments import names_file
from hipposim.settings import Settings


class PlanTable(Settings):
    experiment: str | None = None
    model: str | None = None
    engine: str | None = None
    seed: int | None = None
    seeds: int | list[int] | None = None
    vary: dict[str, Any] = {}
    set: dict[str, Any] = {}


def is_plan(value: object) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and value.lower().endswith(".toml"))


def plan_of(
    experiment: Any, vary: Mapping[str, Any] | None, fixed: Mapping[str, Any] | None, **given: Any
) -> dict[str, Any]:
    """The arguments of a sweep: those given, over those of its file, over the defaults."""
    plan: dict[str, Any] = {"seed": 0, "engine": "compiled", "vary": {}, "set": {}}
    plan |= read_plan(experiment) if is_plan(experiment) else {"experiment": experiment}
    if "experiment" not in plan:
        raise HipposimError(
            f"{experiment}: the key 'experiment' is missing, as in experiment = \"rates\""
        )
    vary, fixed = dict(vary or {}), dict(fixed or {})
    plan["vary"] = {key: v for key, v in plan["vary"].items() if key not in fixed} | vary
    plan["set"] = {key: v for key, v in plan["set"].items() if key not in vary} | fixed
    return plan | {key: value for key, value in given.items() if value is not None}


def read_plan(file: str | Path) -> dict[str, Any]:
    """Paths are relative to the file."""
    path = Path(file).expanduser()
    with at(file):
        if not path.is_file():
            raise HipposimError("there is no such file; check the path")
        plan = PlanTable.checked(documents.read_toml(path)).model_dump(exclude_none=True)
        if "model" in plan and plan["model"] not in documents.shipped_models():
            plan["model"] = documents.find(plan["model"], path.parent)

    def located(value: Any) -> Any:
        return str(path.parent / Path(value).expanduser()) if names_file(value) else value

    plan["set"] = {key: located(value) for key, value in _by_dotted_key(plan["set"])}
    plan["vary"] = {
        key: {item: located(item) for item in values}
        if isinstance(values, list) and any(map(names_file, values))
        else values
        for key, values in _by_dotted_key(plan["vary"])
    }
    return plan


def _by_dotted_key(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", each) for inner, each in _by_dotted_key(value))
        else:
            yield key, value
