"""CGNS: a tree of nodes, stored as HDF5 or ADF, and the zones that it describes."""
