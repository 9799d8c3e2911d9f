"""`engpar-mesh build-native`: compile the bridge for the Python that runs this."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import engpar_mesh as em
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.files.support.atomic import atomic_write
from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.source import blame
from engpar_mesh_adapters.native import runtime
from engpar_mesh_adapters.native.metis_header import MetisHeader, choose_header

_HERE = Path(__file__).parent
_LIBRARY = "libengpar_mesh.so"
_DROP_INS = {"libengpar_mesh_metis.so": "dropin.c", "libengpar_mesh_scotch.so": "scotch.c"}
#: EnGPar's other headers, whose declarations are all in one of ours.
_ALIASES = (
    "agi",
    "engpar_input",
    "engpar_diffusive_input",
    "engpar_split_input",
    "engpar_metrics",
    "engpar_weight_input",
    "engpar_coloring_input",
    "engpar_kokkosColoring",
    "engpar_queue",
    "engpar_types",
)
_ALIAS = '#include "engpar.h"\n'


class _Installed(Output):
    """One folder of the prefix: what the package has for it, and the files that are `made`."""

    def __init__(self, main: Path, made: list[str]) -> None:
        super().__init__(main)
        source = _HERE / main.parent.name
        copied = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
        self._files = [self.main.parent / name for name in {*copied, *map(Path, made)}]

    def earlier(self) -> list[Path]:
        """A `parmetis.h` or `ngraph.h` may be the original. Ours all name us, or are an alias."""
        return [path for path in self._files if path != self.main and _is_ours(path)]

    def claimed(self) -> list[Path]:
        return self._files


def _is_ours(path: Path) -> bool:
    if not path.is_file() or "engpar_mesh" in path.name:
        return path.is_file()
    text = path.read_bytes()
    return text == _ALIAS.encode() or re.search(rb"(?i)engpar[-_]mesh", text) is not None


def build_native(
    prefix: Path,
    *,
    metis_header: Path | None = None,
    metis_version: str | None = None,
    idx_width: int | None = None,
    real_width: int | None = None,
) -> MetisHeader:
    """Fill the prefix, and return what the drop-in was built for.

    A failure leaves what was there, and programs that are running go on.
    """
    compiler, prefix = _compiler(), prefix.absolute()
    environment = runtime.header(prefix / "lib")
    metis = choose_header(compiler, metis_header, metis_version, idx_width, real_width)
    options = (f"  METIS_OPTION_{name} = {place}" for name, place in metis.options.items())
    values = {
        "VERSION": em.__version__,
        "IDX_WIDTH": metis.idx_width,
        "IDX_MPI_TYPE": "MPI_INT" if metis.idx_width == 32 else "MPI_INT64_T",
        "REAL_WIDTH": metis.real_width,
        "REAL_TYPE": "float" if metis.real_width == 32 else "double",
        "REAL_MPI_TYPE": "MPI_FLOAT" if metis.real_width == 32 else "MPI_DOUBLE",
        "METIS_OPTIONS": ",\n".join(options),
    }
    with blame(prefix):
        for folder in ("include", "lib"):
            (prefix / folder).mkdir(parents=True, exist_ok=True)
    with (
        atomic_write(
            _Installed(prefix / "include" / "engpar_mesh.h", [f"{a}.h" for a in _ALIASES])
        ) as header,
        atomic_write(
            _Installed(prefix / "lib" / _LIBRARY, [*_DROP_INS, *runtime.FILES])
        ) as library,
        TemporaryDirectory() as scratch,
    ):
        _fill_in(_HERE / "include", header.parent, values)
        _fill_in(_HERE / "lib", library.parent, values)
        for name in _ALIASES:
            header.with_name(f"{name}.h").write_text(_ALIAS)
        Path(scratch, "environment.h").write_text(environment)
        folders = [
            header.parent,
            scratch,
            sysconfig.get_path("include"),
            sysconfig.get_path("platinclude"),
        ]
        flags = [*compiler, *(f"-I{folder}" for folder in folders)]
        sources = [_HERE / "bridge" / name for name in ("bridge.c", "interface.c", "engpar.c")]
        _link(flags, [*sources, "-ldl", "-lm"], library, prefix)
        places = " ".join(f"{name}={place}" for name, place in metis.options.items())
        flags += [
            f"-DIDX_TYPE=int{metis.idx_width}_t",
            f"-DREAL_WIDTH={metis.real_width}",
            f'-DMETIS_OPTIONS="{places}"',
        ]
        for name, source in _DROP_INS.items():
            inputs: list[Path | str] = [_HERE / "bridge" / source, library, "-ldl"]
            _link(flags, inputs, library.with_name(name), prefix)
        runtime.install(library.parent)
    return metis


def _compiler() -> list[str]:
    if sys.platform != "linux":
        raise InputError("build-native needs Linux")
    command = shlex.split(os.environ.get("CC") or "cc")
    if not command or not shutil.which(command[0]):
        raise InputError(
            f"the C compiler {shlex.join(command)!r} is not found; install one, as with "
            "`apt-get install gcc`, or name one in the variable CC"
        )
    return [
        *command,
        *shlex.split(os.environ.get("CFLAGS", "")),
        "-O2",
        "-fPIC",
        "-shared",
        "-pthread",
    ]


def _fill_in(source: Path, target: Path, values: dict[str, object]) -> None:
    for path in filter(Path.is_file, source.rglob("*")):
        text, copy = path.read_text(), target / path.relative_to(source)
        for name, value in values.items():
            text = text.replace(f"@{name}@", str(value))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text)


def _link(flags: list[str], inputs: list[Path | str], library: Path, prefix: Path) -> None:
    # With its whole path for a name, a program finds the library with no rpath and no variable.
    name: list[Path | str] = ["-Xlinker", "-soname", "-Xlinker", prefix / "lib" / library.name]
    done = subprocess.run([*flags, "-o", library, *name, *inputs], capture_output=True, text=True)
    if done.returncode:
        raise InputError(
            f"{flags[0]} could not build {library.name}: {done.stderr.strip()[-2000:]}"
        )
