"""Readers and writers of mesh, graph and partition files."""
