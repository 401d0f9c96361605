"""Named distributions, written out in terms of ``rand()`` and ``randn()``."""

import re

from hipposim.errors import HipposimError

_FORMULAS = {
    "uniform": "({a} + ({b} - {a})*rand())",
    "normal": "({a} + {b}*randn())",
    "lognormal": "({a}*exp(sqrt(log1p(({b}/{a})**2))*randn())/sqrt(1 + ({b}/{a})**2))",
}
_CALL = re.compile(rf"\b({'|'.join(_FORMULAS)})\s*\(")


def split_at_commas(text: str) -> tuple[list[str], str]:
    """The pieces between commas outside brackets, up to an unmatched bracket; and the rest."""
    pieces, depth = [""], 0
    for place, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return pieces, text[place:]
        if character == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    return pieces, ""


def written_out(text: str) -> str:
    done = ""
    while call := _CALL.search(text):
        arguments, rest = split_at_commas(text[call.end() :])
        if (
            len(arguments) != 2
            or not rest
            or re.search(r"\brand|" + _CALL.pattern, " ".join(arguments))
        ):
            raise HipposimError(
                f"cannot read '{call[1]}(...)'; write uniform(LOW, HIGH), normal(MEAN, SD) or "
                "lognormal(MEAN, SD), with nothing random inside"
            )
        first, second = (f"({argument})" for argument in arguments)
        done += text[: call.start()] + _FORMULAS[call[1]].format(a=first, b=second)
        text = rest[1:]
    return done + text
