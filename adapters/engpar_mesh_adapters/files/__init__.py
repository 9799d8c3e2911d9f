"""Mesh, graph and partition files. `read`, `write` and `detect` choose among the folders."""
