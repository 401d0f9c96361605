"""Load a model, with overrides."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from hipposim.circuit import documents, units
from hipposim.circuit.attaching import attached, with_attachments
from hipposim.circuit.brian import brian2
from hipposim.circuit.documents import Document
from hipposim.circuit.equations import check_name
from hipposim.circuit.given_values import cell_values, synapses
from hipposim.circuit.model import WEIGHT, Circuit, Population, Projection
from hipposim.circuit.parameters import Parameters
from hipposim.circuit.populations import POISSON, check_population
from hipposim.circuit.projections import check_sums
from hipposim.circuit.schema import (
    ModelTable,
    PartTable,
    PopulationTable,
    ProjectionTable,
)
from hipposim.circuit.synaptic_size import sized_projection
from hipposim.errors import HipposimError, at, unknown
from hipposim.garbage import uncollected
from hipposim.inputs.attachments import Attachment

Model = str | Path | Circuit | Document

_NOT_SETTABLE = ("description", "type", "parameters", "initial", "learns")
_RIVALS: dict[str, list[list[tuple[str, ...]]]] = {
    "populations": [[("parameters", "rate"), ("spikes",), ("rates",)]],
    "projections": [[("epsp",), ("parameters", WEIGHT)], [("fan_in",), ("edges",)]],
}
_SECTIONS: dict[str, tuple[str, type[PartTable]]] = {
    "populations": ("cell_types", PopulationTable),
    "projections": ("synapse_types", ProjectionTable),
}
_NO_SWITCHES = ("release_probability", "network_seed")
_ENDS = ("source", "target")

# By all that they were made from. Variants of a circuit share the parts that they do not change.
_live_parts: WeakValueDictionary[str, Any] = WeakValueDictionary()


def load_model(model: Model, set: Mapping[str, object] | None = None) -> Circuit:
    """Read and check a circuit.

    Parameters
    ----------
    model
        A shipped model's name, the path of a TOML file, a circuit to start from, or a circuit's
        `document`.
    set
        Overrides by dotted key, such as ``{"mossy.weight": "2 nS", "dt": "0.1 ms"}``.
    """
    if isinstance(model, Circuit):
        circuit = model
    elif isinstance(model, dict):
        circuit = from_document("model", model)
    else:
        file = documents.find(model)
        name = file.parent.resolve().name if file.name == documents.MODEL_FILE else file.stem
        with at(model):
            circuit = from_document(name, documents.read(file))
    if not set:
        return circuit
    paths = override_paths(circuit)
    for key in (key for key in set if key not in paths):
        raise unknown_key(key, list(paths))
    values = {paths[key]: as_stored(key, paths[key], value) for key, value in set.items()}
    document = dict(circuit.document)
    for path, value in values.items():
        for rival in _rivals(circuit, path, value):
            document = document if rival in values else _without(document, rival)
        document = documents.with_value(document, path, value)
    shown = (getattr(value, "name", value) for value in values.values())
    with at(", ".join(f"{key}={value!s:.100}" for key, value in zip(set, shown, strict=True))):
        try:
            variant = from_document(circuit.name, document)
        except HipposimError:
            for path, value in values.items():
                _require_former_unit(circuit, path, value)
            raise
        for path in (p for p in values if p[0] == "projections" and p[2] == "initial"):
            if (listed := variant.projections[path[1]].listed) and path[3] in listed.columns:
                raise HipposimError(f"'{listed.origin.name}' gives {path[3]} too; remove one")
    return variant


def _rivals(circuit: Circuit, path: tuple[str, ...], value: object) -> list[tuple[str, ...]]:
    """The keys that say the same thing another way. Setting one removes the others."""
    own = path[2:]
    rivals = [
        key for group in _RIVALS.get(path[0], ()) if own in group for key in group if key != own
    ]
    if own == ("edges",) and isinstance(value, Attachment):
        each = circuit.projections[path[1]]
        rivals.append(("rule",))
        with suppress(HipposimError):  # the check will report it, in its place
            sizes = synapses(
                value, (each.source.size, each.target.size), tuple(each.variables)
            ).sizes
            if sizes and sizes.dimension is not units.DIMENSIONLESS:
                rivals += _RIVALS["projections"][0]
    return [(*path[:2], *key) for key in rivals]


def _without(document: Document, path: tuple[str, ...]) -> Document:
    whole = documents.resolved(document, *path[:2])
    if path[-1] not in (whole.get(path[2], {}) if len(path) == 4 else whole):
        return document
    return documents.with_value(
        document, path[:2], documents.merge(whole, documents.with_value({}, path[2:], False))
    )


def _require_former_unit(circuit: Circuit, path: tuple[str, ...], value: object) -> None:
    """A changed unit explains a failure better than the equation that it broke."""
    if path[2:3] == ("parameters",):
        parameters = circuit.part(path[1]).parameters
        wanted = parameters.dimensions[path[3]]
        if isinstance(value, Attachment):
            with at(f"'{value.name}'"):
                found = cell_values(value, path[3], circuit.populations[path[1]].size).dimension
            with at("name the unit in the header, or write 'FILE in UNIT'"):
                units.require_dimension(value.name, found, wanted)
        else:
            parameters.check(value, wanted)


def override_paths(circuit: Circuit) -> dict[str, tuple[str, ...]]:
    """Every key that can be set, with its place in the model's tables."""
    paths: dict[str, tuple[str, ...]] = {
        key: (key,) for key in ("dt", "rate_dt", "rate_damping", "precision", "network_seed")
    }
    paths |= {name: ("parameters", name) for name in circuit.document.get("parameters", {})}
    for name, part in circuit.parts.items():
        section = "populations" if name in circuit.populations else "projections"
        keys = [key for key in _SECTIONS[section][1].names() if key not in _NOT_SETTABLE]
        paths |= {f"{name}.{p}": (section, name, "parameters", p) for p in part.parameters.texts}
        paths |= {f"{name}.{key}": (section, name, key) for key in keys}
        paths |= {f"{name}.initial.{v}": (section, name, "initial", v) for v in part.variables}
    return paths


