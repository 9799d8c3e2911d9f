"""Output that appears whole or not at all, from one job at a time."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.files.support.locks import locked
from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, blame
from engpar_mesh_adapters.files.support.staging import Staging


@contextmanager
def atomic_write(output: Output | PathLike) -> Iterator[Path]:
    """Yield a path to write to, which becomes the main file if the block succeeds.

    A set's members are written beside it, and move with it. On a failure nothing changes.
    """
    output = output if isinstance(output, Output) else Output(output)
    with blame(output.path), _staging(output) as staging:
        yield staging.folder / output.main.name
        staging.commit()


@contextmanager
def staged_together(comm: Comm, output: Output) -> Iterator[Path]:
    """`atomic_write` for a set that all ranks write.

    Collective. The block must fail on all ranks or on none.
    """
    with ExitStack() as stack:
        with comm.together():
            main = stack.enter_context(atomic_write(output)) if comm.rank == 0 else Path()
        yield comm.bcast(main)
        with comm.together():
            stack.close()


@contextmanager
def staged_by(ranks: Ranks, output: Output) -> Iterator[Path]:
    """`staged_together` for a block that may fail on any of the ranks."""
    comm = ranks.healthy()
    with staged_together(comm, output) as main, ranks.failing_together(), blame(output.path):
        yield main


def is_shared(comm: Comm, path: PathLike) -> bool:
    """Whether all ranks see the folder of an output, and not each one of its own. Collective."""
    output = Output(path)
    with ExitStack() as stack:
        with comm.together(), blame(output.path):
            folder = stack.enter_context(_staging(output)).folder if comm.rank == 0 else Path()
        return not comm.any(not comm.bcast(folder).is_dir())


def check_writable(output: Output | PathLike) -> None:
    """Raise `MeshFileError` now if `atomic_write` could not start."""
    output = output if isinstance(output, Output) else Output(output)
    with blame(output.path), _staging(output):
        pass


@contextmanager
def _staging(output: Output) -> Iterator[Staging]:
    folder = output.main.parent
    if not folder.is_dir():
        raise BadFile(f"there is no folder {str(folder)!r}; create it first")
    # A digest, because the name itself may be as long as a name can be.
    name = ".engpar-" + hashlib.sha256(os.fsencode(output.main.name)).hexdigest()[:16]
    with locked(folder / f"{name}.lock") as is_alone:
        for root in folder.glob(f"{name}-*"):
            left = Staging(output, root)
            # Without a lock, a folder whose commit has not begun may be a living job's.
            if is_alone or left.is_half_done():
                left.finish()
        output.check()
        staging = Staging(output, folder / f"{name}-{secrets.token_hex(4)}")
        try:
            staging.folder.mkdir(parents=True)
            yield staging
        finally:
            staging.discard()
