"""How a level's labels stand against the goal."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.edges import measure_edges
from engpar_mesh.partitioning.hypergraph.level import Level, sum_by_label


class State:
    """A level's labels with their loads, volume and cost. Collective."""

    def __init__(self, level: Level, goal: Goal, parts: Array) -> None:
        self.level, self.goal = level, goal
        #: Per owned vertex and ghost.
        self.local_parts: Array = np.array(level.halo.extend(parts), np.int32)
        self.measure()

    @property
    def parts(self) -> Array:
        return self.local_parts[: self.level.n_owned]

    def measure(self) -> None:
        """Count everything afresh."""
        level, nparts = self.level, self.goal.nparts
        edges, labels = (
            level.measure_edges(self.local_parts, nparts),
            self.parts.astype(np.intp),
        )
        loads = sum_by_label(labels, level.vertices.weights, nparts)
        loads[:, : level.n_kinds] += edges.loads
        self.loads = level.comm.allreduce(loads)
        self.volume = float(level.comm.allreduce(edges.volumes @ level.in_volume))
        self.counts = level.comm.allreduce(np.bincount(labels, minlength=nparts))
        self.cut_edges = edges.cut_edges
        #: The volume between nodes; 0 without a hierarchy.
        self.node_volume = 0.0
        if self.goal.node_size is not None:
            cut, nodes = level.edges.select(self.cut_edges), self.local_parts // self.goal.node_size
            counted = level.counted[self.cut_edges]
            volumes = measure_edges(cut, counted, nodes, nparts, level.n_kinds).volumes
            self.node_volume = float(level.comm.allreduce(volumes @ level.in_volume))

    def cost(self) -> float:
        """The volume plus the cost of migration."""
        if not self.goal.migration_weight:
            return self.volume
        vertices = self.level.vertices
        moved = self.level.comm.allreduce(vertices.sizes[self.parts != vertices.old_parts].sum())
        return self.volume + self.goal.migration_weight * float(moved)

    def score(self) -> Score:
        return self.goal.score(self.loads, self.counts, self.node_volume, self.cost())

    def overload(self) -> float:
        """The share of the load that lies above the tolerances, summed over the columns."""
        even = self.goal.even_loads(self.loads)
        above = np.maximum(self.loads / even - self.goal.tolerances, 0.0)
        return float((self.goal.shares * above).sum())
