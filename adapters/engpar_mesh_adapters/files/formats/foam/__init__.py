"""OpenFOAM: a case's `polyMesh`, and the `cellDecomposition` that `decomposePar` takes."""
