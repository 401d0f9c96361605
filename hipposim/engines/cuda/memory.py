"""One block of device memory that mirrors a run's arrays."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import cuda

from hipposim.errors import HipposimError

DTYPES = ("float32", "float64", "int32", "int64", "uint16")

_ALIGNMENT = 256
_COPY_BYTES = 2**28  # Numba first duplicates a read-only array


class Mirror:
    """Its methods take any contiguous part of the arrays that it was given."""

    def __init__(self, arrays: Iterable[np.ndarray]) -> None:
        self._arrays = sorted(
            {array.ctypes.data: array for array in arrays if array.size}.items(),
            key=lambda item: item[0],
        )
        self._hosts = [address for address, _ in self._arrays]
        sizes = [-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for _, array in self._arrays]
        *self._offsets, total = np.cumsum([0, *sizes]).tolist()
        free = cuda.current_context().get_memory_info().free
        if total > free:
            raise HipposimError(
                f"this run needs {total / 1e9:,.1f} GB on the GPU, and {free / 1e9:,.1f} GB is "
                f"free. About {0.9 * free / total:.0%} of its cells and recordings would fit"
            )
        self._bytes = cuda.device_array(total, np.uint8)
        self.views = tuple(self._bytes.view(np.dtype(dtype)) for dtype in DTYPES)

    def address(self, array: np.ndarray) -> int:
        if not array.size:
            return 0
        k = bisect_right(self._hosts, array.ctypes.data) - 1
        return int(self._offsets[k] + array.ctypes.data - self._hosts[k])

    def upload(self, *arrays: np.ndarray) -> None:
        for host, device in self._pieces(arrays):
            device.copy_to_device(host)

    def download(self, *arrays: np.ndarray) -> None:
        for host, device in self._pieces(arrays):
            device.copy_to_host(host)

    def _pieces(self, arrays: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Any]]:
        for array in arrays:
            address, host = self.address(array), array.reshape(-1).view(np.uint8)
            for start in range(0, len(host), _COPY_BYTES):
                piece = host[start : start + _COPY_BYTES]
                yield piece, self._bytes[address + start : address + start + len(piece)]
