"""`LocalMesh`, the one mesh type: its checks, its encoding in arrays, and meshio in and out."""
