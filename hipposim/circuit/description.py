"""A circuit as text for people."""

from collections.abc import Iterator
from html import escape

from hipposim.circuit import documents
from hipposim.circuit.attaching import FILE_KEYS
from hipposim.circuit.model import Circuit, Part, Population, Projection

_SIZE_KEYS = (*FILE_KEYS, "epsp", "release_probability", "size_cv")
_CODE_KEYS = ("threshold", "reset", "refractory", "on_pre", "on_post")


def describe(circuit: Circuit) -> str:
    """Cells, synapses, equations and parameters, with the values as they were written."""
    lines = [f"{circuit.name}: {circuit.description}".rstrip(": ")]
    lines.append(f"dt {circuit.dt * 1e3:g} ms, {circuit.precision}")
    lines += [f"{name} = {value}" for name, value in circuit.document.get("parameters", {}).items()]
    for part in circuit.parts.values():
        lines += [
            "",
            _heading(part, circuit.dt),
            *(f"    {line}" for line in _details(circuit, part)),
        ]
    cells = circuit.size
    synapses = sum(projection.expected_synapses for projection in circuit.projections.values())
    return "\n".join([*lines, "", f"In all: {cells:,} cells and about {synapses:,} synapses"])


def as_html(circuit: Circuit) -> str:
    from hipposim import markup

    cells = (
        {"population": name, "cells": f"{each.size:,}", "description": each.description}
        for name, each in circuit.populations.items()
    )
    synapses = (
        {
            "projection": name,
            "source": each.source.name,
            "target": each.target.name,
            "fan-in": f"{each.fan_in:g}",
            "synapses": f"{each.expected_synapses:,}",
            "learns": ", ".join(each.learns),
        }
        for name, each in circuit.projections.items()
    )
    whole = f"<details><summary>Equations and keys</summary><pre>{escape(describe(circuit))}</pre>"
    pieces = markup.table(cells), markup.table(synapses), f"{whole}</details>"
    return markup.card(circuit.name, [circuit.description], *pieces)


def _heading(part: Population | Projection, dt: float) -> str:
    if isinstance(part, Population):
        kind = "input " if part.given else "Poisson " if part.is_input else ""
        return f"{part.name}: {part.size:,} {kind}cells"
    delay = f"delay {part.delay_steps * dt * 1e3:g} ms, " if part.on_pre else ""
    return (
        f"{part.name}: {part.source.name} -> {part.target.name}, fan-in {part.fan_in:g} "
        f"({part.rule}), {delay}{part.expected_synapses:,} synapses"
    )


def _details(circuit: Circuit, part: Part) -> Iterator[str]:
    section = "populations" if isinstance(part, Population) else "projections"
    table = documents.resolved(circuit.document, section, part.name)
    if part.description:
        yield part.description
    yield from map(str, part.equations)
    for key in _CODE_KEYS:
        if table.get(key):
            yield f"{key}: {'; '.join(str(table[key]).strip().splitlines())}"
    for name, value in (
        {k: table[k] for k in _SIZE_KEYS if k in table} | table.get("parameters", {})
    ).items():
        yield f"{part.name}.{name} = {getattr(value, 'name', value)}"
    if "epsp" in table:
        yield f"{part.name}.weight = {part.parameters.texts['weight']}, to give that epsp"
    for name, value in table.get("initial", {}).items():
        yield f"{part.name}.initial.{name} = {getattr(value, 'name', value)}"
