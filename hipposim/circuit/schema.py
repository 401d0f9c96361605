"""The keys of a model file."""

from typing import Any, Literal

from pydantic import Field

from hipposim.settings import Settings

Value = Any  # a number, or text such as "10 ms"; checked where its dimension is known
Method = Literal["euler", "exact", "exponential_euler", "rk2", "rk4", "heun", "milstein"]
Tables = dict[str, dict[str, Any]]


class ModelTable(Settings):
    description: str = ""
    dt: Value = "0.1 ms"
    rate_dt: Value = None
    rate_damping: Value = "30 ms"
    network_seed: int | None = Field(None, ge=0, lt=2**63)
    precision: Literal["float32", "float64"] = "float64"
    parameters: dict[str, Value] = {}
    cell_types: Tables = {}
    synapse_types: Tables = {}
    populations: Tables
    projections: Tables = {}


class PartTable(Settings):
    description: str = ""
    type: str | None = None
    equations: str = ""
    method: Method = "euler"
    parameters: dict[str, Value] = {}
    initial: dict[str, Value] = {}


class PopulationTable(PartTable):
    size: Value = None
    spikes: Value = None
    rates: Value = None
    offset: Value = None
    threshold: str | None = None
    reset: str = ""
    refractory: Value = None


class ProjectionTable(PartTable):
    source: str
    target: str
    fan_in: Value = None
    edges: Value = None
    rule: Literal["fixed", "probability", "independent"] = "fixed"
    delay: Value = None
    on_pre: str = ""
    on_post: str = ""
    epsp: Value = None
    release_probability: Value = None
    size_cv: Value = None
    learns: tuple[str, ...] = ()
