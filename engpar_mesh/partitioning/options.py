"""Checks on the arguments of `evaluate`, `partition` and `balance`."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arguments import as_array, as_integer, as_integers
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, InvalidGraphError, listing

VERTICES, WITH_GHOSTS = "vertices", "vertices+ghosts"
DEFAULT_TOLERANCE = 1.05
MOST_PARTS = 1 << 24


def check_edges(share: Share) -> None:
    """Refuse the one kind of invalid graph that would take the kernels out of bounds. Local."""
    for key, edges in share.edges.items():
        empty = edges.offsets[1:] == edges.offsets[:-1]
        if empty.any():
            raise InvalidGraphError(f"edge {listing(edges.ids[empty])} of type {key!r} has no pins")


def as_vertex_labels(
    share: Share, values: object, name: str, low: int, nparts: int | None
) -> Array:
    """An int32 label of our own per owned vertex, from `low` to below `nparts`. Local."""
    layout = share.layout
    labels = as_integers(values, name, layout.n_owned, "owned vertex")
    end = MOST_PARTS if nparts is None else nparts
    wrong = np.flatnonzero((labels < low) | (labels >= end))
    if len(wrong):
        raise InputError(
            f"{name} gives vertex {listing(layout.owned_ids[wrong])} the label "
            f"{listing(labels[wrong])}, but labels run from {low} to {end - 1}"
        )
    return labels.astype(np.int32)


def as_count(nparts: object) -> int | None:
    """The number of parts, if one is given."""
    return None if nparts is None else as_integer(nparts, "nparts", 1, MOST_PARTS)


def checked_parts(share: Share, parts: object, nparts: object) -> tuple[Array, int]:
    """The labels and their number, with the defaults filled in. Collective."""
    comm = share.layout.comm
    with comm.together() as agreed:
        check_edges(share)
        agreed["nparts"] = count = as_count(nparts)
        agreed["whether parts is given"] = parts is not None
        if parts is not None:
            labels = as_vertex_labels(share, parts, "parts", 0, count)
        else:
            owners = np.full(share.layout.n_owned, comm.rank, np.int32)
            labels = as_vertex_labels(
                share, owners, "parts, which defaults to the owners,", 0, count
            )
    if count is None:
        count = (
            comm.size if parts is None else int(comm.allreduce(labels.max(initial=0), "max")) + 1
        )
    return labels, count


def as_shares(targets: object, nparts: int) -> Array:
    """Each part's share of the load. They sum to 1."""
    if targets is None:
        return np.full(nparts, 1 / nparts)
    shares = as_array(targets, "targets")
    if shares.shape != (nparts,) or shares.dtype.kind not in "iuf":
        raise InputError(
            f"targets needs one number per part, {nparts} of them, but has shape {shares.shape} "
            f"and dtype {shares.dtype}"
        )
    wrong = ~((shares > 0) & (shares < np.inf))
    if wrong.any():
        raise InputError(f"targets must be positive and finite, not {listing(shares[wrong])}")
    scaled: Array = shares.astype(np.float64) / shares.max()
    scaled /= scaled.sum()
    return scaled


def as_priorities(share: Share, priorities: object) -> dict[EdgeKey, float]:
    """A tolerance per criterion, in order, with edge types under their own keys."""
    if priorities is None:
        return dict.fromkeys([VERTICES, *share.edges], DEFAULT_TOLERANCE)
    if not isinstance(priorities, Mapping) or not priorities:
        raise InputError(
            "priorities must map at least one criterion to its tolerance, such as "
            f'{{"vertices": 1.05}}, not {priorities!r}'
        )
    checked: dict[EdgeKey, float] = {}
    for criterion, tolerance in priorities.items():
        key = _criterion(share, criterion)
        if key in checked:
            raise InputError(f"priorities names the edge type {key!r} twice")
        if not isinstance(tolerance, Real) or not float(tolerance) >= 1:
            raise InputError(
                f"priorities gives {key!r} the tolerance {tolerance!r}, but a tolerance is the "
                "largest load over the mean, so at least 1; 1.05 allows 5% more"
            )
        checked[key] = float(tolerance)
    return checked


def _criterion(share: Share, criterion: object) -> EdgeKey:
    if criterion in (VERTICES, WITH_GHOSTS):
        return str(criterion)
    try:
        return share.edges.key(criterion)
    except InputError:
        known = [VERTICES, *share.edges, WITH_GHOSTS]
        raise InputError(f"priorities names {criterion!r}, but the criteria are {known}") from None


def as_migration_cost(cost: object, default: float) -> float:
    """A finite cost that is not negative."""
    if cost is None:
        return default
    if not isinstance(cost, Real) or not 0 <= float(cost) < np.inf:
        raise InputError(f"migration_cost must be a finite number, 0 or more, not {cost!r}")
    return float(cost)


def as_fixed(share: Share, fixed: object, nparts: int) -> Array:
    """The part that each owned vertex must be in, or -1. A rank that fixes none may pass None."""
    if fixed is None:
        return np.full(share.layout.n_owned, -1, np.int32)
    return as_vertex_labels(share, fixed, "fixed", -1, nparts)


def check_fixed_groups(share: Share, fixed: Array) -> None:
    """Refuse a group whose members are fixed to different parts. Collective."""
    if share.groups is None:
        return
    comm = share.layout.comm
    members = np.flatnonzero((share.groups >= 0) & (fixed >= 0))
    lowest = Directory(comm, share.groups[members]).combine(fixed[members], "min")
    with comm.together():
        clashes = np.flatnonzero(lowest != fixed[members])
        if len(clashes):
            vertex = members[clashes[0]]
            raise InputError(
                f"fixed puts vertex {share.layout.owned_ids[vertex]} in part {fixed[vertex]} and "
                f"another member of its group, {share.groups[vertex]}, in part "
                f"{lowest[clashes[0]]}; a group cannot be split"
            )


def weight_columns(share: Share) -> Array:
    """The vertex weights, always with a second axis."""
    return share.weights if share.weights.ndim == 2 else share.weights[:, None]
