"""EnGPar's `.bgd` sets: one file per part, read and written on any number of ranks."""

from engpar_mesh_adapters.files.graphs.bgd.load import load_graph
from engpar_mesh_adapters.files.graphs.bgd.save import save_graph

__all__ = ["load_graph", "save_graph"]
