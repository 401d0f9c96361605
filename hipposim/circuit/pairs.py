"""Paired recordings: one projection of a model, cut out with its target cells."""

from hipposim.circuit import documents, expressions, units
from hipposim.circuit.loading import from_document
from hipposim.circuit.model import Circuit
from hipposim.errors import HipposimError

AXONS, STATIC_CELLS = "stimulated_axons", "static_cells"


def paired_recordings(circuit: Circuit, name: str, pairs: int) -> Circuit:
    """Each target cell gets one synapse, whose axon fires while its ``stimulus`` is 1.

    The population `STATIC_CELLS` is the same, but for synapses that no spike changes.
    """
    projection, document = circuit.projections[name], circuit.document
    synapse = documents.resolved(document, "projections", name)
    cells = documents.resolved(document, "populations", projection.target.name)
    # Multiplying by 0 keeps in use the parameters that only the old text read.
    cells["size"] = f"{pairs} + 0*({cells['size']})"
    if projection.listed or projection.listed_initial or projection.target.parameters.per_cell:
        raise HipposimError(
            f"'{name}' or its target has values from a file, so it cannot be cut into pairs"
        )
    fan_in = units.normalise(synapse["fan_in"], projection.parameters.dimensions)
    synapse |= {"source": AXONS, "rule": "fixed", "fan_in": f"1 + 0*({fan_in})"}
    static = {"target": STATIC_CELLS, "learns": []} | {
        key: "\n".join(
            f"{line.target} += 0*({line.new_value})"
            if line.target in projection.variables
            else str(line)
            for line in expressions.parse_statements(synapse.get(key, ""))
        )
        for key in ("on_pre", "on_post")
    }
    axons = {
        "size": pairs,
        "equations": "unused : 1",
        "threshold": "stimulus > 0.5",
        "parameters": {"stimulus": 0},
    }
    parts = {
        "populations": {AXONS: axons, projection.target.name: cells, STATIC_CELLS: cells},
        "projections": {
            name: synapse,
            f"static_{name}": synapse | static,
        },
    }
    shared, used = document.get("parameters", {}), set(documents.words(parts))
    for _ in shared:
        used |= set(documents.words({key: value for key, value in shared.items() if key in used}))
    kept = {key: document[key] for key in ("dt", "precision") if key in document}
    used |= set(documents.words(kept))
    return from_document(
        circuit.name, kept | parts | {"parameters": {k: v for k, v in shared.items() if k in used}}
    )
