"""Gmsh's MSH format, versions 2 and 4, as text or binary."""
