"""VTK's formats: `.vtu` files, `.pvtu` sets and legacy `.vtk` files."""
