"""The mesh formats that meshio parses for us, and our guards against what it gets wrong."""
