"""From slices, whose cells name points by id wherever those are, to pieces. All is collective.

A graph whose edges are the cells needs only the owners of their points. Where those follow from
the points' positions, a slice stays as it is.
"""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arguments import all_or_none, common_rows
from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, distinct, even_starts
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.ragged import concatenate
from engpar_mesh.parallel.registry import Fetch
from engpar_mesh_adapters.files.building.slices import on_own_points
from engpar_mesh_adapters.mesh.options import MeshOptions
from engpar_mesh_adapters.mesh.piece import ids_of, rows_of
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.sets import memberships, sets_of

_NO_CELLS = np.empty(0, bool)


def piece_of_slice(
    comm: Comm, mesh: LocalMesh, options: MeshOptions
) -> tuple[LocalMesh, MeshOptions, Array, Array]:
    """The slice's entries with the points that they need, and then its points that none needs.

    Also the caller's arrays for those points, their default owners, and the ids of the slice's own.
    """
    count = len(mesh.points)
    with comm.together():
        ids = ids_of(mesh, _NO_CELLS, "points", options)
        arrays = _point_arguments(mesh, options)
    is_given = count > 0 and (options.point_ids is not None or mesh.point_ids is not None)
    if has_ids := all_or_none(comm, is_given, count, "point_ids"):
        check_on_one_rank(comm, ids, "point")
    else:
        ids = ids + comm.span(count)[0]
    # A file's cells count their points from 0, whatever the ids are to start at.
    shift = 0 if has_ids or options.connectivity == "global" else options.index_base
    needed, blocks = on_own_points(mesh.blocks)
    points = _NeededPoints(comm, ids - shift, needed)
    periodic = mesh.periodic
    piece = replace(
        mesh,
        points=points.rows(mesh.points, "the points"),
        blocks=blocks,
        point_data=points.data({n: v for n, v in mesh.point_data.items() if not v.dtype.hasobject}),
        point_sets=points.sets(mesh.point_sets),
        periodic=replace(
            periodic, pairs=periodic.pairs + shift, faces=periodic.faces + shift, by_id=True
        ),
        point_ids=points.rows(ids, "point_ids"),
        extent="piece",
    )
    for_piece = replace(options, point_ids=None)
    for name, rows in points.data(arrays).items():
        setattr(for_piece, name, rows)
    owners = points.rows(default_owners(comm, count, options), "owners")
    return piece, for_piece, owners, ids


def can_stay_slice(comm: Comm, mesh: LocalMesh, options: MeshOptions) -> bool:
    """Whether the points' ids and owners follow from their positions, and those fit an int32."""
    has_own = any(one is not None for one in (options.owners, options.point_ids, mesh.point_ids))
    return not comm.any(has_own) and comm.total(len(mesh.points)) <= MAX_LOCAL


def numbered_slice(
    comm: Comm, mesh: LocalMesh, options: MeshOptions
) -> tuple[LocalMesh, MeshOptions, Array, Array]:
    """As `piece_of_slice`, but no point is fetched, and the cells name them by position."""
    count, base = len(mesh.points), options.index_base
    first, total = comm.span(count)
    shift = base if options.connectivity == "global" else 0
    with comm.together():
        arrays = _point_arguments(mesh, options)
        for nodes in (block.nodes for block in mesh.blocks if len(block)):
            if nodes.min() < shift or nodes.max() >= total + shift:
                _refuse_unknown(distinct(nodes[(nodes < shift) | (nodes >= total + shift)]))
    _common_names(comm, arrays, count)
    blocks = [replace(one, nodes=one.nodes - shift) if shift else one for one in mesh.blocks]
    ids = np.arange(first + base, first + base + count)
    own = replace(mesh, blocks=blocks, point_ids=ids, extent="slice")
    return own, options, default_owners(comm, count, options), ids


def _refuse_unknown(ids: Array) -> None:
    if len(ids):
        raise InputError(
            f"the cells name point {listing(ids)}, which no rank's slice has; with global "
            "connectivity they name points by id"
        )


def default_owners(comm: Comm, count: int, options: MeshOptions) -> Array:
    """A caller's slice stays where it is. A file's go in even blocks, as a whole mesh does."""
    if options.connectivity == "global":
        return np.full(count, comm.rank, np.int32)
    first, total = comm.span(count)
    bounds = np.clip(even_starts(total, comm.size), first, first + count)
    return np.repeat(np.arange(comm.size, dtype=np.int32), np.diff(bounds))


def check_on_one_rank(comm: Comm, ids: Array, noun: str) -> None:
    twice, one, other = Directory(comm, ids).clashes()
    with comm.together():
        if len(twice):
            raise InputError(
                f"{noun} {twice[0]} is in the slices of both rank {one[0]} and rank {other[0]}; "
                f"give each {noun} on one rank"
            )


def _point_arguments(mesh: LocalMesh, options: MeshOptions) -> dict[str, Array]:
    """Those that the caller gave as arrays, with a row for each point of the slice."""
    names = ["point_weights", *(["owners", "groups"] if options.primary == "points" else [])]
    given = {name: getattr(options, name) for name in names if len(mesh.points)}
    return {
        name: rows_of(mesh, _NO_CELLS, "points", values, name)
        for name, values in given.items()
        if values is not None and not isinstance(values, str)
    }


def _common_names(comm: Comm, arrays: dict[str, Array], count: int) -> list[str]:
    """Those of the points' arrays. Every rank with points must give the same."""
    names = list(comm.union(arrays if count else ()))
    for name in names:
        all_or_none(comm, name in arrays, count, f"{name!r} for the points")
    return names


class _NeededPoints:
    """Brings the rows of the needed points, and then those of this slice's that nobody needs."""

    def __init__(self, comm: Comm, ids: Array, needed: Array) -> None:
        holders = Directory(comm, ids).find(needed)
        with comm.together():
            _refuse_unknown(needed[holders < 0])
        request = Exchange(comm, holders)
        asked = IdIndex(ids).find(request.forward(needed))
        is_unused = np.ones(len(ids), bool)
        is_unused[asked] = False
        self._comm, self._count = comm, len(ids)
        self._fetch, self._unused = Fetch(request, asked), np.flatnonzero(is_unused)

    def rows(self, values: Array, name: str) -> Array:
        values = common_rows(self._comm, values, name)
        return np.concatenate([self._fetch(values), values[self._unused]])

    def data(self, arrays: dict[str, Array]) -> dict[str, Array]:
        names = _common_names(self._comm, arrays, self._count)
        return {name: self.rows(arrays.get(name, np.empty(0)), repr(name)) for name in names}

    def sets(self, sets: dict[str, Array]) -> dict[str, Array]:
        if not (names := list(self._comm.union(sets))):
            return {}
        listed = memberships(sets, names, self._count)
        return sets_of(concatenate([self._fetch(listed), listed[self._unused]]), names)
