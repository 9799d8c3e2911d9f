"""cengpar.h: EnGPar's calls. Each takes first the address for its result; C aborts on a fault."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.parallel.arrays import Array, even_starts
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, InvalidGraphError
from engpar_mesh_adapters.files.support.source import BadFile, blame
from engpar_mesh_adapters.native.engpar_graph import EngparGraph
from engpar_mesh_adapters.native.graphs import edge_lists
from engpar_mesh_adapters.native.host import fortran_comm, host_mpi, say
from engpar_mesh_adapters.native.memory import Handles, optional, real, store, text, view


@dataclass
class _Balancing:
    owner: EngparGraph
    priorities: dict[int, float] = field(default_factory=dict)
    counts_ghosts: bool = False


@dataclass
class _Splitting:
    owner: EngparGraph
    large: int
    is_original: bool
    tolerance: float
    edge_type: int
    ranks: Array | None = None


_graphs = Handles[EngparGraph]("graph")
_balancings, _splittings = (
    Handles[_Balancing]("diffusive input"),
    Handles[_Splitting]("split input"),
)
#: EnGPar has one communicator for the whole process. Without one it is the world.
_chosen: list[int] = []


def _communicator() -> Any:
    return fortran_comm(_chosen[0]) if _chosen else host_mpi().COMM_WORLD


def _comm() -> Comm:
    """Collective on first use."""
    return Comm.of(_communicator())


def abort() -> None:
    host_mpi().COMM_WORLD.Abort(1)


def initialize(_: int) -> None:
    host_mpi()


def finalize(_: int) -> None:
    _chosen.clear()


def set_communicator(_: int, comm: int) -> None:
    _chosen[:] = [comm]


def rank(result: int) -> None:
    store(result, np.int64, _communicator().rank)


def size(result: int) -> None:
    store(result, np.int64, _communicator().size)


def create_empty_graph(result: int) -> None:
    store(result, np.int64, _graphs.add(EngparGraph()))


def _unfinished(graph: int, call: str) -> EngparGraph:
    if _graphs[graph].built or _graphs[graph].fault:
        raise InputError(f"{call} comes after the graph is finished; create another")
    return _graphs[graph]


def construct_verts(
    _: int, graph: int, is_hypergraph: int, verts: int, weights: int, n: int
) -> None:
    owner, given = _unfinished(graph, "constructVerts"), optional(weights, float, "weights", n)
    owner.is_hypergraph, owner.first_ids = (
        bool(is_hypergraph),
        view(verts, np.int64, "verts", n).copy(),
    )
    owner.weights = None if given is None else given.copy()


def construct_edges(
    result: int, graph: int, ids: int, degrees: int, weights: int, pins: int, n: int, n_pins: int
) -> None:
    owner = _unfinished(graph, "constructEdges")
    first, second, third, given = edge_lists(n, ids, degrees, pins, weights, n_pins)
    store(result, np.int64, len(owner.edges))
    owner.edges.append(
        (first.copy(), second.copy(), third.copy(), None if given is None else given.copy())
    )


def construct_ghosts(_: int, graph: int, verts: int, owners: int, n: int) -> None:
    lists = view(verts, np.int64, "verts", n), view(owners, np.int32, "owners", n)
    _unfinished(graph, "constructGhosts").finish(_comm(), *lists)


def create_bin_graph(result: int, name: int) -> None:
    comm, path, ends = _comm(), Path(text(name, "the file's name")), np.empty(0, np.int64)
    with comm.together(), blame(path):
        if comm.rank == 0:
            if path.stat().st_size % 8:
                raise BadFile("it does not hold whole pairs of 32-bit vertex numbers")
            ends = np.fromfile(path, "<u4").astype(np.int64)
    starts = even_starts(int(comm.allreduce(ends.max(initial=-1), "max")) + 1, comm.size)
    owner = EngparGraph(False, np.arange(*starts[comm.rank : comm.rank + 2]))
    owner.edges.append((np.arange(len(ends) // 2), np.full(len(ends) // 2, 2), ends, None))
    owner.finish(comm, ends[:0], ends[:0])
    store(result, np.int64, _graphs.add(owner))


def set_coords(_: int, graph: int, coords: int) -> None:
    owner = _graphs[graph]
    count = owner.built.n_owned if owner.built else len(owner.first_ids)
    owner.coords = view(coords, float, "coords", count, 3).copy()


def check_validity(_: int, graph: int) -> None:
    em.check_validity(_graphs[graph].graph)


def is_valid(result: int, graph: int) -> None:
    store(result, np.int64, 1)
    try:
        check_validity(result, graph)
    except InvalidGraphError as fault:
        _graphs[graph].is_fault_known = True
        store(result, np.int64, 0)
        if _comm().rank == 0:
            say(f"engpar-mesh: the graph is not valid: {fault}", is_error=True)


def destroy_graph(_: int, graph: int) -> None:
    owner = _graphs.pop(graph)
    if owner.fault and not owner.is_fault_known:
        raise owner.fault


def count(result: int, graph: int, what: int, edge_type: int) -> None:
    owner, name = _graphs[graph], text(what, "what")
    counts = {"first held": len(owner.first_ids), "hypergraph": owner.is_hypergraph}
    counts |= {"owned": len(owner.first_ids), "edge types": len(owner.edges)}
    counts |= {"coords": owner.coords is not None}
    if owner.built or name not in counts:
        g = owner.graph
        counts |= {"owned": g.n_owned, "ghosts": g.n_ghosts, "global vertices": g.n_global}
        counts |= {"edge types": len(g.edges), "coords": counts["coords"] or g.coords is not None}
    if name not in counts:
        # A plain graph's edge counts once for each direction, where its source is.
        edges, directions = g.edges[edge_type], 1 if g.is_hypergraph else 2
        held = len(edges) if g.is_hypergraph else np.count_nonzero(edges.pins < g.n_owned)
        counts = {"edges": int(held), "pins": len(edges.pins) if g.is_hypergraph else 2 * int(held)}
        counts["global edges"] = directions * edges.n_global
        counts["global pins"] = directions * owner.global_pins[edge_type]
    store(result, np.int64, counts[name])


def load_from_file(_: int, graph: int, name: int) -> None:
    g, parts = em.load_graph(text(name, "the prefix"), _comm().public)
    if not g._comm.any((parts >= g._comm.size).any()) and g._comm.any(
        (parts != g._comm.rank).any()
    ):
        g = em.migrate(g, parts).graph
    _unfinished(graph, "loadFromFile").start_from(g)


def save_to_file(_: int, graph: int, name: int) -> None:
    em.save_graph(_graphs[graph].current(), text(name, "the prefix"))


def evaluate_partition(_: int, graph: int) -> None:
    report = em.evaluate(g := _graphs[graph].graph)
    if g._comm.rank == 0:
        say(str(report))


def create_diffusive_input(result: int, graph: int, _step: int) -> None:
    store(result, np.int64, _balancings.add(_Balancing(_graphs[graph])))


def add_priority(_: int, given: int, edge_type: int, tolerance: int) -> None:
    _balancings[given].priorities[edge_type] = real(tolerance)


def set_cut_growth_factor(_: int, given: int, _factor: int) -> None:
    """The volume is always kept low, so this only checks its input."""
    _balancings[given]


def balance_ghosts(_: int, given: int, enable: int) -> None:
    _balancings[given].counts_ghosts = bool(enable)


def balance(_: int, given: int, verbosity: int) -> None:
    request = _balancings.pop(given)
    g, vertices = (
        request.owner.current(),
        "vertices+ghosts" if request.counts_ghosts else "vertices",
    )
    priorities: dict[EdgeKey, float] = {
        vertices if kind == -1 else kind: tolerance
        for kind, tolerance in request.priorities.items()
    }
    result = em.balance(g, priorities=priorities or None)
    request.owner.move(result.parts)
    if verbosity > 0 and g._comm.rank == 0:
        say(f"{result.report}" + (f"\nnot met: {result.reason}" if result.reason else ""))


def create_global_split_input(
    result: int,
    graph: int,
    _small: int,
    large: int,
    is_original: int,
    tolerance: int,
    edge_type: int,
) -> None:
    request = _Splitting(_graphs[graph], large, bool(is_original), real(tolerance), edge_type)
    store(result, np.int64, _splittings.add(request))


def create_local_split_input(
    result: int,
    graph: int,
    _small: int,
    large: int,
    is_original: int,
    factor: int,
    tolerance: int,
    ranks: int,
    edge_type: int,
) -> None:
    request = _Splitting(_graphs[graph], large, bool(is_original), real(tolerance), edge_type)
    request.ranks = view(ranks, np.int32, "ranks", factor * is_original).copy()
    store(result, np.int64, _splittings.add(request))


def split(_: int, given: int, method: int) -> None:
    request, name = _splittings.pop(given), text(method, "the method").strip()
    owner, priorities = request.owner, {"vertices": request.tolerance}
    if name not in ("GLOBAL_PARMETIS", "LOCAL_PARMETIS"):
        raise InputError(f'the method must be "GLOBAL_PARMETIS" or "LOCAL_PARMETIS", not {name!r}')
    if name == "LOCAL_PARMETIS" and request.ranks is None:
        raise InputError("LOCAL_PARMETIS needs the input from createLocalSplitInput")
    _chosen[:] = [request.large]
    owner.widen(_comm(), request.is_original)
    if name == "GLOBAL_PARMETIS" or request.ranks is None:
        owner.move(em.partition(owner.by_one_type(request.edge_type), priorities=priorities).parts)
    elif request.is_original:
        own = em.partition(
            owner.own_part(request.edge_type), len(request.ranks), priorities=priorities
        )
        owner.move(request.ranks[own.parts])
    else:
        owner.move(request.ranks)


def get_partition(_: int, graph: int, verts: int, parts: int, n: int) -> None:
    owner = _graphs[graph]
    if owner.fault or n != len(owner.homes):
        raise owner.fault or InputError(
            f"getPartition has room for {n} vertices, but this rank first held {len(owner.homes)}"
        )
    view(parts, np.int32, "parts", n)[...] = owner.homes
    ids = view(verts, np.int64, "verts", n)
    if (ids != owner.first_ids).any():  # Fortran callers may pass a constant
        ids[...] = owner.first_ids
