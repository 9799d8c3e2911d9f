"""Choose which of a rank's vertices merge on the next level."""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined, kernel, u32, unsigned
from engpar_mesh.kernels.threads import side_by_side, slices
from engpar_mesh.kernels.types import F64, I32, I64, U32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.coarsening import tuning
from engpar_mesh.partitioning.coarsening.contraction import number_clusters
from engpar_mesh.partitioning.hypergraph.blocks import Block, rounds_of_blocks
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.hypergraph.level import Level, places_in_runs


class _Clusters(NamedTuple):
    leaders: U32  #: per vertex
    sizes: I32  #: per leader, its number of vertices
    weights: F64  #: per leader, its share of the load
    keys: I64  #: per vertex; only equal keys merge
    favourites: I32  #: per vertex, its strongest neighbour, or -1


class _Ratings(NamedTuple):
    values: F64  #: per local vertex; zero between visits
    rated: U32  #: the vertices that have one


def cluster(
    level: Level, weights: Array, keys: Array, heaviest: float, size: int, rng: np.random.Generator
) -> Array:
    """A cluster number per owned vertex. Clusters have about `size` vertices, all with one key."""
    n_owned, n_local = level.n_owned, level.n_local
    state = _Clusters(
        leaders=np.arange(n_local, dtype=np.uint32),
        sizes=np.ones(n_owned, np.int32),
        weights=weights.copy(),
        keys=keys,
        favourites=np.full(n_owned, -1, np.int32),
    )
    order = _visiting_order(n_owned, rng)
    graph = level.edges.for_kernels(), level.incidence, level.in_volume

    def gather(block: Block) -> None:
        ratings = _Ratings(np.zeros(n_local), np.empty(n_local + 1, np.uint32))
        for rows in slices(len(block.places), tuning.BATCH):
            vertices = unsigned(order.take(block.places[rows]))
            _gather(*graph, state, ratings, vertices, block.first, block.end, heaviest, size)

    for blocks in rounds_of_blocks(level, order):
        side_by_side(gather, blocks)
    leaders = state.leaders[:n_owned].view(np.int32)
    if np.count_nonzero(state.sizes) > tuning.STALLED * n_owned:
        _pair_leftovers(state, leaders, heaviest)
    return number_clusters(leaders)


def _visiting_order(count: int, rng: np.random.Generator) -> Array:
    """Runs of consecutive vertices, which are often neighbours and so cached, in random order."""
    block = max(1, min(tuning.RUN, count // tuning.RUN))
    firsts = rng.permutation(np.arange(0, count, block, dtype=np.int32))
    order: Array = (firsts[:, None] + np.arange(block, dtype=np.int32)).ravel()
    return order.compress(order < count)


def _pair_leftovers(state: _Clusters, leaders: Array, heaviest: float) -> None:
    """Pair vertices that no neighbour would take, such as isolated ones or the tips of a star."""
    alone = np.flatnonzero((state.sizes == 1) & (state.weights <= heaviest / 2))
    alone = alone[np.lexsort((state.favourites[alone], state.keys[alone]))]
    seconds = np.flatnonzero(places_in_runs(state.keys[alone]) % 2)
    leaders[alone[seconds]] = alone[seconds - 1]


@inlined
def _rate(
    edges: Edges,
    incidence: Incidence,
    in_volume: Array,
    state: _Clusters,
    scratch: _Ratings,
    vertex: int,
) -> int:
    """Rate the clusters round a vertex, and return how many there are."""
    ratings, n_rated = scratch.values, 0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        begin, end = edges.offsets[edge], edges.offsets[edge + 1]
        degree = np.float64(end - begin)
        # Never zero, so that an edge of no weight still makes its pins neighbours.
        rating = (edges.weights[edge] + 1e-300) / (degree * (degree + 1.0))
        if not in_volume[edges.kinds[edge]]:
            continue
        if degree > tuning.MOST_PINS_RATED:
            begin = u32(begin + vertex % (end - begin - tuning.MOST_PINS_RATED + 1))
            end = u32(begin + tuning.MOST_PINS_RATED)
        for entry in range(begin, end):
            leader = state.leaders[edges.pins[entry]]
            scratch.rated[u32(n_rated)] = leader
            n_rated += ratings[leader] == 0.0
            ratings[leader] += rating
    return n_rated


@kernel
def _gather(
    edges: Edges,
    incidence: Incidence,
    in_volume: F64,
    state: _Clusters,
    scratch: _Ratings,
    order: U32,
    first: int,
    end: int,
    heaviest: float,
    size: int,
) -> None:
    """Each lone vertex joins its best neighbouring cluster, or takes its best lone neighbours."""
    leaders, sizes, weights, keys, favourites = state
    ratings, rated = scratch
    for vertex in order:
        if sizes[vertex] != 1:
            continue
        n_rated = _rate(edges, incidence, in_volume, state, scratch, vertex)
        strongest = floor = 0.0
        while sizes[vertex] < size:
            best, best_score = vertex, floor
            for place in range(n_rated):
                other = rated[place]
                if other != vertex and ratings[other] > strongest:
                    strongest, favourites[vertex] = ratings[other], other
                if other == vertex or not first <= other < end or keys[other] != keys[vertex]:
                    continue
                if sizes[other] == 1 or (sizes[other] > 1 and sizes[vertex] == 1):
                    score = ratings[other] / sizes[other]
                    if score > best_score and weights[other] + weights[vertex] <= heaviest:
                        best, best_score = other, score
            if best == vertex:
                break
            host, guest = (vertex, best) if sizes[best] == 1 else (best, vertex)
            leaders[guest], sizes[guest] = host, 0
            sizes[host] += 1
            weights[host] += weights[guest]
            if guest == vertex:
                break
            floor = max(floor, tuning.WEAKEST_MEMBER * best_score)
        for place in range(n_rated):
            ratings[rated[place]] = 0.0
