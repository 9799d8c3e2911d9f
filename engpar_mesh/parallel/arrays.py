"""Sorting, gathering and rows of unequal length, at the speed that 10^7 entries need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engpar_mesh.parallel.errors import InputError

Array = NDArray[Any]

MAX_LOCAL = np.iinfo(np.int32).max
_CHUNK = 1 << 15
# For fewer rows, finding that they form a table takes longer than it saves.
_FEWEST_IN_TABLE = 256
# So many passes over an array take as long as one bisection for each of its entries.
_MOST_COMPARISONS = 8


def chunks(count: int) -> Iterator[slice]:
    """Slices small enough that numpy's temporaries stay in the cache."""
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def take(table: Array, indices: Array, out: Array | None = None) -> Array:
    """`table[indices]` for indices known to be in range, without widening them all at once."""
    if out is None:
        out = np.empty((len(indices), *table.shape[1:]), table.dtype)
    for chunk in chunks(len(indices)):
        table.take(indices[chunk], axis=0, out=out[chunk], mode="clip")
    return out


def frozen(array: Array) -> Array:
    """A read-only view of an array that nobody else writes to."""
    view = array.view()
    view.flags.writeable = False
    return view


def is_increasing(values: Array) -> bool:
    """Whether the values are sorted and all different."""
    return bool((values[1:] > values[:-1]).all())


def run_starts(ordered: Array) -> Array:
    """A mask of the entries that differ from the one before."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def distinct(values: Array) -> Array:
    """The sorted distinct values. On integers a sort beats `np.unique` several times over."""
    ordered = np.sort(values, axis=None)
    return ordered[run_starts(ordered)]


def distinct_in(tables: list[Array]) -> Array:
    """The sorted distinct integers of several arrays, as int64."""
    tables = [table for table in tables if table.size]
    low = min((int(table.min()) for table in tables), default=0)
    span = max((int(table.max()) for table in tables), default=-1) - low + 1
    batches = (table[rows].ravel() for table in tables for rows in chunks(len(table)))
    if span > 4 * sum(table.size for table in tables) or low > np.iinfo(np.int64).max:
        return distinct(np.concatenate([distinct(some).astype(np.int64) for some in batches]))
    is_used = np.zeros(span, bool)  # several times faster than a sort
    for some in batches:
        is_used[np.subtract(some, low, dtype=np.intp, casting="unsafe")] = True
    return np.flatnonzero(is_used) + low


def repeated(values: Array) -> Array:
    """The values that occur more than once."""
    if is_increasing(values):
        return values[:0]
    ordered = np.sort(values)
    return distinct(ordered[~run_starts(ordered)])


def stable_order(keys: Array) -> Array:
    """A stable argsort of integers."""
    order, is_rough = _rough_order(keys)
    return take(order, np.argsort(take(keys, order), kind="stable")) if is_rough else order


def sort_with_order(keys: Array) -> tuple[Array, Array]:
    """The sorted keys and their `stable_order`, with only one pass that misses the cache."""
    order, is_rough = _rough_order(keys)
    ordered = take(keys, order)
    if not is_rough:
        return ordered, order
    finer = np.argsort(ordered, kind="stable")
    return take(ordered, finer), take(order, finer)


def _rough_order(keys: Array) -> tuple[Array, bool]:
    """A stable order, and whether it had to ignore the keys' low bits."""
    count, descents = len(keys), np.count_nonzero(keys[1:] < keys[:-1])
    if descents < 8:
        return np.argsort(keys, kind="stable") if descents else np.arange(count), False
    # Sorting values is several times faster than sorting indices, so the index rides in the key.
    low, index_bits = int(keys.min()), count.bit_length()
    dropped = max((int(keys.max()) - low).bit_length() + index_bits - 64, 0)
    packed = np.empty(count, np.uint64)
    for chunk in chunks(count):
        above = (keys[chunk].astype(np.uint64) - np.uint64(low % 2**64)) >> np.uint64(dropped)
        indices = np.arange(chunk.start, chunk.start + len(above), dtype=np.uint64)
        np.bitwise_or(above << np.uint64(index_bits), indices, out=packed[chunk])
    packed.sort()
    packed &= np.uint64((1 << index_bits) - 1)
    return packed.view(np.int64), dropped > 0


def ranks_from(order: Array, starts: Array) -> Array:
    """Each key's position among the distinct keys, given their order and its `run_starts`."""
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.cumsum(starts, dtype=np.int32) - 1
    return ranks


def dense_ranks(keys: Array) -> tuple[Array, Array]:
    """The distinct keys, ascending, and each key's position among them."""
    ordered, order = sort_with_order(keys)
    starts = run_starts(ordered)
    return ordered[starts], ranks_from(order, starts)


