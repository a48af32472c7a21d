"""Tables in text, Excel or Parquet: from bytes to cells, columns, roles and timed samples."""
