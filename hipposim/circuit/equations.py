"""Brian2 equations: read safely, checked for units, and turned into update steps."""

import keyword
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from pyparsing import ParseException

from hipposim import machine
from hipposim.circuit import expressions, units
from hipposim.circuit.brian import brian2
from hipposim.circuit.expressions import Statement, in_order
from hipposim.circuit.units import Dimension
from hipposim.errors import HipposimError, at, unknown

_brian = brian2.equations.equations
DIFFERENTIAL, SUBEXPRESSION, VARIABLE = (
    _brian.DIFFERENTIAL_EQUATION, _brian.SUBEXPRESSION, _brian.PARAMETER,
)  # fmt: skip
HELD, SAMPLED, EVENT_DRIVEN = "unless refractory", "constant over dt", "event-driven"
CLOCK_DRIVEN, SUMMED = "clock-driven", "summed"
CELL_FLAGS = {DIFFERENTIAL: [HELD], SUBEXPRESSION: [SAMPLED], VARIABLE: ["constant"]}
SYNAPSE_FLAGS = {
    DIFFERENTIAL: [EVENT_DRIVEN, CLOCK_DRIVEN], SUBEXPRESSION: [SUMMED], VARIABLE: ["constant"],
}  # fmt: skip
MAX_TERMS, MAX_TEXT = 5000, 20_000
_RESERVED = {"i", "j", "N", "N_pre", "N_post", "lastupdate", "lastspike", "not_refractory"}


@dataclass(frozen=True)
class Equation:
    name: str
    kind: str
    dimension: Dimension
    expression: str = ""
    flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        left = f"d{self.name}/dt" if self.kind == DIFFERENTIAL else self.name
        right = f" = {self.expression}" if self.expression else ""
        flags = f" ({', '.join(self.flags)})" if self.flags else ""
        return f"{left}{right} : {units.unit_name(self.dimension)}{flags}"


def is_noise(name: str) -> bool:
    return name == "xi" or name.startswith("xi_")


@lru_cache(maxsize=1024)
def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) or keyword.iskeyword(name):
        raise HipposimError(
            f"'{name}' cannot be a name; start with a letter, then use letters, digits and _"
        )
    try:
        brian2.Equations.check_identifier(name)
        free = name not in _RESERVED
    except (SyntaxError, ValueError):
        free = False
    if not free:
        raise HipposimError(f"'{name}' is a unit, a function or a built-in name; rename it")


# The parser leaves cycles that hold its callers' frames, and so their simulators, in memory.
@lru_cache(maxsize=256)
def _parsed(text: str) -> Iterable[Any]:
    if len(text) > MAX_TEXT:
        raise HipposimError(f"they are longer than {MAX_TEXT:,} characters")
    try:
        return _brian.EQUATIONS.parse_string(text, parse_all=True)
    except ParseException as error:
        raise HipposimError(
            f"cannot read line {error.lineno}, '{error.line.strip()}'. Write "
            "'dx/dt = expression : unit', 'x = expression : unit' or 'x : unit'"
        ) from None


def parse_equations(text: str, allowed_flags: Mapping[str, list[str]]) -> tuple[Equation, ...]:
    equations: dict[str, Equation] = {}
    for line in _parsed(text):
        name, kind = line["identifier"], line.get_name()
        with at(name):
            check_name(name)
            if name in equations:
                raise HipposimError("it is defined twice; remove one")
            flags = tuple(" ".join(flag.split()) for flag in line.get("flags", ()))
            for flag in flags:
                if flag not in allowed_flags[kind]:
                    raise unknown("flag", flag, allowed_flags[kind])
            if re.search(r"[^<>=!]=[^=]", line.get("expression", "")):
                raise HipposimError("its line has no unit; end it with one, as in ': volt'")
            expression = expressions.canonical(line["expression"]) if kind != VARIABLE else ""
            equations[name] = Equation(name, kind, _declared_unit(line["unit"]), expression, flags)
    return tuple(equations.values())


def _declared_unit(text: str) -> Dimension:
    if text.strip() in ("boolean", "integer"):
        raise HipposimError(f"{text.strip()} variables are not supported; use the unit 1")
    unit = expressions.canonical(text)
    dimension = units.dimension_of(unit, {})
    if abs(float(units.evaluate(unit)) - 1) > 1e-12:
        raise HipposimError(f"declare it in the base unit {units.unit_name(dimension)}, not {unit}")
    return dimension