def scramble(ids: Array) -> Array:
    """Pseudo-random uint64 numbers, one to one with the ids and the same on every rank."""
    mixed = ids.astype(np.uint64)
    for _ in range(2):
        mixed += np.uint64(1)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def even_starts(count: int, shares: int) -> Array:
    """Where each of so many even blocks of `count` things begins, and last `count`."""
    return -(-np.arange(shares + 1) * count // shares)


def holders_of(starts: Array, values: Array) -> Array:
    """The int32 number of the block that each value is in, given where the blocks begin."""
    holders = np.empty(len(values), np.int32)
    for chunk in chunks(len(values)):
        some, found = values[chunk], holders[chunk]
        low, high = starts.searchsorted([some.min(), some.max()], "right")
        if high - low > _MOST_COMPARISONS:
            found[:] = starts.searchsorted(some, "right") - 1
            continue
        found[:] = low - 1
        for start in starts[low:high].tolist():
            found += some >= start
    return holders


def offsets_of(lengths: Array) -> Array:
    """The int32 CSR offsets of rows of these lengths."""
    total = int(lengths.sum(dtype=np.int64))
    if total > MAX_LOCAL:
        raise InputError(f"{total} entries exceed the limit of {MAX_LOCAL} a rank; use more ranks")
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=offsets[1:])
    return offsets


def row_of_entries(offsets: Array) -> Array:
    """The row that each CSR entry belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def rows_with(offsets: Array, entry_mask: Array) -> Array:
    """The CSR rows that have a marked entry, ascending."""
    if np.count_nonzero(entry_mask) * 16 < len(entry_mask):
        entries = np.flatnonzero(entry_mask).astype(offsets.dtype)
        rows = np.searchsorted(offsets, entries, side="right") - 1
        return rows[run_starts(rows)]
    is_marked = np.empty(len(offsets) - 1, bool)
    for chunk in chunks(len(is_marked)):
        bounds = offsets[chunk.start : chunk.stop + 1]
        before = np.zeros(bounds[-1] - bounds[0] + 1, np.int32)
        np.cumsum(entry_mask[bounds[0] : bounds[-1]], dtype=np.int32, out=before[1:])
        is_marked[chunk] = np.diff(before.take(bounds - bounds[0]))
    return np.flatnonzero(is_marked).astype(np.int32)


def take_rows(offsets: Array, values: Array, rows: Array) -> tuple[Array, Array]:
    """The offsets and values of the chosen CSR rows."""
    starts, lengths = np.empty((2, len(rows)), offsets.dtype)
    for chunk in chunks(len(rows)):  # a row's end is in the cache once its start has been read
        offsets.take(rows[chunk], out=starts[chunk], mode="clip")
        np.subtract(offsets[1:].take(rows[chunk], mode="clip"), starts[chunk], out=lengths[chunk])
    new_offsets = offsets_of(lengths)
    taken = np.empty((new_offsets[-1], *values.shape[1:]), values.dtype)
    for chunk in chunks(len(rows)):
        bounds = new_offsets[chunk.start : chunk.stop + 1]
        out = taken[bounds[0] : bounds[-1]]
        if not _take_from_table(values, starts[chunk], lengths[chunk], out):
            positions = np.arange(bounds[0], bounds[-1])
            positions += np.repeat(starts[chunk] - bounds[:-1], lengths[chunk])
            values.take(positions, axis=0, out=out, mode="clip")
    return new_offsets, taken


def _take_from_table(values: Array, starts: Array, lengths: Array, out: Array) -> bool:
    """Copy whole rows, if they have one length, as the cells of one type do."""
    width = int(lengths[0])
    if len(lengths) < _FEWEST_IN_TABLE or not out.size or (lengths != width).any():
        return False
    if not values.flags.c_contiguous:  # numpy would copy all of it first
        return False
    low = int(starts[len(starts) // 2]) % width
    count, rows = (len(values) - low) // width, (starts - low) // width
    out = out.reshape(len(rows), width, *values.shape[1:])
    table = values[low : low + count * width].reshape(count, *out.shape[1:])
    table.take(rows, axis=0, out=out, mode="clip")
    # Rows beyond some of another length may not line up with the table.
    askew = np.flatnonzero(rows * width + low != starts)
    out[askew] = values[starts[askew, None] + np.arange(width)]
    return True


def distinct_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """The distinct pairs of non-negative int32 values, in lexicographic order."""
    packed = distinct((first.astype(np.int64) << 32) | second)
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)


def rows_differ(first: Array, second: Array) -> Array:
    """A mask of the rows in which two arrays of one shape differ; NaN equals NaN."""
    differs = (first != second) & ((first == first) | (second == second))
    return np.asarray(differs.any(axis=tuple(range(1, first.ndim))))
