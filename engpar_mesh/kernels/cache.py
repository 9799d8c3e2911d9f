"""Compiled kernels on disk. A cache that is stale, damaged or full costs time, and nothing else.

Numba watches only a kernel's own file, though it compiles in the functions and constants of others.
Here a kernel's files are named after every source that its module imports, directly or not.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^ *from (engpar_mesh[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, in the package's folder or else the user's. Raises if neither is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._folder = Path(self.cache_path)
        module = function.__module__.rpartition(".")[2]
        self._kernel = f"{module}.{function.__name__}.{sys.implementation.cache_tag}"
        digest = _digest(function.__module__)
        self._current = f"{self._kernel}-{digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, self._current, digest)

    @property
    def is_empty(self) -> bool:
        return not (self._folder / f"{self._current}.nbi").exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other process that is compiling this kernel."""
        with ExitStack() as stack:
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):  # some cluster file systems have no locks
                    lock = stack.enter_context((self._folder / f"{self._kernel}.lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def load_overload(self, signature: object, context: object) -> object:
        """The compiled kernel, or None.

        Numba would first import all that it can compile, which loading does not need.
        """
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            self._remove(self._folder.glob(f"{self._current}.*"))
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        """Keep the kernel if there is room, in place of those from older sources."""
        versions = self._folder.glob(f"{self._kernel}-*")
        self._remove(path for path in versions if not path.name.startswith(self._current))
        with suppress(Exception):
            self._save_overload(signature, compiled)

    @staticmethod
    def _remove(paths: Iterator[Path]) -> None:
        with suppress(OSError):
            for path in paths:
                path.unlink()


@cache
def _digest(module: str) -> str:
    waiting, sources = [module], {}
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imports = _read(name)
            waiting += imports
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(b"\0".join([settings, *sources.values()])).hexdigest()[:16]


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's source, and the names in it that may be our modules. A package has neither."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imports = []
    for origin, names in _IMPORT.findall(source):
        imports += [origin, *(origin + b"." + name for name in re.findall(rb"\b[a-z]\w*", names))]
    return source, [name.decode() for name in imports]
