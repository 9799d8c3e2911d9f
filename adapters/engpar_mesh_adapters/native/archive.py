"""Importing from the one file of Python modules that `build-native` packs.

On a cluster's file system, thousands of ranks that each open hundreds of files start slowly. The
archive holds this module's code, an index, and then the modules' code, all marshalled. It is no
zip file, because packages with extension modules cannot be imported from one.

A module keeps its real path, so what the archive lacks is imported as usual. So is the whole of a
package that has changed since it was packed. This module imports only what Python starts with.
"""

import marshal
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder, SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import BinaryIO

#: Where an entry begins after the index, and its size.
Span = tuple[int, int]
#: A file's size, and the second in which it was written.
Stamp = tuple[int, int] | None


def stamp(path: str) -> Stamp:
    """Whole seconds, which is all that a container's image may keep."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)


def mount(file: "BinaryIO") -> None:
    """Serve imports from the archive, which has been read up to its index."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Archive(file))


class _Archive:
    def __init__(self, file: "BinaryIO") -> None:
        #: By module, its path and package; by package, its files' stamps; by path, the entries.
        self._modules: dict[str, tuple[str, str]]
        self._stamps: dict[str, dict[str, Stamp]]
        self.code: dict[str, Span]
        self.sources: dict[str, Span]
        index = file.read(marshal.load(file))
        self._modules, self._stamps, self.code, self.sources = marshal.loads(index)
        self._file, self._start = file, file.tell()
        self._is_unchanged: dict[str, bool] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        origin, package = self._modules[name]
        if package not in self._is_unchanged:
            stamps = self._stamps[package]
            self._is_unchanged[package] = all(stamp(one) == stamps[one] for one in stamps)
        if not self._is_unchanged[package]:
            return None
        loader = _Loader(name, origin, self) if origin in self.code else None
        return spec_from_file_location(name, origin, loader=loader)

    def read(self, span: Span) -> bytes:
        return os.pread(self._file.fileno(), span[1], self._start + span[0])


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, archive: _Archive) -> None:
        super().__init__(name, path)
        self._archive = archive

    def get_code(self, fullname: str) -> "CodeType":
        code: CodeType = marshal.loads(self._archive.read(self._archive.code[self.path]))
        return code

    def get_data(self, path: str) -> bytes:
        """The kernels' digests are made from their sources."""
        span = self._archive.sources.get(path)
        return super().get_data(path) if span is None else self._archive.read(span)
