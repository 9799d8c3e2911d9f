"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, as_path, blame

#: The most files that a set with one file per part may have.
MOST_FILES = 100_000


class Staging:
    """A hidden folder beside the output, where its files are written before they replace any."""

    def __init__(self, target: Path) -> None:
        _check_target(target)
        self._target = target
        self._root = Path(tempfile.mkdtemp(prefix=".engpar-", dir=target.parent))
        #: Stands for the target's folder.
        self.folder = self._root / "new"
        self.folder.mkdir()

    def commit(self, stale: Iterable[Path] = ()) -> None:
        """Put all the new files in place and remove the stale ones, or change nothing."""
        main = self.folder / self._target.name
        others = [path for path in self.folder.rglob("*") if path.is_file() and path != main]
        moves = [
            (new, self._target.parent / new.relative_to(self.folder)) for new in [*others, main]
        ]
        for new, final in moves:
            final.parent.mkdir(parents=True, exist_ok=True)
            _check_target(final)
            if final.exists():
                shutil.copymode(final, new)
        # The main file goes first and comes last, so a set is never a mix of two runs.
        olds = dict.fromkeys([*(final for _, final in reversed(moves)), *stale])
        removals = [(old, self._root / str(at)) for at, old in enumerate(olds) if old.is_file()]
        _rename_all(moves if len(olds) == 1 else removals + moves)

    def discard(self) -> None:
        """Remove the folder, with whatever was not committed or has been replaced."""
        shutil.rmtree(self._root, ignore_errors=True)


def _check_target(target: Path) -> None:
    if not target.parent.is_dir():
        raise BadFile(f"there is no folder {str(target.parent)!r}; create it first")
    if target.exists() and not target.is_file():
        raise BadFile(f"{target.name!r} is a folder or a device, not a file; choose another name")
    if target.exists() and not os.access(target, os.W_OK):
        raise BadFile(f"{target.name!r} is read-only; choose another name")


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            os.replace(source, destination)
            done.append((destination, source))
    except BaseException:
        for destination, source in reversed(done):
            os.replace(destination, source)
        raise


@contextmanager
def atomic_write(path: PathLike, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds.

    Files written beside it move with it, and the `stale` files go. On a failure nothing changes.
    """
    path = as_path(path)
    with blame(path):
        target = _through_link(path)
        staging = Staging(target)
        try:
            yield staging.folder / target.name
            staging.commit(stale)
        finally:
            staging.discard()


@contextmanager
def staged_together(
    comm: Comm, target: Path, stale: Callable[[], Iterable[Path]]
) -> Iterator[Path]:
    """`atomic_write` for a set that all ranks write. Yields what stands for the target's folder.

    Collective. The block must fail on all ranks or on none.
    """
    with comm.together(), blame(target):
        staging = Staging(target) if comm.rank == 0 else None
    try:
        yield comm.bcast(staging.folder if staging else Path())
        with comm.together(), blame(target):
            if staging:
                staging.commit(stale())
                staging.discard()  # before any rank returns
    finally:
        if staging:
            staging.discard()


def check_writable(path: PathLike) -> None:
    """Raise `MeshFileError` now if `atomic_write` could not start."""
    path = as_path(path)
    with blame(path):
        Staging(_through_link(path)).discard()


def _through_link(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path
