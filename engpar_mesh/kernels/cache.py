"""Kernels that the library lacks: compiled on first use, kept on disk, and loaded by LLVM.

A cache that is stale, damaged, full or read-only costs time at most. Loading writes nothing.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from engpar_mesh.kernels.sources import name_of, symbol_of

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_loading = threading.Lock()


def load(function: Callable[..., Any], announce: Callable[[], None]) -> int:
    """The address of the kernel's entry point. `announce` is called before any wait."""
    with _loading:
        engine, symbol = _engine(), symbol_of(function)
        if not engine.get_function_address(symbol):
            engine.add_object_file(llvm.ObjectFileRef.from_data(cached_code(function, announce)))
            engine.finalize_object()
        return int(engine.get_function_address(symbol))


def cached_code(function: Callable[..., Any], announce: Callable[[], None]) -> bytes:
    """The kernel's object file. One process compiles it while the others wait."""
    settings = f"{_processor()} {os.environ.get('NUMBA_BOUNDSCHECK')} {llvm.get_process_triple()}"
    stem = f"{name_of(function)}.{hashlib.sha256(settings.encode()).hexdigest()[:8]}"
    name = f"{stem}.{symbol_of(function).rpartition('_')[2]}.o"
    if code := _stored(name):
        return code
    announce()
    with _locked(stem) as folder:
        if code := _stored(name):
            return code
        from engpar_mesh.kernels.jit import object_code

        code = object_code(function, _machine())
        if folder is not None:
            with suppress(OSError):
                for older in folder.glob(f"{stem}.*.o"):
                    older.unlink()
                (folder / name).write_bytes(hashlib.sha256(code).digest() + code)
        return code


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "engpar-mesh")]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).with_name("__pycache__"), Path(users, "engpar-mesh")]


def _stored(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            data = (folder / name).read_bytes()
            if hashlib.sha256(code := data[_CHECKSUM_SIZE:]).digest() == data[:_CHECKSUM_SIZE]:
                return code
    return None


@contextmanager
def _locked(stem: str) -> Iterator[Path | None]:
    """The first folder that is writable, once no other process is compiling this kernel there."""
    with ExitStack() as stack:
        for folder in _folders():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context((folder / f"{stem}.lock").open("a"))
            except OSError:
                continue
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):  # some cluster file systems have no locks
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder
            return
        yield None


@cache
def _processor() -> tuple[str, str]:
    """Its name and features: this machine's, unless numba is told to compile for another."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    model = "jitdefault" if sys.platform == "win32" else "default"
    return target.create_target_machine(*_processor(), opt=3, reloc="pic", codemodel=model)


@cache
def _engine() -> Any:
    # With that memory manager a kernel's code and constants lie together, as in a library.
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(), use_lmm=True)
