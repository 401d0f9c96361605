"""Derivatives and substitutions of graphs, and arithmetic on them in ordinary notation."""

from collections.abc import Callable, Mapping
from functools import cache

from hipposim.engines.lowering.graph import ONE, ZERO, Node, Scope, apply, walk

# With respect to x, the first operand; f is the function's own value.
_DERIVATIVES = {
    "exp": "f", "expm1": "f + 1", "log": "1/x", "log1p": "1/(1 + x)", "log10": "1/(x*log(10))",
    "sqrt": "0.5/f", "sin": "cos(x)", "cos": "-sin(x)", "tan": "1 + f*f", "sinh": "cosh(x)",
    "cosh": "sinh(x)", "tanh": "1 - f*f", "arcsin": "1/sqrt(1 - x*x)",
    "arccos": "-1/sqrt(1 - x*x)", "arctan": "1/(1 + x*x)", "abs": "sign(x)",
    "exprel": "(exprel(x + 0.01) - exprel(x - 0.01))/0.02",
    "negative": "-1", "positive": "1",
}  # fmt: skip
# With respect to each operand, of x, y and z. Any operation in neither table is a step function.
_PARTIAL_DERIVATIVES = {
    "+": ("1", "1"), "-": ("1", "-1"), "*": ("y", "x"), "/": ("1/y", "-f/y"),
    "%": ("1", "-(x // y)"), "**": ("y*x**(y - 1)", "f*log(x)"), "select": ("0", "x", "1 - x"),
    "clip": ("int(y <= x and x <= z)", "int(x < y)", "int(x > z)"),
} | {name: (rule,) for name, rule in _DERIVATIVES.items()}  # fmt: skip


def formula(text: str, **names: Node) -> Node:
    return Scope("formula", names, {}).read(text)


def depends_on(node: Node, variable: Node) -> bool:
    return variable in walk([node])


def derivative(root: Node, variable: Node) -> Node:
    @cache
    def of(node: Node) -> Node:
        if node is variable:
            return ONE
        names, total = dict(zip("xyz", node.operands, strict=False), f=node), ZERO
        rules = _PARTIAL_DERIVATIVES.get(node.operation, ())
        for rule, operand in zip(rules, node.operands, strict=False):
            if of(operand) is not ZERO:
                total = apply("+", total, apply("*", formula(rule, **names), of(operand)))
        return total

    return of(root)


def substituting(replacements: Mapping[Node, Node]) -> Callable[[Node], Node]:
    @cache
    def rebuilt(node: Node) -> Node:
        if node in replacements:
            return replacements[node]
        operands = tuple(map(rebuilt, node.operands))
        return node if operands == node.operands else apply(node.operation, *operands)

    return rebuilt
