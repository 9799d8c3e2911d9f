"""Checked access to data on a graph's vertices or edges, in the caller's own numbering."""

import numpy as np

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arguments import as_ids, as_integer, as_rows, common_rows
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.registry import Registry


def owned_rows(share: Share, values: object, name: str = "values") -> Array:
    """A row per owned vertex, from an array that may also have the ghosts'. Local."""
    rows, layout = as_rows(values, name), share.layout
    if len(rows) not in (layout.n_owned, len(layout.ids)):
        raise InputError(
            f"{name} has length {len(rows)}, but needs a row for each of the {layout.n_owned} "
            f"owned vertices, with or without the {len(layout.ghost_ids)} ghosts"
        )
    return rows[: layout.n_owned]


def _registry(share: Share, edge_type: EdgeKey | None, agreed: dict[str, object]) -> Registry:
    agreed["edge_type"] = None if edge_type is None else share.edges.key(edge_type)
    return share.layout.registry if edge_type is None else share.edges[edge_type]._registry


def _rows(share: Share, values: object, edge_type: EdgeKey | None) -> Array:
    if edge_type is None:
        return owned_rows(share, values)
    return as_rows(values, "values", len(share.edges[edge_type]), "edge held")


def gather(share: Share, values: object, root: int, edge_type: EdgeKey | None) -> Array | None:
    comm = share.layout.comm
    with comm.together() as agreed:
        agreed["root"] = root = as_integer(root, "root", 0, comm.size - 1)
        registry, rows = _registry(share, edge_type, agreed), _rows(share, values, edge_type)
    gathered = registry.gather(common_rows(comm, rows, "values"), root)
    return gathered if comm.rank == root else None


def scatter(share: Share, values: object, root: int, edge_type: EdgeKey | None) -> Array:
    layout, comm, rows = share.layout, share.layout.comm, np.empty(0)
    with comm.together() as agreed:
        agreed["root"] = root = as_integer(root, "root", 0, comm.size - 1)
        registry = _registry(share, edge_type, agreed)
        if comm.rank == root:
            total = layout.n_global if edge_type is None else share.edges[edge_type].n_global
            rows = as_rows(values, "values", total, f"{registry.noun} of the whole graph")
    count = layout.n_owned if edge_type is None else len(registry.ids)
    return registry.scatter(common_rows(comm, rows, "values"), root, count)


def lookup(share: Share, ids: object, values: object, edge_type: EdgeKey | None) -> Array:
    comm = share.layout.comm
    with comm.together() as agreed:
        registry, rows = _registry(share, edge_type, agreed), _rows(share, values, edge_type)
        shaped = as_rows(ids, "ids")
        wanted = as_ids(shaped.ravel(), "ids")
    found = registry.fetch(wanted)(common_rows(comm, rows, "values"))
    return found.reshape(*shaped.shape, *found.shape[1:])


def with_ghosts(share: Share, values: object) -> Array:
    comm = share.layout.comm
    with comm.together():
        rows = owned_rows(share, values)
    return np.array(share.layout.halo.extend(common_rows(comm, rows, "values")))


def contiguous_ids(share: Share, edge_type: EdgeKey | None) -> Array:
    layout, comm = share.layout, share.layout.comm
    with comm.together() as agreed:
        registry = _registry(share, edge_type, agreed)
    if edge_type is None:
        return layout.halo.extend(layout.first + np.arange(layout.n_owned))
    owners = share.edges[edge_type].owners
    ours = owners == comm.rank
    numbers: Array = comm.sum_below(ours.sum()) + np.cumsum(ours) - 1
    numbers[~ours] = registry.fetch(registry.ids[~ours], owners[~ours])(numbers)
    return numbers
