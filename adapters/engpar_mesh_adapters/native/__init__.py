"""C, C++ and Fortran: the bridge's source, its build, and the Python that it calls."""
