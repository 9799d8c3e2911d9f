"""Writing the archive that `archive.py` reads: `python -m ...native.packing ARCHIVE`.

That is a process of its own, so that what it has imported is what a call from C may need.
"""

import marshal
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from io import BytesIO
from pathlib import Path

import engpar_mesh as em
from engpar_mesh_adapters.native import archive

_OURS = ("engpar_mesh", "engpar_mesh_adapters")
#: What calls import only once they need it.
_LATE = (
    "mpi4py.run",
    "numpy.ma",
    "numpy.random",
    "pymetis",
    "scipy.optimize",
    "scipy.sparse.csgraph",
)
_STANDARD = "the standard library"


def _modules() -> Iterator[tuple[str, str]]:
    """The name and path of each module of ours, and of those that they import."""
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{found.name}")
    for name in (*_LATE, *(getattr(em, public).__module__ for public in em.__all__)):
        import_module(name)
    for name, module in list(sys.modules.items()):
        spec = vars(module).get("__spec__")
        if (
            spec
            and spec.name == name
            and type(spec.loader) in (SourceFileLoader, ExtensionFileLoader)
        ):
            yield name, spec.origin
    for package in _OURS:
        folder = Path(sys.modules[package].__path__[0])
        for path in folder.rglob("*.py"):
            name = ".".join(path.relative_to(folder.parent).with_suffix("").parts)
            yield name.removesuffix(".__init__"), str(path)


def _package(name: str) -> str:
    top = name.partition(".")[0]
    return _STANDARD if top in sys.stdlib_module_names else top


def _pack(target: Path) -> None:
    modules = {name: (path, _package(name)) for name, path in _modules()}
    installed = tuple(sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib"))
    stamps = {_STANDARD: {os.__file__: archive.stamp(os.__file__)}}
    entries, code, sources = BytesIO(), {}, {}

    def added(data: bytes) -> archive.Span:
        return entries.tell(), entries.write(data)

    for name, (path, package) in modules.items():
        # An installer rewrites a whole package, so one file tells. Elsewhere any may be edited.
        if package != _STANDARD and (name == package or not path.startswith(installed)):
            stamps.setdefault(package, {})[path] = archive.stamp(path)
        if path.endswith(".py"):
            code[path] = added(marshal.dumps(SourceFileLoader(name, path).get_code(name)))
        if package == "engpar_mesh":
            sources[path] = added(Path(path).read_bytes())
    # A namespace package has no file of its own to tell by.
    modules = {name: place for name, place in modules.items() if place[1] in stamps}
    reader = SourceFileLoader(archive.__name__, archive.__file__).get_code(archive.__name__)
    index = marshal.dumps((modules, stamps, code, sources))
    target.write_bytes(
        marshal.dumps(reader) + marshal.dumps(len(index)) + index + entries.getvalue()
    )


if __name__ == "__main__":
    _pack(Path(sys.argv[1]))
