"""Parquet tables."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.io.limits import check_size
from workbench.io.table import metadata

SIGNATURE = b"PAR1"


def read(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, with text as categories, and what `wb.write` noted about it."""
    with pq.ParquetFile(path) as file:
        schema, about = file.schema_arrow, file.metadata
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    check_size(max(8 * values, sum(group.total_byte_size for group in groups)))
    text = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    with pq.ParquetFile(path, read_dictionary=text, page_checksum_verification=True) as file:
        frame = file.read().to_pandas(split_blocks=True)
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    notes = (schema.metadata or {}).get(metadata.COLUMN.encode(), b"")
    return frame, metadata.loads(notes.decode())


def write(table: pa.Table, notes: dict[str, Any], path: Path) -> None:
    """Write a table with its notes. Other programs see text as text, not as categories."""
    with pq.ParquetWriter(
        path, table.schema, store_schema=False, write_page_checksum=True
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({metadata.COLUMN: metadata.dumps(notes)})
