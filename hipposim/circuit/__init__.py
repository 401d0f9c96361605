"""The description of a circuit: cells, synapses and their equations."""

from hipposim.circuit.loading import Model, load_model
from hipposim.circuit.model import Circuit, Part, Population, Projection

__all__ = ["Circuit", "Model", "Part", "Population", "Projection", "load_model"]
