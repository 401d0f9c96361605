"""Keeps a kernel's constants in step with the parameters of the running phase."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hipposim.circuit.units import Numbers
from hipposim.engines.generation.writer import Writer
from hipposim.engines.lowering.graph import Node, evaluate, walk
from hipposim.errors import HipposimError
from hipposim.protocol.phases import Values

# Of dt / tau. Below it, float32 rounds a step's change by more than about 0.3%.
_SLOWEST_SINGLE_DECAY = 1e-5


class PhaseParameters:
    """`values` holds every parameter, by ``"part.name"``, as it is in the present phase."""

    def __init__(self, defaults: Values, dt: float) -> None:
        self._defaults = _flat(defaults) | {"dt": dt}
        self.values: dict[str, Numbers] = dict(self._defaults)
        self._changed: dict[str, Numbers] = {}

    def enter(self, changes: Values) -> set[str]:
        """Go on to a phase. Returns the keys whose values differ from the last phase's."""
        earlier, self._changed = self._changed, _flat(changes)
        wanted = {key: self._defaults[key] for key in earlier} | self._changed
        different = {k: v for k, v in wanted.items() if not _same(v, self.values[k])}
        self.values |= different
        return set(different)


def _same(a: Numbers, b: Numbers) -> bool:
    return a == b if isinstance(a, float) and isinstance(b, float) else np.array_equal(a, b)


def _flat(values: Values) -> dict[str, Numbers]:
    return {f"{part}.{name}": v for part, own in values.items() for name, v in own.items()}


class Constants:
    """`table` holds the shared constants. Those of each cell go to `write_row`."""

    def __init__(
        self,
        writer: Writer,
        per_cell: Sequence[Node],
        write_row: Callable[[Node, Numbers], None],
        real: str,
    ) -> None:
        self.table = np.zeros(len(writer.constants))
        self._slots = {node: slot for slot, node in enumerate(writer.constants)}
        self._outputs, self._write_row = [*writer.constants, *per_cell], write_row
        self._single = writer.single_precision | set(per_cell if real == "float32" else ())
        self._users: dict[str, list[Node]] = {}
        for node in walk(self._outputs):
            for leaf in node.leaves():
                self._users.setdefault(leaf.name, []).append(node)
        self._values: dict[Node, Numbers] = {}

    def update(self, parameters: Mapping[str, Numbers], changed: set[str]) -> None:
        """Work out what depends on the `changed` parameters, or everything the first time."""
        if self._values and changed.isdisjoint(self._users):
            return
        for name in changed:
            for node in self._users.get(name, ()):
                self._values.pop(node, None)
        for node in [node for node in self._outputs if node not in self._values]:
            value = evaluate(node, self._values, parameters)
            if node.operation != "number":
                _check(node, value, node in self._single)
            if node in self._slots:
                self.table[self._slots[node]] = value
            else:
                self._write_row(node, value)


def _check(node: Node, value: Numbers, is_single: bool) -> None:
    size = np.abs(value)
    if not np.isfinite(size).all():
        fault = (
            "is not finite. Look for a division by zero; the method 'exact' also fails if two "
            "time constants are equal"
        )
    elif is_single and size.max() > np.finfo(np.float32).max:
        fault = "is too large for float32; check these values, or set precision=float64"
    elif is_single and ((abs(size - 1) > 1e-14) & (abs(size - 1) < _SLOWEST_SINGLE_DECAY)).any():
        fault = "is a decay too slow for float32 to follow at this dt; set precision=float64"
    else:
        return
    names = ", ".join(sorted(leaf.name for leaf in node.leaves()))
    raise HipposimError(f"a constant made of {names} {fault}")
