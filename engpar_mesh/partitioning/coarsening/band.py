"""When little must move, keep only a band round the part boundaries and lump the rest."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.coarsening import tuning
from engpar_mesh.partitioning.coarsening.contraction import contract, number_clusters
from engpar_mesh.partitioning.hypergraph.bfs import spread_labels
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.hypergraph.state import State


def narrow(start: State, widest: float) -> tuple[Level, Array] | None:
    """A level where each part's core is a fixed vertex per rank, and each vertex's number in it.

    None if the band would hold more than the `widest` share of the vertices. Collective.
    """
    level = start.level
    in_band = _band(start, widest)
    if in_band is None:
        return None
    cores = np.flatnonzero(~in_band)
    leaders, lumps = np.arange(level.n_owned), np.empty(start.goal.nparts, np.intp)
    lumps[start.parts[cores]] = cores
    leaders[cores] = lumps[start.parts[cores]]
    clusters = number_clusters(leaders)
    fixed = np.where(in_band, level.vertices.fixed, start.parts)
    pinned = replace(level, vertices=level.vertices._replace(fixed=fixed))
    return contract(pinned, clusters), clusters


def _band(start: State, widest: float) -> Array | None:
    level, wanted = start.level, tuning.BAND_PER_OVERLOAD * start.overload()
    if wanted > widest or 0 in start.counts:
        return None
    labels = np.full(level.n_local, -1, np.int32)
    labels[level.edges.select(start.cut_edges).pins] = 0
    for hops, _ in enumerate(spread_labels(level, labels)):
        in_band: Array = labels[: level.n_owned] >= 0
        if level.comm.total(np.count_nonzero(in_band)) > widest * level.n_global:
            break
        size = level.comm.allreduce((level.vertices.sizes * in_band).sum())
        if hops >= tuning.FEWEST_HOPS and size >= wanted:
            return in_band
    return None
