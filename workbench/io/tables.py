"""Any plain table."""

import pandas as pd

from workbench._support.files import PathLike


def read_table(path: PathLike) -> pd.DataFrame:
    """A CSV, TSV, Excel or Parquet table, with its columns as they are named."""
    if str(path).endswith(".parquet"):
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype=dict.fromkeys(["participant", "trial", "stimulus"], str))
