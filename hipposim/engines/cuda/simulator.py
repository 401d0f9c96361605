"""The cuda engine's side of the `Simulator` interface."""

from importlib.util import find_spec

from hipposim.circuit import Circuit
from hipposim.engines.base import Plan
from hipposim.engines.compiled.run import Run
from hipposim.engines.compiled.simulator import CompiledSimulator
from hipposim.errors import HipposimError


class CudaSimulator(CompiledSimulator):
    """Its other modules import numba-cuda, so they are loaded once a GPU has been found."""

    name = "cuda"

    def __init__(self, circuit: Circuit, seed: int, threads: int | None) -> None:
        require_gpu()
        from hipposim.engines.cuda.kernels import BlockKernel

        self.kernel_kind = BlockKernel
        super().__init__(circuit, seed, threads)

    def _new_run(self, plan: Plan) -> Run:
        from hipposim.engines.cuda.run import DeviceRun

        return DeviceRun(self, self._state, plan)


def require_gpu() -> None:
    if find_spec("numba_cuda") is None:
        raise HipposimError(
            "the engine 'cuda' needs an NVIDIA GPU and numba-cuda, which is not installed. "
            "Install hipposim[cuda], or use --engine compiled"
        )
    from numba import cuda

    if not cuda.is_available():
        raise HipposimError(
            "the engine 'cuda' needs an NVIDIA GPU, and none was found; use --engine compiled"
        )
