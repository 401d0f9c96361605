"""Binary memory networks and their theory. They need no circuit and no Brian2."""

from hipposim.associative.hebbian import HebbianNetwork, HebbianOptions
from hipposim.associative.memory_bank import MemoryBank
from hipposim.associative.patterns import read_patterns

__all__ = ["HebbianNetwork", "HebbianOptions", "MemoryBank", "read_patterns"]
