"""What a program's `metis.h` fixes: the widths of its types, and the places of its options.

Copies of METIS that give the same version differ in both, so only the header tells.
"""

import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from engpar_mesh.parallel.errors import InputError

_FIRST = "PTYPE OBJTYPE CTYPE IPTYPE RTYPE DBGLVL"
_LAST = "MINCONN CONTIG COMPRESS CCORDER PFACTOR NSEPS UFACTOR NUMBERING"
#: The options of the releases 5.1.0 and 5.2.1, for a machine that has no header.
_RELEASED = {
    "5.1": f"{_FIRST} NITER NCUTS SEED NO2HOP {_LAST}",
    "5.2": f"{_FIRST} NIPARTS NITER NCUTS SEED NO2HOP ONDISK {_LAST} DROPEDGES",
}
_NEEDED = {"PTYPE", "OBJTYPE", "NCUTS", "SEED", "CONTIG", "UFACTOR", "NUMBERING"}
_WIDTHS = "engpar_mesh_widths IDXTYPEWIDTH REALTYPEWIDTH"


@dataclass(frozen=True)
class MetisHeader:
    #: Its path, or the release that stands in for it.
    source: str
    idx_width: int
    real_width: int
    #: The place of each option in the array.
    options: dict[str, int]

    def __str__(self) -> str:
        widths = f"{self.idx_width}-bit idx_t, {self.real_width}-bit real_t"
        return f"{widths} and the options of {self.source}"


def choose_header(
    compiler: list[str],
    path: Path | None,
    version: str | None,
    idx_width: int | None,
    real_width: int | None,
) -> MetisHeader:
    """The header at `path`, the compiler's own or that of 5.1, changed by what is stated."""
    header = _read(compiler, path) or _released("5.1")
    if version is not None:
        header = replace(header, source=f"METIS {version}", options=_released(version).options)
    widths = idx_width or header.idx_width, real_width or header.real_width
    if path is not None and widths != (header.idx_width, header.real_width):
        raise InputError(f"--metis-header gives {header}; leave out the other width")
    return replace(header, idx_width=widths[0], real_width=widths[1])


def _released(version: str) -> MetisHeader:
    options = {name: place for place, name in enumerate(_RELEASED[version].split())}
    return MetisHeader(f"METIS {version}", 32, 32, options)


def _read(compiler: list[str], path: Path | None) -> MetisHeader | None:
    """Through the preprocessor, since the widths may come from CFLAGS or another header."""
    if path is not None and not path.is_file():
        raise InputError(f"--metis-header must name a metis.h, and {str(path)!r} is no file")
    found = "#if __has_include(<metis.h>)\n#include <metis.h>\n#endif\n"
    done = subprocess.run(
        [*compiler, "-E", *(["-include", str(path.absolute())] if path else []), "-x", "c", "-"],
        input=("" if path else found) + _WIDTHS,
        capture_output=True,
        errors="replace",
    )
    named = re.search(r'^# \d+ "((?:.*/)?metis\.h)"', done.stdout, re.M)
    if path is None and named is None:
        return None
    source = str(path or (named and named[1]))
    code = re.sub(r"^#.*", "", done.stdout, flags=re.M)
    widths, options = re.search(r"engpar_mesh_widths\s+(32|64)\s+(32|64)", code), _options(code)
    if done.returncode or widths is None or not options.keys() >= _NEEDED:
        raise InputError(
            f"{source} does not give METIS 5's options, IDXTYPEWIDTH and REALTYPEWIDTH; name your "
            "program's own with --metis-header, and put any -D flags that it needs in CFLAGS"
        )
    return MetisHeader(source, int(widths[1]), int(widths[2]), options)


def _options(code: str) -> dict[str, int]:
    options, place = {}, -1
    for body in re.findall(r"\benum\b[^{};]*\{([^}]*\bMETIS_OPTION_[^}]*)\}", code)[:1]:
        for name, value in re.findall(r"(\w+)(?:\s*=\s*(\d+))?", body):
            options[name.removeprefix("METIS_OPTION_")] = place = int(value or place + 1)
    return options
