"""What this computer offers: cores, memory and a cache folder."""

import hashlib
import math
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import IO, Any

import joblib
import numpy as np
import platformdirs
import psutil
from threadpoolctl import threadpool_limits

from hipposim.errors import HipposimError


def cache_folder(name: str) -> Path:
    root = os.environ.get("HIPPOSIM_CACHE") or platformdirs.user_cache_dir("hipposim")
    folder = Path(root) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, even if another process writes it too."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cache_file(kind: str, recipe: str, suffix: str, make: Callable[[], str]) -> Path:
    """The file of that recipe's text, which is made once."""
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:24]
    path = cache_folder(kind) / f"hipposim_{digest}{suffix}"
    if not path.exists():
        with replacing(path) as file:
            file.write(make().encode())
    return path


def workers(requested: int | None, option: str) -> int:
    """The number of threads or processes to use: all cores, unless fewer are asked for."""
    cores = int(joblib.cpu_count())
    if requested is None:
        return cores
    if not isinstance(requested, Integral) or requested < 1:
        raise HipposimError(f"{option} = {requested!r}: use a whole number, 1 or more")
    return min(int(requested), cores)


def one_blas_thread() -> Any:
    """BLAS's threads gain little on small products, can stall, and change the rounding."""
    return threadpool_limits(1, "blas")


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start at a cache line."""
    count = math.prod(shape)
    memory = np.zeros(count + 16, dtype)
    skip = -memory.ctypes.data % 64 // dtype.itemsize
    return memory[skip : skip + count].reshape(shape)


def free_memory() -> int:
    return int(psutil.virtual_memory().available)


def require_memory(size_bytes: float, purpose: str, fix: str) -> None:
    available = free_memory()
    if size_bytes > available:
        raise HipposimError(
            f"{purpose} needs about {size_bytes / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is free. {fix}"
        )
