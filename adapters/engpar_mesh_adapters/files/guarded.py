"""meshio's readers, kept from printing, hanging and returning part of a mesh."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from meshio._helpers import reader_map

from engpar_mesh_adapters.files.contents import Contents
from engpar_mesh_adapters.files.meshes import to_contents
from engpar_mesh_adapters.files.meshio_tables import extend_meshio
from engpar_mesh_adapters.files.source import BadFile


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
    except BadFile:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:200]
        raise BadFile(f"{failure} ({cause})") from error


def read_guarded(path: Path, file_format: str) -> Contents:
    """The file as meshio reads it."""
    with silenced(f"it is cut off, damaged or not in {file_format} format"):
        return to_contents(reader_map[file_format](str(path)))
