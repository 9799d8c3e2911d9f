"""From a mesh to an N-graph: `from_mesh`, and the boundary-layer columns that it can keep whole."""