def check_equations(
    equations: Collection[Equation], known: Mapping[str, Dimension], parameters: Collection[str]
) -> None:
    """Check every right-hand side against the unit that its variable declares."""
    sizes: dict[str, int] = {}
    shorthands = {line.name: line.expression for line in equations if line.kind == SUBEXPRESSION}
    others = {line.name: line.expression for line in equations if line.kind == DIFFERENTIAL}
    for name, text in (in_order(shorthands) | others).items():
        size = expressions.fold(
            expressions.parse(text),
            lambda leaf: sizes.get(str(leaf), 1),
            lambda _, *parts: 1 + sum(parts),
        )
        if size > MAX_TERMS:  # each level of subexpressions can double it
            raise HipposimError(f"'{name}' has over {MAX_TERMS:,} terms once it is written out")
        if name in shorthands:
            sizes[name] = size
    for equation in equations:
        if not equation.expression:
            continue
        with at(equation.name):
            used = expressions.names(equation.expression)
            if used & expressions.RANDOM and SAMPLED not in equation.flags:
                raise HipposimError(
                    f"rand() and randn() need a line of their own, flagged ({SAMPLED}); "
                    "for white noise use xi"
                )
            wanted, noise = equation.dimension, {}
            if equation.kind == DIFFERENTIAL:
                wanted = wanted / units.SECOND
                noise = {name: units.SECOND**-0.5 for name in used if is_noise(name)}
            units.require_fit(equation.expression, {**known, **noise}, wanted, parameters)


def check_statements(
    statements: Iterable[Statement],
    known: Mapping[str, Dimension],
    writable: Iterable[str],
    parameters: Collection[str],
) -> None:
    """Check targets and units. A plain ``=`` to a new name makes a temporary value."""
    known, writable = dict(known), list(writable)
    unread: list[str] = []
    for statement in statements:
        with at(f"'{statement}'"):
            unread = [name for name in unread if name not in expressions.names(statement.new_value)]
            if statement.target not in known and not statement.operator:
                check_name(statement.target)
                known[statement.target] = units.dimension_of(statement.expression, known)
                writable.append(statement.target)
                unread.append(statement.target)
            if statement.target not in writable:
                raise unknown("variable to change", statement.target, writable)
            scales = statement.operator in ("*", "/")
            wanted = units.DIMENSIONLESS if scales else known[statement.target]
            units.require_fit(statement.expression, known, wanted, parameters)
    if unread:  # almost always a misspelt variable
        raise unknown("variable", unread[0], (name for name in writable if name not in unread))


def to_brian(equations: Iterable[Equation]) -> Any:
    expression = brian2.equations.codestrings.Expression
    return brian2.Equations(
        [
            _brian.SingleEquation(
                line.kind,
                line.name,
                line.dimension,
                flags=list(line.flags),
                expr=expression(line.expression) if line.expression else None,
            )
            for line in equations
        ]
    )


def decay_step(equations: tuple[Equation, ...]) -> tuple[Statement, ...]:
    """The exact solution, after ``dt``, of a synapse's event-driven equations."""
    try:
        return update_step(tuple(e for e in equations if CLOCK_DRIVEN not in e.flags), "exact")
    except HipposimError:
        raise HipposimError(
            f"({EVENT_DRIVEN}) equations must be linear; flag others as (clock-driven), "
            "and use --engine brian2"
        ) from None


@lru_cache(maxsize=256)
def update_step(equations: tuple[Equation, ...], method: str) -> tuple[Statement, ...]:
    """The assignments with which Brian2's integrator advances the equations by ``dt``."""
    if not any(line.kind == DIFFERENTIAL for line in equations):
        return ()
    # Solving takes SymPy up to seconds.
    recipe = repr((equations, method, brian2.__version__, version("sympy"), version("hipposim")))
    path = machine.cache_file("integrators", recipe, ".txt", lambda: _integrator(equations, method))
    lines = (line.partition("=") for line in path.read_text("utf-8").splitlines() if line.strip())
    return tuple(Statement(target.strip(), "", value.strip()) for target, _, value in lines)


def _integrator(equations: tuple[Equation, ...], method: str) -> str:
    try:
        system, _ = _brian.extract_constant_subexpressions(to_brian(equations))
        if any(HELD in line.flags for line in equations):
            system = brian2.equations.refractory.add_refractoriness(system)
        functions = dict(brian2.core.functions.DEFAULT_FUNCTIONS)
        return str(brian2.StateUpdateMethod.stateupdaters[method](system, functions))
    except (
        brian2.stateupdaters.base.UnsupportedEquationsException,
        _brian.EquationError,
        ValueError,
    ) as error:
        raise HipposimError(
            f"the method '{method}' cannot integrate these equations ({error}). "
            "'euler' suits most, and 'heun' suits noise that is multiplied by a variable"
        ) from None
