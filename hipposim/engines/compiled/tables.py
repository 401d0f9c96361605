"""Listed synapses, indexed for delivery into tiles and for search by target."""

import numpy as np
from scipy import sparse

from hipposim.engines.compiled.layout import Layout
from hipposim.errors import HipposimError
from hipposim.wiring import Edges


def forward_table(edges: Edges, sources: int, layout: Layout) -> dict[str, np.ndarray]:
    """Where the synapses of each source and tile start, and each one's cell in the tile."""
    if len(edges.sources) >= 2**31:
        raise HipposimError("it has over 2**31 listed synapses; lower its fan_in")
    tile, targets = np.divmod(edges.targets, layout.tile_size)
    rows = edges.sources.astype(np.int64) * layout.tiles + tile
    starts = np.zeros(sources * layout.tiles + 1, np.int32)
    np.cumsum(np.bincount(rows, minlength=len(starts) - 1), out=starts[1:])
    return {"starts": starts, "targets": targets.astype(np.uint16)}


def backward_table(edges: Edges, sources: int, targets: int) -> dict[str, np.ndarray]:
    """For each target, the numbers and sources of its synapses."""
    numbers = np.arange(len(edges.sources), dtype=np.int32)
    by_target = sparse.coo_array((numbers, edges), shape=(sources, targets)).tocsc()
    return {
        "incoming_starts": by_target.indptr.astype(np.int32),
        "incoming": by_target.data,
        "incoming_sources": by_target.indices.astype(np.int32),
    }
