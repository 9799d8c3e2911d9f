"""From a graph and its priorities to the finest level and a goal."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.partitioning.bounds import least_imbalances
from engpar_mesh.partitioning.coarsening.contraction import contract, number_clusters
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.edges import (
    LONGEST_FOLLOWED,
    Edges,
    concatenate_edges,
    of_one_kind,
)
from engpar_mesh.partitioning.hypergraph.level import Level, Vertices, own_rng
from engpar_mesh.partitioning.options import VERTICES, WITH_GHOSTS, weight_columns
from engpar_mesh.partitioning.placement.locality import better_ranks
from engpar_mesh.partitioning.placement.redistribution import redistribute
from engpar_mesh.partitioning.placement.renumbering import reorder
from engpar_mesh.partitioning.request import Request
from engpar_mesh.partitioning.weights import exponent_of, in_own_units


class Problem:
    """The level to work on, and the way back to the graph's vertices. Collective.

    The load columns are the edge types; then, if ghosts count, a neighbourhood kind per weight
    column; then the weight columns. A group is a single vertex.
    """

    def __init__(self, request: Request, old_parts: Array) -> None:
        self._steps_back: list[Callable[[Array], Array]] = []
        share, n_types = request.share, len(request.share.edges)
        weights, is_whole = in_own_units(share.layout.comm, weight_columns(share))
        n_kinds = n_types + weights.shape[1] * (WITH_GHOSTS in request.priorities)
        self.level = _finest_level(request, weights, n_kinds, old_parts)
        if n_kinds > n_types:
            self.level = _with_neighbourhoods(self.level, weights, n_types)
        if share.groups is not None:
            self._merge_groups(share.groups)
        self.goal = _goal(request, self.level, is_whole)

    def copy(self) -> Problem:
        """A problem that can be changed without changing this one."""
        twin = copy.copy(self)
        twin._steps_back = self._steps_back.copy()
        return twin

    def adopt(self, level: Level, images: Array) -> None:
        """Work on this level from now on. It has a vertex for each one of the level so far."""
        self.level = level
        self._steps_back.append(lambda parts: take(parts, images))

    def arrange(self, rng: np.random.Generator) -> None:
        """Put neighbours close together, on the ranks and in memory. Searches need this done."""
        ranks = better_ranks(self.level, own_rng(self.level.comm, rng))
        if ranks is not None:
            self._move(ranks)
        self.adopt(*reorder(self.level))

    def _move(self, ranks: Array) -> Exchange:
        self.level, plan = redistribute(self.level, ranks)
        self._steps_back.append(plan.reverse)
        return plan

    def graph_parts(self, parts: Array) -> Array:
        """A label per owned vertex of the graph, given one per vertex of the level."""
        for step in reversed(self._steps_back):
            parts = step(parts)
        return parts

    def _merge_groups(self, groups: Array) -> None:
        comm = self.level.comm
        members = np.flatnonzero(groups >= 0)
        ranks = np.full(len(groups), comm.rank, np.int32)
        ranks[members] = _meeting_ranks(Directory(comm, groups[members]))
        if comm.any((ranks != comm.rank).any()):
            groups = self._move(ranks).forward(groups)
            members = np.flatnonzero(groups >= 0)
        _, firsts, group_of = np.unique(groups[members], return_index=True, return_inverse=True)
        leaders = np.arange(len(groups))
        leaders[members] = members[firsts][group_of]
        clusters = number_clusters(leaders)
        self.adopt(contract(self.level, clusters), clusters)


def _meeting_ranks(directory: Directory) -> Array:
    """One of each group's holders: the lowest or the highest by turns, so that none gets all."""
    lowest = directory.lowest_holders
    highest = directory.combine(np.full(len(lowest), directory.comm.rank, np.int32), "max")
    return np.where(directory.answer(np.arange(len(directory.keys)) % 2 == 0), lowest, highest)


