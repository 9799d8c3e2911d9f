"""A lock between jobs, which the system releases when its holder is killed."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engpar_mesh_adapters.files.support.source import BadFile

#: How long to wait for another job, in seconds.
PATIENCE = 60.0
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Hold a lock file, which exists only meanwhile. Yields False if the system has no locks."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = True
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise BadFile("another job is writing it; try again later") from None
                time.sleep(0.02)
                continue
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                is_held = False
            # The last holder may have removed the file after we opened it.
            if _still_names(path, file.fileno()):
                try:
                    yield is_held
                finally:
                    path.unlink(missing_ok=True)
                return


def _still_names(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
