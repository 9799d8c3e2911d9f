"""VTK's XML formats: `.vtu` files and `.pvtu` sets."""