def _goal(request: Request, level: Level, is_whole: Array) -> Goal:
    """A tolerance that is provably out of reach is raised, so that no search is spent on it."""
    share, n_kinds = request.share, level.n_kinds
    n_types, n_weights = len(share.edges), len(is_whole)
    columns = {key: (kind,) for kind, key in enumerate(share.edges)} | {
        WITH_GHOSTS: tuple(range(n_types, n_kinds)),
        VERTICES: tuple(range(n_kinds, n_kinds + n_weights)),
    }
    tolerances = np.full(n_kinds + n_weights, np.inf)
    for key, tolerance in request.priorities.items():
        tolerances[list(columns[key])] = tolerance
    weights = level.vertices.weights[:, n_kinds:]
    least = least_imbalances(level.comm, weights, request.shares, is_whole)
    is_eased = bool((least > tolerances[n_kinds:]).any())
    tolerances[n_kinds:] = np.maximum(tolerances[n_kinds:], least)
    connected = request.connected
    return Goal(
        request.shares[:, [*[0] * n_types, *range(n_kinds - n_types), *range(n_weights)]],
        criteria=tuple(columns[key] for key in request.priorities),
        tolerances=tolerances,
        is_eased=is_eased,
        whole_columns=tuple((n_kinds + np.flatnonzero(is_whole)).tolist()),
        node_size=request.shape.node_size
        if 1 < request.shape.n_nodes < request.shape.nparts
        else None,
        connected=None if connected is None else tuple(columns[key][0] for key in connected),
    )


def _finest_level(request: Request, weights: Array, n_kinds: int, old_parts: Array) -> Level:
    share, layout = request.share, request.share.layout
    columns = np.zeros((layout.n_owned, n_kinds + weights.shape[1]))
    columns[:, n_kinds:] = weights
    edges = concatenate_edges(
        [
            of_one_kind(held.offsets, held.pins, held.weights, kind)
            for kind, held in enumerate(share.edges.values())
        ]
    )
    exponent = exponent_of(layout.comm, edges.weights.max(initial=0.0))
    if exponent != 1:
        edges = edges._replace(weights=np.ldexp(edges.weights, 1 - exponent))
    in_volume = (np.arange(n_kinds) < len(share.edges)).astype(np.float64)
    coords = np.empty((layout.n_owned, 0))
    if share.coords is not None and not layout.comm.any(not np.isfinite(share.coords).all()):
        coords = share.coords[: layout.n_owned]
    communities = np.zeros(layout.n_owned, np.int64)
    vertices = Vertices(columns, request.sizes, old_parts, request.fixed, communities, coords)
    return Level(layout.halo, layout.ghost_owners, vertices, edges, in_volume)


def _with_neighbourhoods(level: Level, weights: Array, first_kind: int) -> Level:
    """Add an edge round each vertex and its neighbours, with the vertex's weight.

    A part touches that edge just when it has the vertex or needs it as a ghost.
    """
    offsets, pins = _neighbourhoods(level.edges, level.n_owned, level.n_local)
    added = [
        of_one_kind(offsets, pins, column, first_kind + index)
        for index, column in enumerate(weights.T)
    ]
    edges = concatenate_edges([level.edges, *added])
    to_send = np.concatenate([level.counted, np.ones(weights.size, bool)])
    staying = np.full(level.n_owned, level.comm.rank, np.int32)
    return redistribute(replace(level, edges=edges), staying, to_send)[0]


def _neighbourhoods(edges: Edges, n_owned: int, n_local: int) -> tuple[Array, Array]:
    short = edges.select(np.flatnonzero(np.diff(edges.offsets) <= LONGEST_FOLLOWED))
    incidence = scipy.sparse.csr_array(
        (np.ones(len(short.pins), bool), short.pins, short.offsets), (len(short.weights), n_local)
    )
    itself = scipy.sparse.eye_array(n_owned, n_local, dtype=bool, format="csr")
    around = incidence.T.tocsr()[:n_owned] @ incidence + itself
    return around.indptr.astype(np.int32), around.indices.astype(np.int32)
