"""Rules that both construction and `check_validity` hold a graph to."""

import numpy as np

from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import Array, repeated, rows_with
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InvalidGraphError, listing


def check_listed_once(ids: Array, noun: str, error: type[Exception] = InvalidGraphError) -> None:
    """Local."""
    twice = repeated(ids)
    if len(twice):
        raise error(
            f"{noun} id {listing(twice)} is repeated on one rank; list each {noun} once, under an "
            "id of its own"
        )


def check_owned_once(directory: Directory) -> None:
    """Local, given the directory of the owned vertices."""
    ids, first, second = directory.clashes()
    if len(ids):
        raise InvalidGraphError(
            f"vertex {listing(ids)} is owned twice, by rank {listing(first)} and rank "
            f"{listing(second)}; keep it among one rank's verts, and make it a ghost on the others"
        )


def check_plain_edges(table: EdgeTable) -> None:
    """Local. Pins may be local or global, but equal vertices must have equal pins."""
    degrees = np.diff(table.offsets)
    wrong = degrees != 2
    if wrong.any():
        raise InvalidGraphError(
            f"edge {listing(table.ids[wrong])} has degree {listing(degrees[wrong])}, but a plain "
            "graph's edges have exactly two pins; pass is_hypergraph=True for any other number"
        )
    loops = table.pins[::2] == table.pins[1::2]
    if loops.any():
        raise InvalidGraphError(
            f"edge {listing(table.ids[loops])} is a self-loop, which a plain graph cannot have; "
            "leave it out"
        )


def lacks_owned_pin(table: EdgeTable, is_ghost: Array) -> Array:
    """A mask of the edges that have only ghost pins, or none at all, given a mask of the pins."""
    lacking: Array = table.offsets[1:] == table.offsets[:-1]
    rows = rows_with(table.offsets, is_ghost)
    if len(rows):
        ghost_pins = np.flatnonzero(is_ghost)
        begins, ends = table.offsets[rows], table.offsets[rows + 1]
        ghosts = np.searchsorted(ghost_pins, ends) - np.searchsorted(ghost_pins, begins)
        lacking[rows] = ghosts == ends - begins
    return lacking


def refuse_edges_without_local_pin(ids: Array) -> None:
    """Local."""
    if len(ids):
        raise InvalidGraphError(
            f"edge {listing(ids)} has no local pin; list an edge only on the ranks that own one "
            "of its pins"
        )
