"""Ways to build a mesh from the forms that files keep it in: faces, lattices and pieces."""
