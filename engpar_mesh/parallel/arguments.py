"""Checks that turn a caller's values into arrays, or say what is wrong with them."""

import operator
from typing import Any

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing


def as_array(values: object, name: str) -> Array:
    """The values as an array, which may share their memory."""
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array: {error}") from error


def as_integer(value: Any, name: str, low: int = 0, high: int = MAX_LOCAL) -> int:
    """One whole number from `low` to `high`, both included."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be an integer, not {value!r}") from None
    if not low <= number <= high:
        raise InputError(f"{name} must be from {low} to {high}, not {number}")
    return number


def as_flag(value: object, name: str) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_length(values: Array, name: str, length: int, per: str) -> None:
    """Insist on one row per `per`, of which there are `length`."""
    if values.ndim == 0 or len(values) != length:
        raise InputError(
            f"{name} has shape {values.shape}, but needs one entry per {per}: {length} of them"
        )


def as_integers(values: object, name: str, length: int | None = None, per: str = "") -> Array:
    """A flat int32 or int64 array, which may share the caller's memory."""
    array = as_array(values, name)
    if array.ndim != 1:
        raise InputError(f"{name} must be a flat list of integers, but has shape {array.shape}")
    if length is not None:
        check_length(array, name, length, per)
    if len(array) > MAX_LOCAL:
        raise InputError(f"{name} exceeds the limit of {MAX_LOCAL} entries a rank; use more ranks")
    if len(array) and array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers of at most 64 bits, not {array.dtype}")
    if len(array) and array.dtype == np.uint64 and array.max() > np.iinfo(np.int64).max:
        raise InputError(f"{name} holds {array.max()}, which does not fit in an int64")
    return array if array.dtype == np.int32 else array.astype(np.int64, copy=False)


def as_ids(values: object, name: str, length: int | None = None, per: str = "") -> Array:
    """A flat int64 array of our own."""
    return as_integers(values, name, length, per).astype(np.int64)


def as_ranks(values: object, name: str, ids: Array, per: str, size: int) -> Array:
    """An int32 rank of a communicator of this size for each of the ids."""
    ranks = as_integers(values, name, len(ids), per)
    wrong = np.flatnonzero((ranks < 0) | (ranks >= size))
    if len(wrong):
        raise InputError(
            f"{name} gives {per} {listing(ids[wrong])} to rank {listing(ranks[wrong])}, but the "
            f"communicator has only ranks 0 to {size - 1}; use one of those, or run on more ranks"
        )
    return ranks.astype(np.int32)


def as_weights(values: object, name: str, ids: Array, per: str, columns: bool = False) -> Array:
    """A float64 array of our own with a weight for each of the ids; ones for `None`."""
    if values is None:
        return np.ones(len(ids))
    array = as_array(values, name)
    check_length(array, name, len(ids), per)
    if array.ndim > 1 + columns or 0 in array.shape[1:]:
        shapes = "(n,) or (n, columns)" if columns else "(n,)"
        raise InputError(f"{name} must have shape {shapes}, not {array.shape}")
    if array.size and array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    weights = array.astype(np.float64, order="C")
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        wrong = ~((weights >= 0) & (weights < np.inf))
        raise InputError(
            f"{name} gives {per} {listing(ids[np.nonzero(wrong)[0]])} the weight "
            f"{listing(weights[wrong])}; weights must be finite and not negative"
        )
    return weights


def as_rows(values: object, name: str, length: int | None = None, per: str = "") -> Array:
    """An array of plain data, of any row shape, that can travel as bytes."""
    array = as_array(values, name)
    if array.dtype.hasobject or array.ndim == 0:
        raise InputError(f"{name} must be an array of numbers, not {type(values).__name__} objects")
    if length is not None:
        check_length(array, name, length, per)
    return array


def common_rows(comm: Comm, rows: Array, name: str) -> Array:
    """The rows in a dtype and shape that all ranks share. Collective.

    A rank with no rows has no say, so it may pass a bare `[]`.
    """
    form = rows.shape[1:], rows.dtype
    forms = comm.union([form] if len(rows) else []) or {comm.bcast(form): 0}
    (shape, dtype), first = next(iter(forms.items()))
    for (its_shape, its_dtype), rank in forms.items():
        numbers = dtype.kind in "biufc" and its_dtype.kind in "biufc"
        if its_shape != shape or not (numbers or its_dtype == dtype):
            raise InputError(
                f"ranks disagree on {name}: rank {first} has {dtype} rows of shape {shape} and "
                f"rank {rank} has {its_dtype} rows of shape {its_shape}; pass the same on all"
            )
        dtype = dtype if its_dtype == dtype else np.result_type(dtype, its_dtype)
    return rows.astype(dtype, copy=False) if len(rows) else np.empty((0, *shape), dtype)


def optional_rows(comm: Comm, rows: Array | None, count: int, name: str) -> Array | None:
    """`common_rows` for data that either every rank with `count` rows gives, or none does."""
    if not all_or_none(comm, rows is not None, count, name):
        return None
    return common_rows(comm, np.empty(0, np.int64) if rows is None else rows, name)


def all_or_none(comm: Comm, is_given: bool, count: int, name: str) -> bool:
    """Whether any rank gives an argument, which all with `count` entities must then. Collective."""
    anywhere = comm.any(is_given)
    with comm.together():
        if anywhere and count and not is_given:
            raise InputError(f"other ranks give {name} and this one does not; give it on all")
    return anywhere


def as_coordinates(values: object, name: str, length: int | None = None, per: str = "") -> Array:
    """A float64 array of our own, with a row per point."""
    array = as_rows(values, name, length, per)
    if array.ndim > 2 or (array.size and array.dtype.kind not in "iuf"):
        raise InputError(
            f"{name} must be real numbers of shape (n, dimensions), not {array.dtype} {array.shape}"
        )
    return (array if array.ndim == 2 else array[:, None]).astype(np.float64, order="C")
