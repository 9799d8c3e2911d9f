"""The N-graph as users see it. The work is done in the modules beside this one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph import construction, fields, matrices, overlap
from engpar_mesh.graph.edges import EdgeKey, EdgeTypes
from engpar_mesh.graph.halo import PendingExchange
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel import arguments
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm, Reduction
from engpar_mesh.parallel.errors import InputError

if TYPE_CHECKING:
    from mpi4py import MPI
    from scipy.sparse import csr_array


class Graph:
    """Weighted vertices and typed edges, spread over ranks; immutable once finished.

    Get one from an adapter or from `create_empty_graph`. Properties are local, and methods are
    collective unless they say otherwise.
    """

    def __init__(self, comm: Comm, state: construction.Draft | Share | None = None) -> None:
        self._comm, self._state, self._destroyed = comm, state, False

    def construct_verts(
        self,
        is_hypergraph: bool,
        verts: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        coords: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Give the global ids of the owned vertices, and weights of shape (n,) or (n, columns)."""
        with self._comm.together("construct_verts") as agreed:
            if self._destroyed or self._state is not None:
                raise self._out_of_order("construct_verts")
            if not isinstance(is_hypergraph, int | np.integer | np.bool_):
                raise InputError(f"is_hypergraph must be True or False, not {is_hypergraph!r}")
            agreed["is_hypergraph (plain graph or hypergraph)"] = bool(is_hypergraph)
            ids, columns = construction.read_vertices(verts, weights, coords, groups)
        self._state = construction.start_draft(self._comm, bool(is_hypergraph), ids, columns)

    def construct_edges(
        self,
        edge_ids: ArrayLike,
        degs: ArrayLike,
        pins: ArrayLike,
        weights: ArrayLike | None = None,
        name: str | None = None,
    ) -> int:
        """Add an edge type: every edge that touches an owned vertex. Returns the type's number."""
        with self._comm.together("construct_edges, for another edge type") as agreed:
            draft = self._draft("construct_edges")
            edges = draft.read_edges(edge_ids, degs, pins, weights, name)
            agreed[f"the name of edge type {len(draft.edges)}"] = edges.table.name
        draft.edges.append(edges)
        return len(draft.edges) - 1

    def construct_ghosts(
        self,
        ghost_verts: Mapping[int, int] | ArrayLike | None = None,
        ghost_owners: ArrayLike | None = None,
    ) -> None:
        """Finish the graph, given a map from ghost to rank, two lists, or nothing."""
        with self._comm.together("construct_ghosts"):
            draft = self._draft("construct_ghosts")
            declared = draft.read_ghosts(ghost_verts, ghost_owners)
        self._state = draft.finish(declared)

    @property
    def comm(self) -> MPI.Comm | None:
        """The communicator that the graph was built on, or None."""
        return self._comm.public

    @property
    def is_hypergraph(self) -> bool:
        """False for a plain graph, whose edges have two pins each."""
        return self._require_finished().is_hypergraph

    @property
    def n_owned(self) -> int:
        """The number of vertices that this rank owns."""
        return self._require_finished().layout.n_owned

    @property
    def n_ghosts(self) -> int:
        """The number of other ranks' vertices that this rank's edges touch."""
        return len(self.ghost_ids)

    @property
    def n_global(self) -> int:
        """The number of vertices on all ranks."""
        return self._require_finished().layout.n_global

    @property
    def vertex_ids(self) -> Array:
        """The owned vertices in the order given, then the ghosts by (owner, id)."""
        return self._require_finished().layout.ids

    @property
    def owned_ids(self) -> Array:
        """The first `n_owned` of `vertex_ids`."""
        return self._require_finished().layout.owned_ids

    @property
    def ghost_ids(self) -> Array:
        """The rest of `vertex_ids`."""
        return self._require_finished().layout.ghost_ids

    @property
    def ghost_owners(self) -> Array:
        """The rank that owns each ghost."""
        return self._require_finished().layout.ghost_owners

    @property
    def owned_range(self) -> range:
        """This rank's numbers among the vertices' `contiguous_ids()`."""
        layout = self._require_finished().layout
        return range(layout.first, layout.first + layout.n_owned)

    @property
    def vertex_weights(self) -> Array:
        """The owned vertices' weights, in the shape given."""
        return self._require_finished().weights

    @property
    def coords(self) -> Array | None:
        """Coordinates of the owned vertices, then of the ghosts."""
        return self._require_finished().coords

    @property
    def groups(self) -> Array | None:
        """A label per owned vertex; equal non-negative labels always share a part."""
        return self._require_finished().groups

    @property
    def layers(self) -> int:
        """The depth of the ghosts."""
        return self._require_finished().layers

    @property
    def edges(self) -> EdgeTypes:
        """The edge types, by name or number."""
        return self._require_finished().edges

    def local_index(self, ids: ArrayLike) -> Array:
        """The positions of global ids in `vertex_ids`, or -1 where absent. Local."""
        return fields.local_index(self._require_finished().layout.registry.index, ids)

    def incidence(self, edge_type: EdgeKey = 0) -> csr_array[Any]:
        """Edges by local vertices, with a 1 for each distinct pin. Local."""
        return matrices.incidence(self.edges[edge_type]._table, len(self.vertex_ids))

    def adjacency(self, edge_type: EdgeKey = 0) -> csr_array[Any]:
        """Local vertices by local vertices, with a 1 where two share a held edge. Local."""
        return matrices.adjacency(self.edges[edge_type]._table, len(self.vertex_ids))

    def with_weights(self, weights: Mapping[EdgeKey, ArrayLike]) -> Graph:
        """A graph of the same structure, with new weights for "vertices" or for edge types."""
        share = share_of(self, "with_weights")
        return Graph(self._comm, share.with_weights(weights))

    def with_overlap(self, layers: int) -> Graph:
        """A graph whose ghosts reach this many edges from the owned vertices."""
        share = share_of(self, "with_overlap")
        with self._comm.together() as agreed:
            agreed["layers"] = layers = arguments.as_integer(layers, "layers", 1)
        return Graph(self._comm, overlap.with_layers(share, layers))

    def update_ghosts(self, values: Array, *, edge_type: EdgeKey | None = None) -> None:
        """Copy the owners' rows to the ghosts, in place. Talks to neighbours only.

        With `edge_type` there is a row per held edge, and that type's first exchange is collective.
        """
        self._layout(edge_type).halo.start(values, None).finish(values)

    def accumulate(
        self, values: Array, op: Reduction = "sum", *, edge_type: EdgeKey | None = None
    ) -> None:
        """Combine the ghosts' rows into their owners', in place. Talks to neighbours only."""
        self._layout(edge_type).halo.accumulate(values, op)

    def begin_update_ghosts(
        self, values: Array, *, edge_type: EdgeKey | None = None
    ) -> PendingExchange:
        """Send the owned rows as they are now; `finish()` writes the ghost rows."""
        return PendingExchange(self._layout(edge_type).halo, values, None)

    def begin_accumulate(
        self, values: Array, op: Reduction = "sum", *, edge_type: EdgeKey | None = None
    ) -> PendingExchange:
        """Send the ghost rows as they are now; `finish()` combines them into the owned rows."""
        return PendingExchange(self._layout(edge_type).halo, values, str(op))

    def with_ghosts(self, values: ArrayLike) -> Array:
        """A new array: the owned vertices' rows, then the ghosts'."""
        return fields.with_ghosts(share_of(self, "with_ghosts").layout, values)

    def gather(
        self, values: ArrayLike, root: int = 0, *, edge_type: EdgeKey | None = None
    ) -> Array | None:
        """The owners' rows in ascending id order on the root, and None elsewhere."""
        return fields.gather(self._agreed_layout("gather", edge_type), values, root)

    def scatter(
        self, values: ArrayLike | None, root: int = 0, *, edge_type: EdgeKey | None = None
    ) -> Array:
        """A row per owned vertex or held edge, from the root's rows in ascending id order."""
        return fields.scatter(self._agreed_layout("scatter", edge_type), values, root)

    def lookup(
        self, ids: ArrayLike, values: ArrayLike, *, edge_type: EdgeKey | None = None
    ) -> Array:
        """The owners' rows of `values` for any global ids."""
        return fields.lookup(self._agreed_layout("lookup", edge_type), ids, values)

    def contiguous_ids(self, edge_type: EdgeKey | None = None) -> Array:
        """A number from 0 for each local vertex or held edge, counting rank by rank."""
        return self._agreed_layout("contiguous_ids", edge_type).contiguous_ids()

    def __enter__(self) -> Graph:
        return self

    def __exit__(self, *exception: object) -> None:
        destroy_graph(self)

    def __repr__(self) -> str:
        if not isinstance(self._state, Share):
            return f"<Graph: {'destroyed' if self._destroyed else 'unfinished'}>"
        return (
            f"<Graph: {self.n_owned} of {self.n_global} vertices, {self.n_ghosts} ghosts, "
            f"edge types {list(self.edges)}>"
        )

    def _layout(self, edge_type: EdgeKey | None) -> Layout:
        share = self._require_finished()
        return share.layout if edge_type is None else share.edges[edge_type]._edge_layout

    def _agreed_layout(self, call: str, edge_type: EdgeKey | None) -> Layout:
        with self._comm.together(call) as agreed:
            edges = self._require_finished().edges
            agreed["edge_type"] = None if edge_type is None else edges.key(edge_type)
        return self._layout(edge_type)

    def _require_finished(self) -> Share:
        if not isinstance(self._state, Share):
            raise self._out_of_order("using the graph")
        return self._state

    def _draft(self, call: str) -> construction.Draft:
        if not isinstance(self._state, construction.Draft):
            raise self._out_of_order(call)
        return self._state

    def _out_of_order(self, call: str) -> InputError:
        if self._destroyed:
            return InputError(f"{call} comes after destroy_graph; build a new graph")
        last = {type(None): "create_empty_graph", Share: "construct_ghosts"}
        return InputError(
            f"{call} is out of order after {last.get(type(self._state), 'construct_verts')}; call "
            "construct_verts, construct_edges for each edge type, then construct_ghosts"
        )


def create_empty_graph(comm: MPI.Comm | None = None) -> Graph:
    """Start a graph on a communicator, or on this process alone. Collective."""
    return Graph(Comm.of(comm))


def destroy_graph(g: Graph) -> None:
    """Release the graph's arrays now, rather than when it is collected. Local."""
    _check_is_graph(g)
    g._state, g._destroyed = None, True


def share_of(g: Graph, call: str) -> Share:
    """Open a collective call: all ranks must be making it, on a finished graph."""
    _check_is_graph(g)
    with g._comm.together(call):
        return g._require_finished()


def _check_is_graph(g: object) -> None:
    if not isinstance(g, Graph):
        raise InputError(f"expected an engpar_mesh Graph, not a {type(g).__name__}")
