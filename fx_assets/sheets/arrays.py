"""Whole columns in Arrow and NumPy, and the ways between them and Python.

`pa.array`, `to_numpy` and a Python value in a compute function all import pandas. These do not.
With those calls, the ratios of `benchmarks.speed files` at 100,000 lines are 12% to 25% lower.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]
T = TypeVar("T", covariant=True)
U = TypeVar("U")

BATCH_ROWS = 2**16


def from_numpy(values: NDArray[Any]) -> pa.Array:
    packed = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(packed))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Numbers or truth values, none of which is null."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(whole(array))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    return pa.concat_arrays([pa.nulls(0, array.type), *array.chunks])


def from_texts(texts: Iterable[str]) -> pa.Array:
    data, lengths, encoded = bytearray(), [0], map(str.encode, texts)
    while batch := list(islice(encoded, BATCH_ROWS)):
        data += b"".join(batch)
        lengths += map(len, batch)
    return from_bytes(np.cumsum(lengths, dtype=np.int32), data)


def from_bytes(offsets: Positions, data: Any) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def to_bytes(texts: pa.Array) -> tuple[Positions, NDArray[np.uint8]]:
    """Where each text starts and the last one ends, and the UTF-8 of them all."""
    _, starts, data = texts.buffers()
    offsets = np.frombuffer(starts, np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def only(array: pa.Array, rows: Mask) -> pa.Array:
    """Null in the other rows."""
    return array if rows.all() else pc.if_else(from_numpy(rows), array, pa.nulls(1, array.type)[0])


def matches(texts: pa.Array, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def matches_anywhere(texts: pa.Array, pattern: str) -> bool:
    """In all the texts run together, which takes a third of the time of each alone."""
    offsets, data = to_bytes(texts)
    return bool(matches(from_bytes(offsets[[0, -1]], data), pattern)[0])


def changed(texts: pa.Array, rows: Mask, change: Callable[[str], str]) -> pa.Array:
    """For the rare cells that need Python."""
    if not rows.any():
        return texts
    mask = from_numpy(rows)
    old = (text for batch in batches(texts.filter(mask)) for text in batch.to_pylist())
    return pc.replace_with_mask(texts, mask, from_texts(map(change, old)))


def batches(array: pa.Array) -> Iterator[pa.Array]:
    return (array[start : start + BATCH_ROWS] for start in range(0, len(array), BATCH_ROWS))


@dataclass(frozen=True)
class Coded(Generic[T]):
    """A column whose values repeat, so that Python works on each of them only once."""

    values: Sequence[T]
    # For each row, the position of its value.
    codes: Positions

    @staticmethod
    def repeat(value: U, rows: int) -> "Coded[U]":
        return Coded([value], np.zeros(rows, np.int32))

    def __getitem__(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def map(self, function: Callable[[T], U]) -> "Coded[U]":
        return Coded([function(value) for value in self.values], self.codes)

    def where(self, test: Callable[[T], object] = bool) -> Mask:
        passes = np.array([bool(test(value)) for value in self.values], bool)
        if passes.all() or not passes.any():
            return np.full(len(self.codes), passes.any())
        return passes[self.codes]

    def equals(self, wanted: object) -> Mask:
        return self.where(lambda value: value == wanted)

    def compacted(self) -> "Coded[T]":
        """With each value only once, and none that no row has."""
        positions: dict[T, int] = {}
        codes = np.zeros(len(self.values), np.int32)
        for code in np.flatnonzero(np.bincount(self.codes)).tolist():
            codes[code] = positions.setdefault(self.values[code], len(positions))
        return Coded(list(positions), codes[self.codes])

    def put(self, rows: Mask, value: U) -> "Coded[T | U]":
        if not rows.any():
            return self
        return Coded([*self.values, value], np.where(rows, len(self.values), self.codes))

    def among(self, rows: Mask) -> Sequence[T]:
        """The different values of some rows."""
        return Coded(self.values, self.codes[rows]).compacted().values

    def merged(self, rows: Mask, other: "Coded[U]") -> "Coded[T | U]":
        """With the other column's values in some rows."""
        codes = np.where(rows, other.codes + len(self.values), self.codes)
        return Coded([*self.values, *other.values], codes)

    def paired(self, other: "Coded[U]") -> "Coded[tuple[T, U]]":
        """Its values are only the pairs that some row has."""
        width = len(other.values)
        pairs = from_numpy(self.codes.astype(np.int64) * width + other.codes).dictionary_encode()
        left, right = np.divmod(to_numpy(pairs.dictionary), width)
        values = [
            (self.values[one], other.values[two])
            for one, two in zip(left.tolist(), right.tolist(), strict=True)
        ]
        return Coded(values, to_numpy(pairs.indices))
