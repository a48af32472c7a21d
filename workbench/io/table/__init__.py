"""Tables in text, Excel or Parquet: from bytes to timed trials.

The modules, in the order in which a table passes through them:

- `file` opens it, and `text` or `excel` splits its first rows into cells;
- `header` finds the row of names, and `columns` reads the rows below, with `values` for each cell;
- `roles` says which column is the time, the position and so on, with the `column_names` in use;
- `samples` makes the trials, with `lists` for samples in cells, `time` for the clock, and
  `plausibility` to check the outcome.

`side_tables` reads the trials and features tables, and `metadata` the notes of `wb.write`.
"""
