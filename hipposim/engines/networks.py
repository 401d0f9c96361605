"""A learned network as a model: its seed fixes the wiring, and files hold the weights."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import tomli_w
import xarray as xr

from hipposim.circuit import Circuit, documents
from hipposim.circuit.loading import from_document
from hipposim.errors import HipposimError
from hipposim.inputs import attachments
from hipposim.results.folders import DRAFT, as_json


def with_weights(circuit: Circuit, seed: int, weights: Mapping[str, xr.DataArray]) -> Circuit:
    document = {"network_seed": seed} | dict(circuit.document)
    for key, snapshots in weights.items():
        projection, variable = key.split(".")
        columns = {"source": snapshots.source, "target": snapshots.target, "value": snapshots[-1]}
        place = ("projections", projection, "initial", variable)
        document = documents.with_value(document, place, attachments.from_arrays(key, columns))
    return from_document(circuit.name, document)


def write_network(circuit: Circuit, folder: Path) -> Path:
    """The folder appears whole or not at all, and never replaces another network."""
    document = circuit.document
    text = tomli_w.dumps(as_json(document), multiline_strings=True)
    own = folder / documents.MODEL_FILE
    if own.is_file() and own.read_text("utf-8", "replace") == text:
        return folder
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise HipposimError(f"'{folder}' holds other work, which was left as it is; choose another")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as name:
        (draft := Path(name) / "network").mkdir()
        attachments.write_all(document, draft)
        (draft / own.name).write_text(text, "utf-8")
        draft.replace(folder)
    return folder
