"""Hatchling's hook, which puts the kernel library in a wheel or an editable install."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LIBRARY = "engpar_mesh/kernels/libengpar_mesh_kernels.so"


class KernelLibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    """Without a C compiler to link the library, the package still works, through numba."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
        if sys.platform != "linux" or not shutil.which(compiler[0]):
            return
        command = [sys.executable, "-m", "engpar_mesh.kernels.building"]
        if subprocess.run(command, cwd=self.root).returncode:
            self.app.display_warning("The kernels were not built; they will compile on first use.")
        elif version != "editable":
            build_data["artifacts"].append(_LIBRARY)
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
