"""Making the library of all kernels: `python -m engpar_mesh.kernels.building [COPY]`.

That is a process of its own, because numba chooses its processor once, as it is imported.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engpar_mesh.kernels.compiling import KERNELS
from engpar_mesh.kernels.library import PACKAGED
from engpar_mesh.kernels.sources import symbol_of

_PACKAGE = Path(__file__).parents[1]
# Each compiles the inlined functions anew, and a cluster's login node is shared.
_MOST_WORKERS = 4


def all_kernels() -> list[Callable[..., Any]]:
    """Every kernel of the package, wherever it is."""
    for path in sorted(_PACKAGE.rglob("*.py")):
        if b"\n@kernel" in path.read_bytes():
            import_module(".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts))
    return KERNELS


def _build(library: Path) -> None:
    """Leave a library of today's sources at this path, and in the package if that is writable."""
    kernels = all_kernels()
    with TemporaryDirectory() as scratch:
        made = PACKAGED if _has_all(PACKAGED, kernels) else _link(kernels, Path(scratch))
        for target in {library.absolute(), PACKAGED} - {made}:
            if target != PACKAGED or os.access(PACKAGED.parent, os.W_OK):
                _replace(target, made)


def _has_all(library: Path, kernels: list[Callable[..., Any]]) -> bool:
    try:
        opened = ctypes.CDLL(str(library))
    except OSError:
        return False
    return all(hasattr(opened, symbol_of(kernel)) for kernel in kernels)


def _link(kernels: list[Callable[..., Any]], folder: Path) -> Path:
    objects, library = [folder / f"{symbol_of(one)}.o" for one in kernels], folder / PACKAGED.name
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(kernels))
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        list(pool.map(_compile, range(len(kernels)), objects))
    compiler = shlex.split(os.environ.get("CC") or "cc")
    subprocess.run([*compiler, "-shared", "-s", "-o", library, *objects, "-lm"], check=True)
    ctypes.CDLL(str(library))  # raises if a kernel calls one of numba's own functions
    return library


def _compile(number: int, target: Path) -> None:
    from engpar_mesh.kernels.cache import cached_code

    target.write_bytes(cached_code(KERNELS[number], lambda: None))


def _replace(target: Path, source: Path) -> None:
    """By a rename, because programs that are running have the old file mapped."""
    with TemporaryDirectory(dir=target.parent) as folder:
        os.replace(shutil.copy(source, folder), target)


if __name__ == "__main__":
    # Any processor of this architecture can run the result.
    os.environ.update(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    os.environ.pop("NUMBA_BOUNDSCHECK", None)
    _build(Path(sys.argv[1]) if sys.argv[1:] else PACKAGED)
