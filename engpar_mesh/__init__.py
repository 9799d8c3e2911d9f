"""Turn a distributed mixed mesh into an N-graph, then partition, balance and migrate it.

The names listed here are the public API. They load on first use, so `import engpar_mesh` starts
neither MPI nor the compiler.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "engpar_mesh.parallel.errors": "EngparError InputError InvalidGraphError MeshFileError",
    "engpar_mesh.graph.edges": "EdgeSet",
    "engpar_mesh.graph.ngraph": "Graph create_empty_graph destroy_graph",
    "engpar_mesh.graph.halo": "PendingExchange",
    "engpar_mesh.graph.validity": "check_validity",
    "engpar_mesh.graph.migration": "Migration migrate",
    "engpar_mesh.partitioning.coloring": "color_edges color_vertices",
    "engpar_mesh.partitioning.measures": "Report evaluate",
    "engpar_mesh.partitioning.api": "PartitionResult balance partition",
    "engpar_mesh_adapters.mesh.adapter": "from_mesh",
    "engpar_mesh_adapters.mesh.columns": "boundary_layer_columns",
    "engpar_mesh_adapters.parmetis": "ParmetisArrays from_parmetis from_parmetis_mesh to_parmetis",
    "engpar_mesh_adapters.queries": "GraphQueries ZoltanLists from_queries to_zoltan",
    "engpar_mesh_adapters.sparse": "from_scipy",
    "engpar_mesh_adapters.files.read": "read_mesh",
    "engpar_mesh_adapters.files.write": "write_mesh",
    "engpar_mesh_adapters.files.split": "split_mesh",
    "engpar_mesh_adapters.files.graphs": "read_graph",
    "engpar_mesh_adapters.files.labels": "read_parts write_parts",
    "engpar_mesh_adapters.files.bgd": "load_graph save_graph",
    "engpar_mesh_adapters.pictures.figure": "plot_parts",
}
_HOME = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOME[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOME)
