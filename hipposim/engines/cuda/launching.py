"""Launches the same kernels many times, faster than Python could."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from cuda.core import Device
from numba import cuda
from numba.cuda import config


class Launch(NamedTuple):
    kernel: Any
    blocks: int | tuple[int, int]
    threads: int
    arguments: tuple[Any, ...]


class Replay:
    """Records launches as a CUDA graph. It first runs them once, which compiles them."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._launches = launches
        self._launch()
        if not config.ENABLE_CUDASIM:
            device = Device(cuda.get_current_device().id)
            device.set_current()
            builder = device.create_graph_builder().begin_building()
            self._launch(builder.stream)
            self._graph, self._stream = builder.end_building().complete(), device.default_stream

    def _launch(self, stream: Any = 0) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Grid size")  # some grids are meant to be small
            for kernel, blocks, threads, arguments in self._launches:
                kernel[blocks, threads, stream](*arguments)

    def __call__(self) -> None:
        if config.ENABLE_CUDASIM:
            self._launch()
        else:
            self._graph.launch(self._stream)
