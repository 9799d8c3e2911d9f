"""`distribute`: a mesh with its faces, edges, data and sets, spread over the ranks."""
