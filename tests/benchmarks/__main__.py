"""Run the benchmarks named on the command line, or all of them."""

import sys
from importlib import import_module

from benchmarks.common import DATA

if not DATA.is_dir():
    sys.exit(f"The benchmark meshes are not in {DATA}; set ENGPAR_MESH_DATA (docs/benchmarks.md).")
for name in sys.argv[1:] or [
    "construction",
    "data",
    "distributed",
    "quality",
    "shapes",
    "speed",
    "efforts",
    "scaling",
    "native",
    "dropin",
    "ordering",
    "readers",
    "slices",
]:
    import_module(f"benchmarks.{name}").main()
