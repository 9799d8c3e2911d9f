"""Reading a graph file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from engpar_mesh.graph.edges import ranks_of_edges
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.table import EdgeTable, forward_edges
from engpar_mesh.parallel.arguments import common_rows
from engpar_mesh.parallel.arrays import offsets_of
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.files.graphs.bgd import load_graph
from engpar_mesh_adapters.files.graphs.bgd.layout import files_named
from engpar_mesh_adapters.files.graphs.metis import GraphLists, read_hmetis, read_metis_graph
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, as_path, blame, blame_graph
from engpar_mesh_adapters.model.blocks import joined

if TYPE_CHECKING:
    from mpi4py import MPI

_BY_SUFFIX = {".graph": "metis", ".mgraph": "metis", ".metis": "metis", ".hgr": "hmetis"}
_BY_SUFFIX |= {".hmetis": "hmetis", ".bgd": "bgd"}
_NOTHING = GraphLists(False, joined([]), joined([]), joined([]), joined([]))


def graph_format(path: PathLike) -> str | None:
    """The graph format that the name shows, if any. A `.bgd` set may go by its bare prefix."""
    path = as_path(path)
    with blame(path):
        if not path.is_file() and files_named(path):
            return "bgd"
    return _BY_SUFFIX.get(path.suffix.lower())


def read_graph(
    path: PathLike, *, comm: MPI.Comm | None = None, file_format: str | None = None
) -> Graph:
    """Read a graph in "metis", "hmetis" or "bgd" format; by default the extension decides.

    One rank reads a text file, and the ranks get even blocks of its vertices. Ids count from 0.
    Collective.
    """
    ranks, lists = Comm.of(comm), _NOTHING
    with ranks.together("read_graph") as agreed:
        path = as_path(path)
        if file_format not in (None, "metis", "hmetis", "bgd"):
            raise InputError(f"file_format must be metis, hmetis or bgd, not {file_format!r}")
        with blame(path):
            agreed["the format"] = file_format = file_format or graph_format(path)
            if file_format is None:
                raise BadFile("a graph's name ends in .graph, .hgr or .bgd; or give its format")
            if file_format != "bgd" and ranks.rank == 0:
                lists = read_metis_graph(path) if file_format == "metis" else read_hmetis(path)
    if file_format == "bgd":
        return load_graph(path, comm)[0]
    with blame_graph(path):
        return _dealt_out(ranks, lists)


def _dealt_out(comm: Comm, lists: GraphLists) -> Graph:
    """Rank 0 has the lists."""
    is_hypergraph, count = comm.bcast((lists.is_hypergraph, len(lists.vertex_weights)))
    starts = count * np.arange(comm.size + 1) // comm.size
    owners = np.repeat(np.arange(comm.size, dtype=np.int32), np.diff(starts) * (comm.rank == 0))
    weights = common_rows(comm, lists.vertex_weights.astype(np.float64), "vertex weights")
    rows = np.arange(len(lists.degrees))
    columns = {"weights": lists.edge_weights.astype(np.float64)}
    table = EdgeTable(None, rows, offsets_of(lists.degrees), lists.pins, columns)
    if comm.size > 1:
        weights = Exchange(comm, owners).forward(weights)
        rows, destinations = ranks_of_edges(table, rows, owners.take)
        table = forward_edges(Exchange(comm, destinations, rows), table)
    g = Graph(comm)
    g.construct_verts(is_hypergraph, np.arange(*starts[comm.rank : comm.rank + 2]), weights)
    g.construct_edges(table.ids, np.diff(table.offsets), table.pins, table.columns["weights"])
    g.construct_ghosts()
    return g
