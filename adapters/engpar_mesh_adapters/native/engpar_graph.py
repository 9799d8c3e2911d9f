"""A graph as EnGPar has it: built in any order of local calls, and moved in place."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.assembly import assemble_graph
from engpar_mesh.graph.construction import read_table, read_vertices
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.rearranging import rearranged, with_coords
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import Array, dense_ranks, offsets_of, ranks_from, row_of_entries
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, InvalidGraphError, listing
from engpar_mesh_adapters.mesh.matching import Points, match_rows, sort_across

EdgeLists = tuple[Array, Array, Array, Array | None]


@dataclass
class EngparGraph:
    is_hypergraph: bool = True
    #: The vertices that this rank first held, their weights, and the rank that has each now.
    first_ids: Array = field(default_factory=lambda: np.empty(0, np.int64))
    weights: Array | None = None
    homes: Array = field(default_factory=lambda: np.empty(0, np.int32))
    edges: list[EdgeLists] = field(default_factory=list)
    #: Those that have been set since the last collective call.
    coords: Array | None = None
    built: Graph | None = None
    #: What is wrong with the lists. It waits for the first use, which may be a check of validity.
    fault: InvalidGraphError | None = None
    is_fault_known: bool = False
    global_pins: list[int] = field(default_factory=list)

    @property
    def graph(self) -> Graph:
        if self.built is None:
            raise self.fault or InputError("the graph is unfinished; call constructGhosts first")
        return self.built

    def finish(self, comm: Comm, ghosts: Array, owners: Array) -> None:
        """Collective."""
        try:
            if comm.any(not self.is_hypergraph):
                g = self._undirected(comm, ghosts, owners)
            else:
                g = Graph(comm)
                g.construct_verts(True, self.first_ids, self.weights)
                for lists in self.edges:
                    g.construct_edges(*lists)
                g.construct_ghosts(ghosts, owners)
            self.start_from(g)
        except InvalidGraphError as fault:
            self.fault = fault
        self.edges, self.weights = [], None

    def start_from(self, g: Graph) -> None:
        """Collective."""
        self.built, self.first_ids, self.is_hypergraph = g, g.owned_ids, g.is_hypergraph
        self.homes = np.full(g.n_owned, g._comm.rank, np.int32)
        self._count_pins()

    def current(self) -> Graph:
        """The graph with its latest coordinates. Collective."""
        g = self.graph
        if g._comm.any(self.coords is not None):
            self.built, self.coords = with_coords(g, self.coords), None
        return self.graph

    def move(self, ranks: Array) -> None:
        """Collective."""
        self.homes = self.graph.lookup(self.first_ids, ranks).astype(np.int32)
        self.built = em.migrate(self.graph, ranks).graph

    def widen(self, large: Comm, is_original: bool) -> None:
        """The same vertices on the same processes, in a communicator that has more. Collective."""
        with large.together():
            if is_original:
                _ = self.graph
        first = large.lowest_rank(is_original)
        if first is None:
            raise InputError("no rank is an original one, so there is no graph to split")
        ids, columns, tables = np.empty(0, np.int64), {"weights": np.empty(0)}, []
        if is_original:
            share = share_of(self.current(), "split")
            ids, columns = share.layout.owned_ids, share.columns
            tables = [table.renumbered(share.layout.ids) for table in share.tables]
        nothing = [table.select(np.empty(0, np.int32)) for table in tables]
        self.is_hypergraph, nothing = large.bcast((self.is_hypergraph, nothing), first)
        self.first_ids = self.first_ids if is_original else ids
        self.built = assemble_graph(large, self.is_hypergraph, ids, columns, tables or nothing)
        self._count_pins()

    def by_one_type(self, edge_type: int) -> Graph:
        """The graph with only these edges. Collective."""
        share = share_of(self.graph, "split")
        keys = [share.edges.key(edge_type)] if len(share.edges) else []
        return Graph(share.layout.comm, rearranged(share, share.layout.owned_ids, keys))

    def own_part(self, edge_type: int) -> Graph:
        """What this rank owns, as a graph on this process alone. Local."""
        g, alone = self.graph, em.create_empty_graph()
        alone.construct_verts(True, g.owned_ids, g.vertex_weights)
        edges = g.edges[edge_type]
        is_owned = edges.pins < g.n_owned
        degrees = np.bincount(row_of_entries(edges.offsets)[is_owned], minlength=len(edges))
        alone.construct_edges(edges.ids, degrees, edges.pin_ids[is_owned], edges.weights)
        alone.construct_ghosts()
        return alone

    def _count_pins(self) -> None:
        comm, held = self.graph._comm, self.graph.edges.values()
        self.global_pins = [comm.total(e.degrees[e.owners == comm.rank].sum()) for e in held]

    def _undirected(self, comm: Comm, ghosts: Array, owners: Array) -> Graph:
        with comm.together() as agreed:
            agreed.update(is_hypergraph=self.is_hypergraph, edge_types=len(self.edges))
            ids, columns = read_vertices(self.first_ids, self.weights, None, None)
            arcs = [read_table(None, *e) for e in self.edges]
            for table in arcs:
                if (wrong := np.diff(table.offsets) != 2).any():
                    raise InvalidGraphError(
                        f"edge {listing(table.ids[wrong])} of a plain graph needs 2 pins"
                    )
        g = assemble_graph(comm, False, ids, columns, [_merged(comm, table) for table in arcs])
        with comm.together():
            rows = g.local_index(ghosts)
            actual = np.r_[np.full(g.n_owned, comm.rank), g.ghost_owners, -1][rows]
            if (wrong := (rows >= 0) & (actual != owners)).any():
                raise InvalidGraphError(
                    f"ghost {listing(ghosts[wrong])} is owned by rank {listing(actual[wrong])}, "
                    f"not by {listing(owners[wrong])}"
                )
        return g


def _merged(comm: Comm, arcs: EdgeTable) -> EdgeTable:
    """One edge for each pair of vertices, however the ranks list and number its directions.

    It weighs the most that one rank lists in one direction. Loops are dropped, as none is ever cut.
    """
    ids, ends = dense_ranks(arcs.pins.astype(np.int64))
    sources, targets = ends[::2], ends[1::2]
    kept = sources != targets
    order, starts, keys = match_rows(sort_across([sources[kept], targets[kept]]))
    edge_ids, count = Points(comm, ids).number(keys)[0], len(keys[0])
    slots = 2 * ranks_from(order, starts).astype(np.int64) + (sources < targets)[kept]
    sums = np.bincount(slots, arcs.columns["weights"][kept], 2 * count).reshape(count, 2)
    weights = Directory(comm, edge_ids).combine(sums.max(axis=1).astype(np.float64), "max")
    pins, offsets = ids[np.column_stack(keys)].ravel(), offsets_of(np.full(count, 2))
    return replace(arcs, ids=edge_ids, offsets=offsets, pins=pins, columns={"weights": weights})
