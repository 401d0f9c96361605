"""Pieces of HTML, in which users' text stays text."""

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd

MAX_ROWS = 30


def table(rows: pd.DataFrame | Iterable[Mapping[str, object]]) -> str:
    frame = pd.DataFrame(rows)
    if frame.empty:
        return ""
    return str(
        frame.to_html(index=False, max_rows=MAX_ROWS, float_format="{:.4g}".format, border=0)
    )


def png(figure: Any) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=100)
    return file.getvalue()


def image(content: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width: 100%">'


def card(title: str, lines: Iterable[str], *pieces: str) -> str:
    """`title` and `lines` are text, and `pieces` HTML."""
    texts = "".join(f"<p>{escape(line)}</p>" for line in lines if line)
    return f"<div><p><b>{escape(title)}</b></p>{texts}{''.join(pieces)}</div>"
