"""Turn a distributed mixed mesh into an N-graph, then partition, balance and migrate it.

The names listed here are the public API. They load on first use, so `import engpar_mesh` starts
neither MPI nor the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engpar_mesh.algorithms.coloring import color_edges, color_vertices
    from engpar_mesh.algorithms.dissection import Ordering, nested_dissection
    from engpar_mesh.graph.edges import EdgeSet
    from engpar_mesh.graph.halo import PendingExchange
    from engpar_mesh.graph.migration import Migration, migrate
    from engpar_mesh.graph.ngraph import Graph, create_empty_graph, destroy_graph
    from engpar_mesh.graph.validity import check_validity
    from engpar_mesh.parallel.errors import (
        EngparError,
        InputError,
        InvalidGraphError,
        MeshFileError,
    )
    from engpar_mesh.parallel.plan import ExchangePlan, exchange_plan
    from engpar_mesh.parallel.ragged import Ragged
    from engpar_mesh.partitioning.api import PartitionResult, balance, partition
    from engpar_mesh.partitioning.reporting.measures import Report, evaluate
    from engpar_mesh_adapters.distributed.api import distribute
    from engpar_mesh_adapters.distributed.dofs import DofLayout
    from engpar_mesh_adapters.distributed.entities import Entities
    from engpar_mesh_adapters.distributed.geometry import Geometry
    from engpar_mesh_adapters.distributed.mesh import DistributedMesh
    from engpar_mesh_adapters.files.graphs.bgd import load_graph, save_graph
    from engpar_mesh_adapters.files.graphs.read import read_graph
    from engpar_mesh_adapters.files.parts.labels import read_parts, write_parts
    from engpar_mesh_adapters.files.parts.split import split_mesh
    from engpar_mesh_adapters.files.read import read_mesh
    from engpar_mesh_adapters.files.write import write_mesh
    from engpar_mesh_adapters.mesh.adapter import from_mesh
    from engpar_mesh_adapters.mesh.columns import boundary_layer_columns
    from engpar_mesh_adapters.parmetis import (
        ParmetisArrays,
        from_parmetis,
        from_parmetis_mesh,
        to_parmetis,
    )
    from engpar_mesh_adapters.pictures.figure import plot_parts
    from engpar_mesh_adapters.queries import GraphQueries, ZoltanLists, from_queries, to_zoltan
    from engpar_mesh_adapters.sparse import from_scipy

__version__ = "0.2.0"
__all__ = [
    "DistributedMesh",
    "DofLayout",
    "EdgeSet",
    "EngparError",
    "Entities",
    "ExchangePlan",
    "Geometry",
    "Graph",
    "GraphQueries",
    "InputError",
    "InvalidGraphError",
    "MeshFileError",
    "Migration",
    "Ordering",
    "ParmetisArrays",
    "PartitionResult",
    "PendingExchange",
    "Ragged",
    "Report",
    "ZoltanLists",
    "balance",
    "boundary_layer_columns",
    "check_validity",
    "color_edges",
    "color_vertices",
    "create_empty_graph",
    "destroy_graph",
    "distribute",
    "evaluate",
    "exchange_plan",
    "from_mesh",
    "from_parmetis",
    "from_parmetis_mesh",
    "from_queries",
    "from_scipy",
    "load_graph",
    "migrate",
    "nested_dissection",
    "partition",
    "plot_parts",
    "read_graph",
    "read_mesh",
    "read_parts",
    "save_graph",
    "split_mesh",
    "to_parmetis",
    "to_zoltan",
    "write_mesh",
    "write_parts",
]

_MODULES = {
    "engpar_mesh.parallel.errors": "EngparError InputError InvalidGraphError MeshFileError",
    "engpar_mesh.parallel.plan": "ExchangePlan exchange_plan",
    "engpar_mesh.parallel.ragged": "Ragged",
    "engpar_mesh.graph.edges": "EdgeSet",
    "engpar_mesh.graph.ngraph": "Graph create_empty_graph destroy_graph",
    "engpar_mesh.graph.halo": "PendingExchange",
    "engpar_mesh.graph.validity": "check_validity",
    "engpar_mesh.graph.migration": "Migration migrate",
    "engpar_mesh.algorithms.coloring": "color_edges color_vertices",
    "engpar_mesh.algorithms.dissection": "Ordering nested_dissection",
    "engpar_mesh.partitioning.reporting.measures": "Report evaluate",
    "engpar_mesh.partitioning.api": "PartitionResult balance partition",
    "engpar_mesh_adapters.distributed.api": "distribute",
    "engpar_mesh_adapters.distributed.dofs": "DofLayout",
    "engpar_mesh_adapters.distributed.entities": "Entities",
    "engpar_mesh_adapters.distributed.geometry": "Geometry",
    "engpar_mesh_adapters.distributed.mesh": "DistributedMesh",
    "engpar_mesh_adapters.mesh.adapter": "from_mesh",
    "engpar_mesh_adapters.mesh.columns": "boundary_layer_columns",
    "engpar_mesh_adapters.parmetis": "ParmetisArrays from_parmetis from_parmetis_mesh to_parmetis",
    "engpar_mesh_adapters.queries": "GraphQueries ZoltanLists from_queries to_zoltan",
    "engpar_mesh_adapters.sparse": "from_scipy",
    "engpar_mesh_adapters.files.read": "read_mesh",
    "engpar_mesh_adapters.files.write": "write_mesh",
    "engpar_mesh_adapters.files.parts.split": "split_mesh",
    "engpar_mesh_adapters.files.graphs.read": "read_graph",
    "engpar_mesh_adapters.files.parts.labels": "read_parts write_parts",
    "engpar_mesh_adapters.files.graphs.bgd": "load_graph save_graph",
    "engpar_mesh_adapters.pictures.figure": "plot_parts",
}
_HOME = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOME[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
