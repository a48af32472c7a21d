"""The stroke table: its columns, the paths that it describes, and tables from outside."""
