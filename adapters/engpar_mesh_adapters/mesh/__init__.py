"""From a mesh to an N-graph."""
