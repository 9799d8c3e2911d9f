"""A binary max-heap of vertices for the kernels. A vertex is queued again when its key changes."""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined
from engpar_mesh.kernels.types import F64, U32


class Heap(NamedTuple):
    """The storage. Callers keep the size, which `push` and `pop` return."""

    keys: F64
    vertices: U32


def new_heap(capacity: int) -> Heap:
    """Storage for that many entries; any more are dropped."""
    return Heap(np.empty(capacity), np.empty(capacity, np.uint32))


@inlined
def push(heap: Heap, size: int, key: float, vertex: int) -> int:
    """Add an entry."""
    keys, vertices = heap
    if size == len(keys):
        return size
    place = size
    while place > 0 and keys[(place - 1) >> 1] <= key:
        parent = (place - 1) >> 1
        keys[place], vertices[place] = keys[parent], vertices[parent]
        place = parent
    keys[place], vertices[place] = key, vertex
    return size + 1


@inlined
def pop(heap: Heap, size: int) -> int:
    """Remove the entry at place 0."""
    keys, vertices = heap
    size -= 1
    place, child = 0, 1
    while child < size:
        child += child + 1 < size and keys[child + 1] > keys[child]
        if keys[child] <= keys[size]:
            break
        keys[place], vertices[place] = keys[child], vertices[child]
        place, child = child, 2 * child + 1
    keys[place], vertices[place] = keys[size], vertices[size]
    return size
