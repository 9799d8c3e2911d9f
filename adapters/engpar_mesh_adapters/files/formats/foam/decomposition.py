"""The list of each cell's processor, which `decomposePar` reads with its `manual` method."""

import re
from itertools import accumulate, islice
from pathlib import Path

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.foam.settings import Settings, read_settings
from engpar_mesh_adapters.files.formats.foam.stream import opened
from engpar_mesh_adapters.files.support.source import BadFile, quoted

_TOP_LEVEL_CONSTRAINTS = (
    b"preserveBaffles preservePatches preserveFaceZones singleProcessorFaceSets".split()
)
_OFF = b"false off no none n f 0".split()
_USE_SCOTCH = (
    "set `method scotch;`, run `engpar-mesh build-native PREFIX`, and start decomposePar with "
    "LD_PRELOAD=PREFIX/lib/libengpar_mesh_scotch.so"
)


def is_decomposition(path: Path) -> bool:
    """Whether the name is `cellDecomposition`, or one like `cellDecomposition64`."""
    return re.fullmatch(r"cellDecomposition[\w-]*(\.\d+)?(\.gz)?", path.name, re.ASCII) is not None


def read_decomposition(path: Path) -> Array:
    with opened(path) as file:
        if file.kind != "labelList":
            raise BadFile(f"it is of class {file.kind!r}, but a decomposition is a labelList")
        return file.labels()


def frame(name: str, count: int) -> tuple[bytes, bytes]:
    """What stands before and after the lines of labels."""
    entries = f"version 2.0; format ascii; class labelList; object {name};"
    return b"FoamFile { %b }\n\n%d\n(\n" % (entries.encode(), count), b")\n"


def dictionary_lines(path: Path, nparts: int) -> str:
    """What `system/decomposeParDict` needs to use this file."""
    name = path.name.removesuffix(".gz")
    return f'numberOfSubdomains {nparts};\nmethod manual;\nmanualCoeffs {{ dataFile "{name}"; }}'


def check_manual_method(mesh: Path) -> None:
    """Refuse a `polyMesh` folder whose case `decomposePar` cannot split by a list."""
    folder = mesh.absolute().parent
    case = next((one for one in folder.parents[:2] if (one / "system").is_dir()), None)
    if case is None:
        return
    region = "" if folder.parent == case else folder.name
    regions = read_settings(case / "constant" / "regionProperties", case).get(b"regions", [])
    names = _region_names(list(regions))
    if not region and len(names) > 1 and b"region0" not in names:
        raise BadFile(
            f"this case has the regions {quoted(b' '.join(names))}, and decomposePar takes each by "
            f"itself; {_USE_SCOTCH}, or run `splitMeshRegions -cellZones -overwrite` and then "
            "partition each constant/REGION/polyMesh into constant/REGION/cellDecomposition"
        )
    choices = (case / "system" / name / "decomposeParDict" for name in (region, ""))
    for path in islice(filter(Path.is_file, choices), 1):
        if constraints := _constraints(read_settings(path, case)):
            raise BadFile(
                f"{path.relative_to(case)} has the constraints {quoted(b' '.join(constraints))}, "
                f"on which decomposePar's manual method aborts; {_USE_SCOTCH}"
            )


def _region_names(words: list[bytes]) -> list[bytes]:
    """From a list such as (fluid (air water) solid 1(wall))."""
    depths = accumulate((word == b"(") - (word == b")") for word in words)
    return [word for word, depth in zip(words, depths, strict=True) if depth == 2 and word != b"("]


def _constraints(settings: Settings) -> list[bytes]:
    listed = settings.get(b"constraints", {})
    enabled = [
        name
        for name, entry in (listed.items() if isinstance(listed, dict) else ())
        if isinstance(entry, dict) and b"".join(entry.get(b"enabled", [])) not in _OFF
    ]
    return enabled + [name for name in _TOP_LEVEL_CONSTRAINTS if name in settings]
