"""The arrays of an Exodus file, with their types and shapes checked."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.exodus.classic import check_header
from engpar_mesh_adapters.files.support.containers import Allowance, library, library_errors
from engpar_mesh_adapters.files.support.numbering import unused_name
from engpar_mesh_adapters.files.support.source import BadFile, as_name, read_head

_DAMAGED = "the netCDF file is cut off or damaged"


class Database:
    def __init__(self, dataset: Any, size: int) -> None:
        self.dataset, self._allowance = dataset, Allowance()
        self._allowance.add_file(size)

    def __contains__(self, name: str) -> bool:
        return name in self.dataset.variables

    def size(self, dimension: str) -> int:
        """0 for a dimension that the file lacks, as netCDF has no empty ones."""
        with library_errors(_DAMAGED):
            return len(self.dataset.dimensions.get(dimension, ()))

    def numbers_after(self, stem: str) -> list[int]:
        """Which of STEM1, STEM2, ... the file has."""
        found = (re.fullmatch(stem + r"([1-9][0-9]{0,8})", name) for name in self.dataset.variables)
        return sorted(int(match[1]) for match in found if match)

    def attribute(self, variable: str, name: str) -> str:
        with library_errors(_DAMAGED):
            held = self.dataset.variables[variable]
            # Latin-1 gives the bytes back, where netCDF4 would replace those that are not UTF-8.
            value = held.getncattr(name, "latin-1") if name in held.ncattrs() else ""
            return as_name(str(value).encode("latin-1"))

    def read(self, variable: Any, steps: slice | None = None) -> Array:
        """A netCDF variable's values; with `steps`, only those along its first dimension."""
        with library_errors(_DAMAGED):
            shape = variable.shape
            if steps is not None:
                shape = (len(range(shape[0])[steps]), *shape[1:])
            width = np.dtype(variable.dtype).itemsize or 64
            self._allowance.spend(math.prod(shape) * width, repr(variable.name))
            return np.asarray(variable[... if steps is None else steps])

    def array(self, name: str, kinds: str, *shape: int | None, step: int | None = None) -> Array:
        """An array of one of numpy's `kinds`, or a `step` of it. In `shape`, None is any size."""
        if name not in self:
            raise BadFile(f"it lacks the array {name!r}, which such an Exodus file needs")
        steps = None if step is None else slice(step, step + 1)
        values = self.read(self.dataset.variables[name], steps)
        fits = (wanted in (None, found) for wanted, found in zip(shape, values.shape, strict=True))
        if values.dtype.kind not in kinds or values.ndim != len(shape) or not all(fits):
            needed = " x ".join("N" if length is None else str(length) for length in shape)
            kind = {"S": "letters", "iu": "integers"}.get(kinds, "numbers")
            raise BadFile(
                f"{name!r} holds {values.dtype} in the shape {values.shape}, not {needed} {kind}"
            )
        return values

    def indices(self, name: str, count: int, *shape: int | None) -> Array:
        """From 0, numbers that the file gives from 1 to `count`."""
        values = self.array(name, "iu", *shape)
        if values.size and not 1 <= values.min() <= values.max() <= count:
            wrong = values[(values < 1) | (values > count)][0]
            raise BadFile(f"{name!r} has the number {wrong}, where they go from 1 to {count}")
        return (values if values.dtype == np.int32 else values.astype(np.int64, copy=False)) - 1

    def texts(self, name: str) -> list[str]:
        rows = self.array(name, "S", None, None) if name in self else ()
        return [as_name(row.tobytes().partition(b"\0")[0]) for row in rows]

    def entities(
        self, numbers: list[int], ids: str, names: str, default: str
    ) -> dict[int, tuple[str, int]]:
        """The name and id of each block, set or map. One that has no name is DEFAULT_ID."""
        listed_ids = (
            dict(enumerate(self.array(ids, "iuf", None).tolist(), 1)) if ids in self else {}
        )
        listed_names, found, taken = dict(enumerate(self.texts(names), 1)), {}, set[str]()
        for number in numbers:
            its_id = listed_ids.get(number, number)
            its_id = int(its_id) if abs(its_id) < 2**63 else number
            name = listed_names.get(number, "")
            own = f"{default}_{its_id}"
            name = unused_name(name if name.strip() else own, taken, own)
            taken.add(name)
            found[number] = name, its_id
        return found


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    head, size, netcdf = read_head(path), path.stat().st_size, library("netCDF4")
    if head.startswith(b"CDF"):
        with path.open("rb") as file:
            check_header(file, size)
    elif b"\x89HDF" not in head:
        raise BadFile("an Exodus file is stored as netCDF, and this is not")
    with ExitStack() as opened:
        with library_errors(_DAMAGED), warnings.catch_warnings(action="ignore"):
            dataset = opened.enter_context(netcdf.Dataset(path.resolve()))
            dataset.set_auto_maskandscale(False)
            dataset.set_auto_chartostring(False)
        yield Database(dataset, size)
