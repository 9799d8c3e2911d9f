"""The `engpar-mesh` command."""
