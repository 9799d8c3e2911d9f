"""meshio's readers, kept from printing, hanging and returning part of a mesh."""

import codecs
import gzip
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import meshio

from engpar_mesh.parallel.errors import MeshFileError
from engpar_mesh_adapters.cells.meshio_internals import read_binary_buffer, reader_map, ugrid
from engpar_mesh_adapters.cells.types import extend_meshio
from engpar_mesh_adapters.files.support.source import (
    BadFile,
    missing_package,
    read_head,
    read_text,
)
from engpar_mesh_adapters.files.via_meshio import pitfalls
from engpar_mesh_adapters.model.checks import BadMesh
from engpar_mesh_adapters.model.conversion import from_meshio
from engpar_mesh_adapters.model.mesh import LocalMesh

T = TypeVar("T")

#: What meshio prints when it goes on without some of the cells.
_LOSS = re.compile(
    r"Unknown geomtype[^.]*|End-of-file[^.]*"
    r"|meshio doesn't know Gmf(Triangles|Quadri|Tetra|Prisms|Pyramids|Hexa|Poly)\w* type"
)
_MOST_READS_AT_END = 100


class _Bounded(io.FileIO):
    """A file that fails when it is read over and over at its end, as meshio would for ever."""

    _reads_at_end = 0

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        self._reads_at_end = 0 if count else self._reads_at_end + 1
        if self._reads_at_end > _MOST_READS_AT_END:
            raise BadFile("the file ends too soon; it is cut off")
        return count


@contextmanager
def silenced(failure: str) -> Iterator[io.StringIO]:
    """Collect what meshio prints, and raise whatever stops it as a `BadFile`."""
    extend_meshio()
    printed = io.StringIO()
    try:
        with (
            redirect_stdout(printed),
            redirect_stderr(printed),
            warnings.catch_warnings(action="ignore"),
        ):
            yield printed
    except (BadFile, BadMesh, MeshFileError):
        raise
    except ImportError as error:
        raise missing_package(error.name) from error
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:200]
        raise BadFile(f"{failure} ({cause})") from error


def read_guarded(path: Path, file_format: str) -> LocalMesh:
    """The file as meshio reads it, if that is right."""
    failure = f"meshio cannot read it as {file_format}; if it is whole, convert it to .vtu or .msh"
    with silenced(failure) as printed:
        pitfalls.check_before(path, file_format)
        parsed = _OPENERS.get(file_format, _by_name)(path, file_format)
        mesh = pitfalls.mend(
            from_meshio(pitfalls.mend_sets(parsed, file_format)), path, file_format
        )
    if loss := _LOSS.search(" ".join(printed.getvalue().split())):
        raise BadFile(f"meshio would skip cells ({loss[0]}); convert the file to .vtu or .msh")
    return mesh


def _by_name(path: Path, file_format: str) -> meshio.Mesh:
    return reader_map[file_format](str(path))


def _as_bytes(path: Path, read: Callable[[Any], T]) -> T:
    with io.BufferedReader(_Bounded(path)) as file:
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        return read(file)


def _as_text(text: bytes, read: Callable[[Any], meshio.Mesh]) -> meshio.Mesh:
    """numpy's `fromfile` needs a real file."""
    with TemporaryDirectory() as folder:
        (clean := Path(folder, "clean")).write_bytes(text)
        return _as_bytes(clean, lambda file: read(io.TextIOWrapper(file, "utf-8")))


def _binary(path: Path, file_format: str) -> meshio.Mesh:
    return _as_bytes(path, reader_map[file_format])


def _text(path: Path, file_format: str) -> meshio.Mesh:
    is_packed = read_head(path).startswith(b"\x1f\x8b")
    text = gzip.decompress(path.read_bytes()) if is_packed else read_text(path)
    return _as_text(pitfalls.prepare(text, file_format), reader_map[file_format])


def _binary_medit(path: Path, _: str) -> meshio.Mesh:
    return _as_bytes(path, read_binary_buffer)


def _stl(path: Path, file_format: str) -> meshio.Mesh:
    head = read_head(path)
    if b"\0" in head:
        if path.stat().st_size != 84 + 50 * int.from_bytes(head[80:84], "little"):
            raise BadFile("its size is not that of the triangles it announces; it is cut off")
        return _by_name(path, file_format)
    with TemporaryDirectory() as folder:
        (clean := Path(folder, "clean")).write_bytes(pitfalls.prepare(read_text(path), file_format))
        return _by_name(clean, file_format)


def _ugrid_mesh(path: Path, _: str) -> meshio.Mesh:
    kind = ugrid.determine_file_type(path.name.lower())
    return _as_bytes(path, lambda file: ugrid.read_buffer(file, kind))


_OPENERS: dict[str, Callable[[Path, str], meshio.Mesh]] = {
    **dict.fromkeys(["ansys", "neuroglancer"], _binary),
    **dict.fromkeys(["avsucd", "netgen", "permas", "tecplot", "wkt"], _text),
    "medit": _binary_medit,
    "stl": _stl,
    "ugrid": _ugrid_mesh,
}
