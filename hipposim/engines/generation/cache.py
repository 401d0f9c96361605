"""Compiles kernel source, or loads it compiled. Numba caches only code that lives in a file."""

import importlib.util
import sys
from functools import cache
from typing import Any

from hipposim import machine


def kernel_address(source: str) -> int:
    return int(compiled_kernel(source).address)


@cache
def compiled_kernel(source: str) -> Any:
    path = machine.cache_file("kernels", source, ".py", lambda: source)
    name = path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel
