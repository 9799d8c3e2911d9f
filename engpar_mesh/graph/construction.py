"""The construction calls: from the caller's lists to a rank's share of a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from engpar_mesh.graph import invariants
from engpar_mesh.graph.layout import Layout, order_ghosts
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel import arguments
from engpar_mesh.parallel.arrays import Array, dense_ranks, offsets_of
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, InvalidGraphError, listing
from engpar_mesh.parallel.idindex import IdIndex

RESERVED_NAMES = ("vertices", "vertices+ghosts")


@dataclass(frozen=True)
class OpenEdges:
    """Edges whose ghost pins have no local index yet: where those pins are, and their ids."""

    table: EdgeTable
    ghost_places: Array
    ghost_pin_ids: Array


@dataclass(frozen=True)
class Declared:
    """The ghosts' owners as the caller gave them."""

    ids: Array
    owners: Array


@dataclass
class Draft:
    """A graph between `construct_verts` and `construct_ghosts`.

    The `read_` methods are local and change nothing, so a refused call can be made again.
    """

    comm: Comm
    is_hypergraph: bool
    ids: Array
    columns: dict[str, Array]
    index: IdIndex
    directory: Directory | None
    edges: list[OpenEdges] = field(default_factory=list)

    def read_edges(
        self, edge_ids: object, degs: object, pins: object, weights: object, name: object
    ) -> OpenEdges:
        """Check one edge type's lists."""
        name = check_edge_name(name, [edges.table.name for edges in self.edges])
        table = read_table(name, edge_ids, degs, pins, weights)
        ids, pin_ids = table.ids, table.pins
        invariants.check_listed_once(ids, "edge")
        if not self.is_hypergraph:
            invariants.check_plain_edges(table)
        local = self.index.find(pin_ids)
        is_ghost = local < 0
        invariants.refuse_edges_without_local_pin(ids[invariants.lacks_owned_pin(table, is_ghost)])
        places = np.flatnonzero(is_ghost)
        return OpenEdges(replace(table, pins=local), places, pin_ids[places].astype(np.int64))

    def read_ghosts(self, ghost_verts: object, ghost_owners: object) -> Declared | None:
        """Check a map or two lists of owners. None means that they are to be looked up."""
        if ghost_verts is None and ghost_owners is None:
            return None
        if isinstance(ghost_verts, Mapping) and ghost_owners is None:
            return self.read_ghosts(list(ghost_verts), list(ghost_verts.values()))
        if ghost_verts is None or ghost_owners is None or isinstance(ghost_verts, Mapping):
            raise InputError("pass a map {id: rank}, or both ghost_verts and ghost_owners, or none")
        ids = arguments.as_ids(ghost_verts, "ghost_verts")
        owners = arguments.as_ranks(ghost_owners, "ghost_owners", ids, "ghost", self.comm.size)
        ours = self.index.find(ids) >= 0
        if ours.any():
            raise InvalidGraphError(
                f"vertex {listing(ids[ours])} is listed as a ghost of the rank that owns it; "
                "list only pins that other ranks own"
            )
        return Declared(ids, owners)

    def find_owners(self, foreign_ids: Array) -> Array:
        """The owners of vertices that this rank does not own, or -1. Collective."""
        if self.directory is None:
            return np.full(len(foreign_ids), -1, np.int32)
        return self.directory.find(foreign_ids)

    def finish(self, declared: Declared | None) -> Share:
        """Settle the ghosts and build the exchange plan. Collective."""
        mentions = np.concatenate([self.ids[:0], *(edges.ghost_pin_ids for edges in self.edges)])
        ghosts, mentioned = dense_ranks(mentions)
        owners = self.find_owners(ghosts)
        with self.comm.together():
            _check_owners(self.comm.rank, ghosts, owners, declared)
        ghosts, owners, positions = order_ghosts(ghosts, owners)
        local = len(self.ids) + positions[mentioned]
        for edges in self.edges:
            count = len(edges.ghost_places)
            edges.table.pins[edges.ghost_places], local = local[:count], local[count:]
        layout = Layout.of_vertices(self.comm, self.ids, self.index, ghosts, owners)
        tables = [edges.table for edges in self.edges]
        return Share.assemble(self.is_hypergraph, layout, tables, self.columns)


