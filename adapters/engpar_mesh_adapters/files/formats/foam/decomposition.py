"""The list of each cell's processor, which `decomposePar` reads with its `manual` method."""

import re
from pathlib import Path

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.foam.stream import opened
from engpar_mesh_adapters.files.support.source import BadFile


def is_decomposition(path: Path) -> bool:
    """Whether the name is `cellDecomposition`, or one like `cellDecomposition64`."""
    return re.fullmatch(r"cellDecomposition[\w-]*(\.\d+)?(\.gz)?", path.name, re.ASCII) is not None


def read_decomposition(path: Path) -> Array:
    with opened(path) as file:
        if file.kind != "labelList":
            raise BadFile(f"it is of class {file.kind!r}, but a decomposition is a labelList")
        return file.labels()


def framed(name: str, lines: bytes, count: int) -> bytes:
    """The file, given its lines of labels."""
    entries = f"version 2.0; format ascii; class labelList; object {name};"
    return b"FoamFile { %b }\n\n%d\n(\n%b)\n" % (entries.encode(), count, lines)


def dictionary_lines(path: Path, nparts: int) -> str:
    """What `system/decomposeParDict` needs to use this file."""
    name = path.name.removesuffix(".gz")
    return f'numberOfSubdomains {nparts};\nmethod manual;\nmanualCoeffs {{ dataFile "{name}"; }}'
