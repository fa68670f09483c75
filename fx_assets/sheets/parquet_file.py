"""Reading a Parquet file, in batches so small that repeated text cannot fill the memory."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fx_assets.sheets import Unreadable, table
from fx_assets.sheets.header import Search
from fx_assets.sheets.table import Sheet

_BATCH_BYTES = 64 * 2**20
# Batches of a few rows are joined in such numbers, as each has a cost of its own.
_JOINED = 500


def read(path: Path, search: Search) -> Sheet:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            schema = file.schema_arrow
            header = search.header([schema.names], 0, has_names=True)
            batches, small, size = [], [], 0
            for batch in file.iter_batches(_batch_rows(path, file.metadata)):
                # Text that is kept once in a dictionary is written out in every row.
                size += batch.nbytes + sum(
                    table.decoded(column).nbytes
                    for column in batch.columns
                    if pa.types.is_dictionary(column.type)
                )
                table.check_size(0, 0, size)
                small.append(batch)
                if len(small) == _JOINED:
                    batches.append(pa.concat_batches(small))
                    small.clear()
    except pa.ArrowException:
        raise Unreadable("is not a Parquet file, or is damaged") from None
    found = pa.Table.from_batches(batches + small, schema)
    lines, overlong = np.arange(len(found)) + 1, np.zeros(len(found), bool)
    return Sheet(schema.names, found.columns, header.roles, lines, overlong, schema=schema)


def _batch_rows(path: Path, metadata: pq.FileMetaData) -> int:
    """How many rows are safe to read at once, if the metadata does not refuse the file."""
    table.check_size(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    table.check_size(0, 0, sum(group.total_byte_size for group in groups))
    row_bytes = list_bytes = 0
    for n in range(metadata.num_columns):
        longest = _longest_repeat(path, metadata, n) + 8
        pa.default_memory_pool().release_unused()
        if metadata.schema.column(n).max_repetition_level:
            # One row may hold all the values of a column of lists.
            list_bytes += longest * sum(group.column(n).num_values for group in groups)
        else:
            row_bytes += longest
    table.check_size(0, 0, list_bytes)
    return max(1, min(_BATCH_BYTES // (row_bytes + 1), 2**17))


def _longest_repeat(path: Path, metadata: pq.FileMetaData, n: int) -> int:
    """The most bytes that one value may take although the file holds them only once."""
    column = metadata.schema.column(n)
    if column.physical_type != "BYTE_ARRAY":
        return int(column.length)
    longest = 0
    for group in range(metadata.num_row_groups):
        chunk = metadata.row_group(group).column(n)
        if chunk.total_uncompressed_size > table.SIZE_LIMIT:
            # It may be a single page, of which Arrow makes five copies.
            limit = table.SIZE_LIMIT >> 20
            raise Unreadable(f"has a column of more than the limit of {limit} MB; split it")
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            # A value may repeat the one before it, and may be as long as the whole chunk.
            own, size = chunk.total_uncompressed_size, 0
            if not column.max_repetition_level:
                with pq.ParquetFile(path, metadata=metadata) as file:
                    rows, own = _BATCH_BYTES // own + 1, 0
                    for batch in file.reader.iter_batches(rows, [group], [n], use_threads=False):
                        own, size = max(own, batch.nbytes), size + batch.nbytes
                        table.check_size(0, 0, size)
            longest = max(longest, own)
        elif chunk.num_values and any("DICTIONARY" in name for name in chunk.encodings):
            # The first row brings the whole dictionary with it.
            with pq.ParquetFile(path, metadata=metadata, read_dictionary=[n]) as file:
                first = next(file.reader.iter_batches(1, [group], [n], use_threads=False))
                longest = max(longest, _longest_entry(first.column(0)))
    return longest


def _longest_entry(array: pa.Array) -> int:
    while not pa.types.is_dictionary(array.type):
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif pa.types.is_nested(array.type):
            array = array.field(0) if pa.types.is_struct(array.type) else array.values
        else:
            return int(array.nbytes)
    return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