def read_vertices(
    verts: object, weights: object, coords: object, groups: object
) -> tuple[Array, dict[str, Array]]:
    """Check the owned vertices' lists. Local."""
    ids = arguments.as_ids(verts, "verts")
    invariants.check_listed_once(ids, "vertex")
    columns = {"weights": arguments.as_weights(weights, "weights", ids, "vertex", columns=True)}
    if coords is not None:
        columns["coords"] = arguments.as_coordinates(coords, "coords", len(ids), "vertex")
    if groups is not None:
        columns["groups"] = arguments.as_ids(groups, "groups", len(ids), "vertex")
    return ids, columns


def read_table(
    name: str | None, edge_ids: object, degs: object, pins: object, weights: object
) -> EdgeTable:
    """Check the types and lengths of edge lists. The pins stay the caller's global ids. Local."""
    ids = arguments.as_ids(edge_ids, "edge_ids")
    degrees = arguments.as_integers(degs, "degs", len(ids), "edge")
    pin_ids = arguments.as_integers(pins, "pins")
    columns = {"weights": arguments.as_weights(weights, "weights", ids, "edge")}
    return EdgeTable(name, ids, _offsets(ids, degrees, len(pin_ids)), pin_ids, columns)


def common_columns(comm: Comm, columns: dict[str, Array], count: int) -> dict[str, Array]:
    """The vertices' data in a form that all ranks share. Collective."""
    shared = {
        name: arguments.optional_rows(comm, columns.get(name), count, f"vertex {name}")
        for name in ("weights", "coords", "groups")
    }
    return {name: rows for name, rows in shared.items() if rows is not None}


def start_draft(comm: Comm, is_hypergraph: bool, ids: Array, columns: dict[str, Array]) -> Draft:
    """Compare the ranks' vertices. Collective."""
    columns = common_columns(comm, columns, len(ids))
    directory = None
    if comm.size > 1:
        directory = Directory(comm, ids)
        with comm.together():
            invariants.check_owned_once(directory)
    return Draft(comm, is_hypergraph, ids, columns, IdIndex(ids), directory)


def check_edge_name(name: object, taken: list[str | None]) -> str | None:
    """A name that a new edge type may have."""
    if name is None:
        return None
    if not isinstance(name, str) or not name:
        raise InputError(f"an edge type's name must be a non-empty string or None, not {name!r}")
    if name in RESERVED_NAMES or name in taken:
        state = "reserved" if name in RESERVED_NAMES else "already in use"
        raise InputError(f"the edge type name {name!r} is {state}; choose another")
    return str(name)


def _offsets(ids: Array, degrees: Array, pin_count: int) -> Array:
    if len(degrees) and (degrees.min() < 0 or degrees.max() > pin_count):
        wrong = (degrees < 0) | (degrees > pin_count)
        raise InputError(
            f"degs gives edge {listing(ids[wrong])} the degree {listing(degrees[wrong])}, but a "
            f"degree is from 1 to len(pins), which is {pin_count} and must equal sum(degs)"
        )
    offsets = offsets_of(degrees)
    if offsets[-1] != pin_count:
        raise InputError(
            f"len(pins) is {pin_count} but sum(degs) is {offsets[-1]}; list every pin of every "
            "edge, including those on other ranks"
        )
    return offsets


def refuse_unowned_pins(ghosts: Array, owners: Array) -> None:
    """Local, given the result of `find_owners`."""
    if (owners < 0).any():
        raise InvalidGraphError(
            f"nobody owns pin {listing(ghosts[owners < 0])}; add it to one rank's verts, and check "
            "that verts and pins count from the same number"
        )


def _check_owners(rank: int, ghosts: Array, owners: Array, declared: Declared | None) -> None:
    refuse_unowned_pins(ghosts, owners)
    if declared is None:
        return
    places = IdIndex(ghosts).find(declared.ids)
    claims, places = declared.owners[places >= 0], places[places >= 0]
    wrong = claims != owners[places]
    if wrong.any():
        fault = "its own rank" if (claims[wrong] == rank).all() else "the wrong owner"
        raise InvalidGraphError(
            f"ghost {listing(ghosts[places[wrong]])} is given {fault}, {listing(claims[wrong])}, "
            f"but rank {listing(owners[places[wrong]])} owns it; correct it, or call "
            "construct_ghosts() with no argument to look the owners up"
        )
    unlisted = np.bincount(places, minlength=len(ghosts)) == 0
    if unlisted.any():
        raise InvalidGraphError(
            f"ghost {listing(ghosts[unlisted])} is given no owner, though rank "
            f"{listing(owners[unlisted])} owns it; add it, or call construct_ghosts() with no "
            "argument to look the owners up"
        )
