"""What a kernel's machine code depends on. Code is stored under a digest of all of it.

A kernel compiles in the functions and constants of other files, so the digest covers every source
that its module imports, directly or not. Those include the compiler's own, in this folder.
"""

import hashlib
import pkgutil
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

_IMPORT = re.compile(rb"from (engpar_mesh[\w.]*) import (\([^)]*|.*)")


def name_of(function: Callable[..., object]) -> str:
    """A name that no other kernel has."""
    return f"{function.__module__}.{function.__name__}"


def symbol_of(function: Callable[..., object]) -> str:
    """The name of the kernel's entry point. Code from other sources has another."""
    return f"{name_of(function).replace('.', '_')}_{_digest(function.__module__)}"


@cache
def _digest(module: str) -> str:
    waiting, hashes = [(module, "")], {}
    while waiting:
        origin, names = waiting.pop()
        if (source := _read(origin)) is None:  # a package, so the names may be modules
            waiting += [(f"{origin}.{name}", "") for name in re.findall(r"\w+", names)]
        elif origin not in hashes:
            hashes[origin], imports = source
            waiting += imports
    # An entry point knows where an object's fields begin, which free-threaded Python changes.
    return hashlib.sha256(b"".join([b"%d" % object.__basicsize__, *hashes.values()])).hexdigest()[
        :16
    ]


@cache
def _read(module: str) -> tuple[bytes, list[tuple[str, str]]] | None:
    """A hash of a module's source, and what it imports from which of our modules."""
    package, *path = module.split(".")
    if not package.startswith("engpar_mesh"):  # a kernel in a test or a script
        source = Path(str(sys.modules[module].__file__)).read_bytes()
    else:
        try:
            source = pkgutil.get_data(package, "/".join(path) + ".py") or b""
        except FileNotFoundError:
            return None
    imports = [(origin.decode(), names.decode()) for origin, names in _IMPORT.findall(source)]
    return hashlib.sha256(source).digest(), imports
