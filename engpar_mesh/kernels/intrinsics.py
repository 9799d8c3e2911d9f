"""Processor instructions that kernels may call. `jit.py` has the code of each."""

from engpar_mesh.parallel.arrays import Array


def prefetch(array: Array, index: int) -> None:
    """Within a kernel, start loading `array[index]` of a flat array. Any index is safe."""
