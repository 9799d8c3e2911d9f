"""Which format a file is in."""

import re
from pathlib import Path

import meshio

from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells.meshio_internals import reader_map
from engpar_mesh_adapters.files.formats.exodus.reader import EXODUS_SUFFIXES
from engpar_mesh_adapters.files.formats.foam.reader import mesh_folder
from engpar_mesh_adapters.files.support.source import BadFile, quoted, read_head, with_lf

_OURS = {".pvtu": "pvtu", ".msh2": "gmsh", ".msh4": "gmsh", ".gmsh": "gmsh", ".ucd": "avsucd"}
_OURS |= dict.fromkeys(EXODUS_SUFFIXES, "exodus") | {".foam": "openfoam", ".openfoam": "openfoam"}
_OURS |= {".pvd": "pvd"}
_GRAPHS = (".graph", ".hgr", ".bgd")
#: How a file of each format starts, after comments. That is enough where the extension is unknown.
_SIGNATURES = {
    "gmsh": rb"\$(MeshFormat|Comments|NOD)\b",
    "su2": rb"(NDIME|NZONE)\s*=",
    "medit": rb"MeshVersionFormatted",
    "mfem": rb"MFEM ",
    "pvtu": rb"(<[?!][^>]*>\s*)*+<VTKFile[^>]*[\"']PUnstructuredGrid",
    "pvd": rb"(<[?!][^>]*>\s*)*+<VTKFile[^>]*[\"']Collection",
    "vtu": rb"(<[?!][^>]*>\s*)*+<VTKFile",
}
#: Decks have no header, but their first cards tell.
_ABAQUS = rb"(\*\*[^\n]*+\s*+)*+\*[ \t]*(heading|node|element|include|part|preprint)\b"
_NASTRAN = rb".*?^[ \t]*(BEGIN +BULK|CEND\b|GRID\*? *[,\t]|GRID[* ] {3,}\d)"
#: Formats that share an extension, by the start that is enough to tell them apart.
_SHARED = {
    ".msh": {"ansys": rb"\(", "abaqus": _ABAQUS},
    ".mesh": {"metis": rb"\d+[ \t\d]*\n"},
    ".inp": {"avsucd": rb"(\d+[ \t]+){4}\d+\s", "abaqus": rb"\*|(?!%b).*?^[ \t]*\*" % _NASTRAN},
    ".dat": {"permas": rb"(![^\n]*+\s*+)*+\$(ENTER|STRUCTURE)\b", "nastran": rb"\$|" + _NASTRAN},
}
_SHARED[".inp"]["nastran"] = _NASTRAN
_SHARED[".dat"]["tecplot"] = rb"(TITLE|VARIABLES|FILETYPE|ZONE)\b"
_EXPECTED = {".msh": "Gmsh, Fluent or Abaqus", ".mesh": "Medit or METIS"}
_EXPECTED |= {".inp": "Abaqus, AVS-UCD or Nastran", ".dat": "Nastran, Tecplot or PERMAS"}
_NAME_IT = "name its format with --format, or in Python with file_format"


def formats_by_extension(path: Path) -> list[str]:
    """The formats that the name suggests, in upper or lower case."""
    for suffix in ("".join(path.suffixes[-2:]).lower(), path.suffix.lower()):
        if suffix in _OURS:
            return [_OURS[suffix]]
        if suffix in meshio.extension_to_filetypes:
            return list(meshio.extension_to_filetypes[suffix])
    return []


def is_foam_case(path: Path, file_format: str | None = None) -> bool:
    """A case is a folder, or an empty file that stands for one, so it has no header."""
    if file_format is not None:
        return str(file_format).lower() == "openfoam"
    if path.is_dir():
        return bool(mesh_folder(path)) or (path / "system" / "controlDict").is_file()
    return formats_by_extension(path) == ["openfoam"]


def mesh_format(path: Path, file_format: str | None = None) -> str:
    """The format that was asked for, or else the one that the header and the name show."""
    if is_foam_case(path, file_format):
        return "openfoam"
    head = read_head(path)
    if file_format is not None:
        return _named(file_format)
    suffix = path.suffix.lower()
    known = [name for name in formats_by_extension(path) if name in _readable()]
    decks = {} if known else {"abaqus": _ABAQUS, "nastran": _NASTRAN}
    shown = _format_of_header(head, _SHARED.get(suffix, decks))
    if shown == "mfem":
        raise BadFile("MFEM meshes are not supported; save it with Mesh::PrintVTK")
    if shown and known and shown not in (*known, *_SHARED.get(suffix, ())):
        raise BadFile(
            f"its header is that of {shown} format, but its name ends in {path.suffix}; "
            f"rename it, or {_NAME_IT}"
        )
    if shown:
        return shown
    if suffix in _SHARED:
        raise BadFile(
            f"it starts with {quoted(head)}, which no {_EXPECTED[suffix]} mesh does; "
            f"if it is a mesh, {_NAME_IT}"
        )
    if suffix in _GRAPHS:
        raise BadFile("this is a graph, not a mesh; read it with read_graph or load_graph")
    if not known:
        raise BadFile(
            f"no mesh format is known by the extension {path.suffix!r}; "
            f"rename the file, or {_NAME_IT}: {', '.join(_readable())}"
        )
    return known[0]


def _format_of_header(head: bytes, others: dict[str, bytes]) -> str | None:
    if head.lstrip().lower().startswith(b"# vtk datafile"):
        return "vtk"
    start = re.sub(rb"\A(\s*[%#][^\r\n]*)*+\s*", b"", with_lf(head))
    flags = re.IGNORECASE | re.DOTALL | re.MULTILINE
    signatures = _SIGNATURES | others
    return next((name for name in signatures if re.match(signatures[name], start, flags)), None)


def _readable() -> list[str]:
    return sorted({*reader_map, "metis", "openfoam", "pvd", "pvtu"})


def _named(file_format: str) -> str:
    name = {"gmsh22": "gmsh", "vtk42": "vtk", "vtk51": "vtk"}.get(
        str(file_format).lower(), str(file_format).lower()
    )
    if name not in _readable():
        raise InputError(
            f"file_format must be one of {', '.join(_readable())}, not {file_format!r}"
        )
    return name
