"""What a mesh file holds, whatever its format, and the ways to check, merge and convert it."""
