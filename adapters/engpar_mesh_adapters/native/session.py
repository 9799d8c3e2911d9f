"""What an `em_graph` stands for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.migration import Migration
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.native.memory import Handles

if TYPE_CHECKING:
    from engpar_mesh.partitioning.api import PartitionResult
    from engpar_mesh.partitioning.reporting.measures import Report

VERTICES = -1
_CRITERIA = {VERTICES: "vertices", -2: "vertices+ghosts"}


@dataclass
class Session:
    graph: Graph
    #: Keywords for `partition` and `balance`, and "node_size".
    goals: dict[str, Any] = field(default_factory=dict)
    #: The migration that made the graph, and the last report and result.
    arrival: Migration | None = None
    report: Report | None = None
    result: PartitionResult | None = None

    @property
    def comm(self) -> Comm:
        return self.graph._comm

    def key(self, criterion: int) -> EdgeKey:
        return _CRITERIA.get(criterion) or self.graph.edges.key(criterion)


sessions = Handles[Session]("graph")
