"""Checked access to data with a row per entity, in the caller's own numbering. All is collective.

A function takes the `Layout` of whichever entities the rows belong to.
"""

from engpar_mesh.graph.layout import Layout
from engpar_mesh.parallel.arguments import (
    as_array,
    as_ids,
    as_integer,
    as_integers,
    as_rows,
    common_rows,
)
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.idindex import IdIndex


def owned_rows(layout: Layout, values: object, name: str = "values") -> Array:
    """The rows up to the last owned one, from an array that may also have the ghosts'. Local."""
    if not layout.ghosts_are_last:
        return as_rows(values, name, len(layout.ids), f"{layout.noun} held")
    rows = as_rows(values, name)
    if len(rows) not in (layout.n_owned, len(layout.ids)):
        raise InputError(
            f"{name} has length {len(rows)}, but needs a row for each {layout.noun}: the "
            f"{layout.n_owned} owned, with or without the {len(layout.ghost_ids)} ghosts"
        )
    return rows[: layout.n_owned]


def local_index(index: IdIndex, ids: object) -> Array:
    """The rows of global ids, in their shape. Local."""
    shaped = as_array(ids, "ids")
    return index.find(as_integers(shaped.ravel(), "ids")).reshape(shaped.shape)


def gather(layout: Layout, values: object, root: int) -> Array | None:
    comm = layout.comm
    with comm.together(f"gather, by {layout.noun}") as agreed:
        agreed["root"] = root = as_integer(root, "root", 0, comm.size - 1)
        rows = owned_rows(layout, values)
    gathered = layout.registry.gather(common_rows(comm, rows, "values"), root)
    return gathered if comm.rank == root else None


def scatter(layout: Layout, values: object, root: int) -> Array:
    comm, rows = layout.comm, as_rows([], "values")
    with comm.together() as agreed:
        agreed["root"] = root = as_integer(root, "root", 0, comm.size - 1)
        if comm.rank == root:
            rows = as_rows(values, "values", layout.n_global, f"{layout.noun} of the whole graph")
    count = layout.n_owned if layout.ghosts_are_last else len(layout.ids)
    return layout.registry.scatter(common_rows(comm, rows, "values"), root, count)


def lookup(layout: Layout, ids: object, values: object) -> Array:
    comm = layout.comm
    with comm.together():
        rows, shaped = owned_rows(layout, values), as_rows(ids, "ids")
        wanted = as_ids(shaped.ravel(), "ids")
    found = layout.registry.fetch(wanted)(common_rows(comm, rows, "values"))
    return found.reshape(*shaped.shape, *found.shape[1:])


def with_ghosts(layout: Layout, values: object) -> Array:
    with layout.comm.together():
        rows = owned_rows(layout, values)
    return layout.halo.extend(common_rows(layout.comm, rows, "values")).copy()
