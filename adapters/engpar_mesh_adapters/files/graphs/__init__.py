"""Files that hold a graph and no mesh: METIS, hMETIS and `.bgd`."""
