"""Scotch's graphs, architectures and strategies, read through its own public calls."""

import ctypes
import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np

from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.parallel.arrays import Array, offsets_of
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.native.host import comm_at
from engpar_mesh_adapters.native.memory import optional, view
from engpar_mesh_adapters.parmetis import graph_of_lists

#: What `SCOTCH_graphData` and `SCOTCH_dgraphData` give, in order. Capitals are pointers.
_FIELDS = {
    False: "base count VERT VEND VELO VLBL arcs EDGE EDLO",
    True: "base all count room held VERT VEND VELO VLBL all_arcs arcs size EDGE GHOST EDLO COMM",
}
#: Scotch's imbalance ratio for an empty strategy, by whether the graph is distributed.
_DEFAULT_RATIOS = {False: 0.01, True: 0.05}
#: The flags that a mapping strategy can be built with: QUALITY, SPEED, and so on.
_FLAGS = (0x1, 0x2, 0x4, 0x8, 0x10, 0x100, 0x200)


class UnsupportedError(Exception):
    """Why a call is left to Scotch. Every rank finds the same, with no communication."""


@dataclass(frozen=True)
class Architecture:
    """A tree of parts, from the root down; a complete graph has one level."""

    sizes: tuple[int, ...]
    link_costs: tuple[int, ...] = (1,)
    weights: Array | None = None

    @property
    def nparts(self) -> int:
        return math.prod(self.sizes)

    def shape(self) -> int | tuple[int, int]:
        """The `nparts` of `partition`."""
        levels = [size for size in self.sizes if size != 1]
        if not levels:
            raise UnsupportedError("there is 1 part")
        if len(levels) > 2:
            raise UnsupportedError(f"the tleaf has {len(levels)} levels")
        return levels[0] if len(levels) == 1 else (levels[0], levels[1])

    def distances(self, first: Array, second: Array) -> Array:
        """Between pairs of parts: the costs of the levels at which they differ."""
        total, leaves = np.zeros(len(first), np.int64), self.nparts
        for size, cost in zip(self.sizes, self.link_costs, strict=True):
            leaves //= size
            total += cost * (first // leaves != second // leaves)
        return total


class Scotch:
    """The library that the program loaded."""

    def __init__(self, handle: int) -> None:
        self._library = ctypes.CDLL(None, handle=handle)
        self.num = np.dtype(f"i{self._library.SCOTCH_numSizeof()}")

    def number(self, word: int) -> int:
        """A `SCOTCH_Num` that was passed by value."""
        return int(np.int64(word).astype(self.num))

    def architecture(self, address: int) -> Architecture:
        name = (self._call("archName", address, result=ctypes.c_char_p) or b"").decode()
        if name not in ("cmplt", "cmpltw", "tleaf"):
            raise UnsupportedError(f"the architecture is {name!r}")
        count, *numbers = map(int, self._saved("archSave", address).split()[1:])
        if name == "tleaf":
            return Architecture(tuple(numbers[::2]), tuple(numbers[1::2]))
        return Architecture((count,), weights=np.array(numbers) if numbers else None)

    def tolerance(self, strategy: int, is_parallel: bool) -> float:
        """That of a strategy which is empty, or which Scotch built from flags and a ratio."""
        if not view(strategy, np.uintp, "the strategy"):
            return 1 + _DEFAULT_RATIOS[is_parallel]
        ratio = _built_ratio(self, self.strategy_text(strategy), is_parallel)
        if ratio is None:
            raise UnsupportedError("the strategy is the program's own")
        return 1 + ratio

    def strategy_text(self, strategy: int) -> str:
        """Without the sizes of the coarsest graphs, which follow from the parts and ranks."""
        return re.sub(r"vert=\d+", "", self._saved("stratSave", strategy))

    def built_text(self, flags: int, ratio: float, is_parallel: bool) -> str:
        holder = np.zeros(4)
        strategy, counts = holder.ctypes.data, [2] * (1 + is_parallel)
        self._call("stratInit", strategy)
        self._call(
            f"strat{'Dg' if is_parallel else 'G'}raphMapBuild", strategy, flags, *counts, ratio
        )
        text = self.strategy_text(strategy)
        self._call("stratExit", strategy)
        return text

    def fields(self, graph: int, is_parallel: bool) -> dict[str, Any]:
        """The graph's numbers and addresses, and a distributed one's communicator. Local."""
        names = _FIELDS[is_parallel].split()
        slots = np.zeros(len(names), np.int64)
        places = [slots[at:].ctypes.data for at in range(len(names))]
        self._call("dgraphData" if is_parallel else "graphData", graph, *places)
        found: dict[str, Any] = {
            name: int(view(place, np.uintp if name.isupper() else self.num, name))
            for name, place in zip(names, places, strict=True)
        }
        return found | {"COMM": comm_at(places[-1], False) if is_parallel else None}

    def graph(self, fields: dict[str, Any]) -> Graph:
        """The graph of these fields, with ids from 0. Collective."""
        comm, base, count = Comm.of(fields["COMM"]), fields["base"], fields["count"]
        with comm.together():
            begins, ends = (view(fields[name], self.num, name, count) for name in ("VERT", "VEND"))
            if (ends < begins).any() or begins.min(initial=base) < base:
                raise InputError("verttab and vendtab must bound each vertex's arcs")
            offsets, size = offsets_of(ends - begins), int(ends.max(initial=base)) - base
            arcs: slice | Array = slice(None)
            if not np.array_equal(begins - base, offsets[:-1]):
                arcs = np.repeat(begins - base - offsets[:-1], ends - begins) + np.arange(
                    offsets[-1]
                )
            targets = view(fields["EDGE"], self.num, "edgetab", size)[arcs]
            loads = optional(fields["EDLO"], self.num, "edlotab", size)
            weights = optional(fields["VELO"], self.num, "velotab", count)
        bounds, spaced = comm.starts(count), comm.starts(fields.get("room", count)) + base
        if not np.array_equal(bounds, spaced):  # a rank may leave room for more vertices
            targets = targets - (spaced - bounds)[spaced[1:].searchsorted(targets, "right")]
        loads = None if loads is None else loads[arcs]
        return graph_of_lists(comm, bounds, offsets, targets, weights, loads, 0)

    def _call(self, name: str, *arguments: float, result: Any = ctypes.c_int) -> Any:
        function = self._library[f"SCOTCH_{name}"]
        function.restype = result
        kinds: dict[type, Any] = {int: ctypes.c_ssize_t, float: ctypes.c_double}
        return function(*(kinds[type(value)](value) for value in arguments))

    def _saved(self, name: str, address: int) -> str:
        """What one of Scotch's calls writes to a stream."""
        libc, text, size = ctypes.CDLL(None), ctypes.c_void_p(), ctypes.c_size_t()
        libc.open_memstream.restype = ctypes.c_void_p
        stream = libc.open_memstream(ctypes.byref(text), ctypes.byref(size))
        self._call(name, address, stream)
        libc.fclose(ctypes.c_void_p(stream))
        saved = ctypes.string_at(text, size.value).decode()
        libc.free(text)
        return saved


@lru_cache
def _built_ratio(scotch: Scotch, text: str, is_parallel: bool) -> float | None:
    """A strategy does not say how it was made, so build each that it could be, and compare."""
    ratios = sorted(set(map(float, re.findall(r"bal=([\d.]+(?:e-\d+)?)", text))))
    for *flags, ratio in product(*((0, flag) for flag in reversed(_FLAGS)), ratios):
        if scotch.built_text(int(sum(flags)), ratio, is_parallel) == text:
            return ratio
    return None


scotch_at = cache(Scotch)
