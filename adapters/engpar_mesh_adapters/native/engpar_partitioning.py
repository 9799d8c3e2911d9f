"""cengpar.h: balancing, splitting and migrating. The calls are as in engpar.py."""

from dataclasses import dataclass, field

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.native.engpar_arcs import name_of_loads
from engpar_mesh_adapters.native.engpar_state import (
    VTX_TYPE,
    changing,
    chosen,
    current_comm,
    graphs,
)
from engpar_mesh_adapters.native.host import say
from engpar_mesh_adapters.native.memory import Handles, real, store, text, view

_METHODS = ("GLOBAL_PARMETIS", "LOCAL_PARMETIS", "ZOLTAN_PHG")


@dataclass
class _Balancing:
    graph: int
    priorities: dict[int, float] = field(default_factory=dict)
    counts_ghosts: bool = False


@dataclass
class _Splitting:
    graph: int
    large: int
    is_original: bool
    tolerance: float
    edge_type: int
    ranks: Array | None = None


_balancings = Handles[_Balancing]("diffusive input")
_splittings = Handles[_Splitting]("split input")


def evaluate_partition(_: int, handle: int) -> None:
    report = em.evaluate(graphs[handle].graph())
    if graphs[handle].comm.rank == 0:
        say(str(report))


def create_diffusive_input(result: int, handle: int, _step: int) -> None:
    store(result, np.int64, _balancings.add(_Balancing(handle)))


def add_priority(_: int, given: int, edge_type: int, tolerance: int) -> None:
    _balancings[given].priorities[edge_type] = real(tolerance)


def set_cut_growth_factor(_: int, given: int, _factor: int) -> None:
    """The volume is always kept low, so this only checks its input."""
    _balancings[given]


def balance_ghosts(_: int, given: int, enable: int) -> None:
    _balancings[given].counts_ghosts = bool(enable)


def balance(_: int, given: int, verbosity: int) -> None:
    request = _balancings.pop(given)
    with changing(request.graph) as graph:
        keys: dict[int, EdgeKey] = {}
        if not graph.part.is_hypergraph:  # an arc is a load on its source's part alone
            keys = {kind: name_of_loads(kind) for kind in request.priorities if kind != VTX_TYPE}
        g = graph.graph(arc_loads=list(keys))
        keys[VTX_TYPE] = "vertices+ghosts" if request.counts_ghosts else "vertices"
        priorities = {keys.get(kind, kind): most for kind, most in request.priorities.items()}
        result = em.balance(g, priorities=priorities or None)
        del g
        graph.move(result.parts)
    if verbosity > 0 and graph.comm.rank == 0:
        say(str(result.report))
    if verbosity >= 0 and graph.comm.rank == 0 and not result.met:
        say(f"not met: {result.reason}")


def create_global_split_input(
    result: int,
    handle: int,
    _small: int,
    large: int,
    is_original: int,
    tolerance: int,
    edge_type: int,
) -> None:
    request = _Splitting(handle, large, bool(is_original), real(tolerance), edge_type)
    store(result, np.int64, _splittings.add(request))


def create_local_split_input(
    result: int,
    handle: int,
    _small: int,
    large: int,
    is_original: int,
    factor: int,
    tolerance: int,
    ranks: int,
    edge_type: int,
) -> None:
    request = _Splitting(handle, large, bool(is_original), real(tolerance), edge_type)
    request.ranks = view(ranks, np.int32, "ranks", factor * is_original).copy()
    store(result, np.int64, _splittings.add(request))


def split(_: int, given: int, method: int) -> None:
    request, name = _splittings.pop(given), text(method, "the method").strip()
    ranks, priorities = request.ranks, {"vertices": request.tolerance}
    if name not in _METHODS:
        raise InputError(f"the method must be one of {', '.join(_METHODS)}, not {name!r}")
    if name == "LOCAL_PARMETIS" and ranks is None:
        raise InputError("LOCAL_PARMETIS needs the input from createLocalSplitInput")
    chosen.value = request.large
    with changing(request.graph) as graph:
        graph.widen(current_comm(), request.is_original)
        if name != "LOCAL_PARMETIS" or ranks is None:
            edge_types = [request.edge_type] if graph.part.edges else []
            ranks = em.partition(graph.graph(edge_types), priorities=priorities).parts
        elif request.is_original:
            alone = graph.part.alone(request.edge_type)
            ranks = ranks[em.partition(alone, len(ranks), priorities=priorities).parts]
        graph.move(ranks)


def repartition(_: int, handle: int, ranks: int) -> None:
    with changing(handle) as graph:
        graph.move(view(ranks, np.int32, "partition", graph.part.n_owned))


def reset_ownership(_: int, handle: int, forgets_transfers: int) -> None:
    with changing(handle) as graph:
        graph.reset_ownership()
        if forgets_transfers:
            graph.transfers = graph.transfers[:0]


def get_partition(_: int, handle: int, verts: int, parts: int, n: int) -> None:
    graph = graphs[handle]
    if graph.fault or n != len(graph.homes):
        raise graph.fault or InputError(
            f"getPartition has room for {n} vertices, but this rank first held {len(graph.homes)}"
        )
    view(parts, np.int32, "parts", n)[...] = graph.homes
    ids = view(verts, np.int64, "verts", n)
    if (ids != graph.first_ids).any():  # Fortran callers may pass a constant
        ids[...] = graph.first_ids
