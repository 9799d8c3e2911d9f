"""MED, the HDF5 format of Salome and Code_Aster, in versions 2 to 4."""
