"""A module for each format. `registry` lists those that `wb.read` opens."""
