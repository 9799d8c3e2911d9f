"""What a call from C runs on: this Python, the kernel library and the archive of modules."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from engpar_mesh.kernels.library import PACKAGED
from engpar_mesh.parallel.errors import InputError

_KERNELS, _ARCHIVE = PACKAGED.name, "engpar_mesh_modules.bin"
#: What `install` writes.
FILES = [_KERNELS, _ARCHIVE]

# A host that is Python keeps its own way of finding modules.
_CONNECT = """
import marshal, sys
sys.path[:] = dict.fromkeys({paths!a} + sys.path if is_ours else sys.path + {paths!a})
if is_ours:
    file, reader = open({archive!a}, "rb"), dict(__name__="engpar_mesh_archive")
    exec(marshal.load(file), reader)
    reader["mount"](file)
from engpar_mesh_adapters.native.dispatch import connect
connect(slot, is_ours, {kernels!a})
"""


def header(folder: Path) -> str:
    """The header that ties the bridge to this Python, and to what will be installed there."""
    script = _CONNECT.format(
        paths=_search_path(), archive=str(folder / _ARCHIVE), kernels=str(folder / _KERNELS)
    )
    texts = {
        "LIBPYTHON": _libpython(),
        "PYTHON_EXECUTABLE": sys.executable,
        "CONNECT": f"lambda slot, is_ours: exec({script!r}, dict(slot=slot, is_ours=is_ours))",
    }
    escaped = {
        name: "".join(map("\\{:03o}".format, os.fsencode(str(text))))
        for name, text in texts.items()
    }
    return "".join(f'#define {name} "{text}"\n' for name, text in escaped.items())


def install(folder: Path) -> None:
    """Write the kernel library, compiling it if the package has none, and the archive."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(_search_path())}
    makers = {_KERNELS: "engpar_mesh.kernels.building", _ARCHIVE: f"{__package__}.packing"}
    for name, module in makers.items():
        command = [sys.executable, "-P", "-m", module, str(folder / name)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"could not build {name}: {done.stderr.strip()[-2000:]}")


def _search_path() -> list[str]:
    return [os.path.abspath(path) for path in sys.path[not sys.flags.safe_path :]]


def _libpython() -> Path:
    # conda's Python says that it has no shared library, but ships one.
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so"
    folders = [sysconfig.get_config_var("LIBDIR") or "", Path(sys.base_prefix, "lib")]
    folders += [Path(folder, sysconfig.get_config_var("MULTIARCH") or "") for folder in folders]
    found = [Path(folder, name + end) for folder in folders for end in (".1.0", "")]
    if (
        not any(map(Path.is_file, found))
        or not Path(sysconfig.get_path("include"), "Python.h").is_file()
    ):
        raise InputError(
            f"this Python lacks {name} or Python.h; install them, as with `apt-get install "
            "python3-dev`, or use a Python that was built with --enable-shared"
        )
    return next(filter(Path.is_file, found))