def unknown_key(key: str, allowed: list[str]) -> HipposimError:
    """List the keys of the part that was named, or else the keys that belong to no part."""
    siblings = [other for other in allowed if other.startswith(key.partition(".")[0] + ".")]
    return unknown("key", key, siblings or allowed)


def as_stored(key: str, path: tuple[str, ...], value: object) -> object:
    """The value as a model's document holds it."""
    with at(key):
        value = attached(path, value)
        if path[-1] in _NO_SWITCHES and str(value).strip().lower() == "false":
            raise HipposimError("give a number; only a model file can remove it with false")
    if isinstance(value, brian2.Quantity):
        return units.normalise(value)
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return int(value.strip().lower() == "true")
    if isinstance(value, bool | np.bool_):
        return int(value)
    return value.item() if isinstance(value, np.generic) else value


@uncollected()  # its files may have millions of rows
def from_document(name: str, document: Document) -> Circuit:
    documents.require_modest(document)
    ModelTable.checked(document)
    document = documents.with_shipped_types(with_attachments(document, Path()))
    model = ModelTable.checked(document)
    with at("parameters"):
        shared = Parameters().nested(model.parameters)
        shared.values()
    with at("dt"):
        dt = shared.scalar(model.dt, units.SECOND)
        if not 1e-7 <= dt <= 1:
            raise HipposimError(f"'{model.dt}' is outside 0.1 us to 1 s")
    with at("rate_dt"):
        rate_dt = None if model.rate_dt is None else shared.scalar(model.rate_dt, units.SECOND)
        if rate_dt is not None and not dt * (1 - 1e-9) <= rate_dt <= 1:
            raise HipposimError(f"'{model.rate_dt}' is outside dt ({dt * 1e3:g} ms) to 1 s")
    with at("rate_damping"):
        rate_damping = shared.scalar(model.rate_damping, units.SECOND)
        if rate_damping < 0:
            raise HipposimError(f"'{model.rate_damping}' is negative; use 0 ms or more")
    if not model.populations:
        raise HipposimError("populations: there are none; add a table [populations.NAME]")
    populations: dict[str, Population] = {}
    projections: dict[str, Projection] = {}
    common = _recipe(model.parameters, dt, model.network_seed)
    recipes = {}
    for key in model.populations:
        with at(f"populations.{key}"):
            table = _with_type(model, "populations", key)
            recipes[key] = _recipe(common, key, table)
            if (cells := _live_parts.get(recipes[key])) is None:
                cells = check_population(key, PopulationTable.checked(table), shared, dt)
                cells = replace(cells, network_seed=model.network_seed)
            populations[key] = _live_parts[recipes[key]] = cells
    for key in sorted(model.projections):  # the order in which every engine applies them
        with at(f"projections.{key}"):
            if key in populations:
                raise HipposimError("a population has the same name; rename one")
            table = _with_type(model, "projections", key)
            recipe = _recipe(key, table, [recipes.get(str(table.get(end))) for end in _ENDS])
            if (each := _live_parts.get(recipe)) is None:
                each = sized_projection(
                    key, ProjectionTable.checked(table), shared, populations, dt
                )
                each = replace(each, network_seed=model.network_seed)
            projections[key] = _live_parts[recipe] = each
    _refuse_unused(model)
    check_sums(projections.values())
    return Circuit(
        name=name,
        description=model.description,
        dt=dt,
        rate_dt=rate_dt,
        rate_damping=rate_damping,
        precision=model.precision,
        populations=populations,
        projections=projections,
        document=document,
    )


def _recipe(*ingredients: object) -> str:
    with np.printoptions(precision=17):  # for Brian2's quantities
        return repr(ingredients)


def _refuse_unused(model: ModelTable) -> None:
    """A misspelt name in a variant would otherwise add a new entry, and change nothing."""
    words = set(documents.words(model.model_dump()))
    used = [name for name in model.parameters if name in words]
    for name in model.parameters.keys() - words:
        raise HipposimError(f"parameters: nothing uses it: {unknown('parameter', name, used)}")
    for section, (kind, _) in _SECTIONS.items():
        types = getattr(model, kind)
        used = [table["type"] for table in getattr(model, section).values() if "type" in table]
        for name in types.keys() - set(used):
            if types[name].keys().isdisjoint({"equations", "on_pre"}):
                raise HipposimError(f"{kind}: nothing uses it: {unknown('type', name, used)}")


def _with_type(model: ModelTable, section: str, name: str) -> dict[str, Any]:
    check_name(f"part_{name}" if name[:1].isalpha() else name)  # units are fine as names here
    table, types = getattr(model, section)[name], getattr(model, _SECTIONS[section][0])
    built_in = [POISSON] if section == "populations" else []
    if "type" not in table or table["type"] in built_in:
        return table
    if not isinstance(table["type"], str) or table["type"] not in types:
        shipped = documents.shipped_cell_types() if built_in else {}
        raise unknown("type", str(table["type"]), [*types, *built_in, *shipped])
    return documents.merge(types[table["type"]], table)
