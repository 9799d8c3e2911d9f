"""All that we take from meshio beyond its public names. A new release may move any of it."""

from meshio._common import num_nodes_per_cell
from meshio._helpers import reader_map
from meshio._mesh import topological_dimension
from meshio._vtk_common import meshio_to_vtk_type, vtk_to_meshio_type
from meshio.abaqus._abaqus import abaqus_to_meshio_type
from meshio.exodus._exodus import categorize
from meshio.gmsh.common import _gmsh_to_meshio_order as gmsh_to_meshio_order
from meshio.gmsh.common import _gmsh_to_meshio_type as gmsh_to_meshio_type
from meshio.gmsh.common import _meshio_to_gmsh_type as meshio_to_gmsh_type
from meshio.medit._medit import read_binary_buffer
from meshio.ugrid import _ugrid as ugrid
from meshio.xdmf.common import (
    meshio_to_xdmf_type,
    meshio_type_to_xdmf_index,
    xdmf_idx_to_meshio_type,
    xdmf_to_meshio_type,
)

__all__ = [
    "abaqus_to_meshio_type",
    "categorize",
    "gmsh_to_meshio_order",
    "gmsh_to_meshio_type",
    "meshio_to_gmsh_type",
    "meshio_to_vtk_type",
    "meshio_to_xdmf_type",
    "meshio_type_to_xdmf_index",
    "num_nodes_per_cell",
    "read_binary_buffer",
    "reader_map",
    "topological_dimension",
    "ugrid",
    "vtk_to_meshio_type",
    "xdmf_idx_to_meshio_type",
    "xdmf_to_meshio_type",
]
