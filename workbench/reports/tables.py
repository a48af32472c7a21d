"""Tables as a page shows them. The CSV files keep the library's headings and every digit.

`Report` calls `html` for each table. The classes in the HTML are those of ``templates/report.css``.
"""

import json
import platform
from html import escape
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype

from workbench import __version__
from workbench._support.display import MAX_ROWS, table_html
from workbench._support.wording import number
from workbench.reports.kernel import AS_TEXT
from workbench.reports.parameters import Parameters, plain

UNFOLDED_ROWS = 12  # a longer table starts folded away
PHONE_COLUMNS = 4  # a table with more gets a hint, which only narrow screens show
HEADINGS = {  # what readers see for the library's column names
    "bic": "BIC",
    "ci_high": "95% to",
    "ci_low": "95% from",
    "delta_bic": "BIC above the best",
    "df": "degrees of freedom",
    "n_parameters": "parameters",
    "p_adjusted": "adjusted p",
    "q25": "lower quartile",
    "q75": "upper quartile",
    "sd": "SD",
    "se": "standard error",
    "snr_t": "path SNR (dB)",
    "snr_v": "velocity SNR (dB)",
}
# The packages whose versions a report records.
PACKAGES = ("numpy", "scipy", "pandas", "xarray", "numba", "shapely", "holoviews")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def html(table: pd.DataFrame, caption: str, file: str | None = None) -> str:
    """The first rows under readable headings, and a link to the `file` that has them all."""
    shown = table.head(MAX_ROWS)
    # Drop the columns that are wholly blank. A table without rows keeps all its headings.
    shown = shown.loc[:, (shown.notna() & (shown != "")).any() | shown.empty]
    # The index becomes ordinary columns, unless it is just unnamed row numbers.
    only_counts_rows = not any(shown.index.names) and is_integer_dtype(shown.index)
    shown = shown.reset_index(drop=only_counts_rows, allow_duplicates=True)
    # The style sheet sets the nth column flush left for the class "text-n".
    classes = [f"text-{n}" for n, kind in enumerate(shown.dtypes, 1) if not is_numeric_dtype(kind)]
    shown = shown.apply(_as_text).rename(columns=_heading)
    notes = []
    if shown.shape[1] > PHONE_COLUMNS:
        notes.append('<span class="sideways">Scroll sideways for more columns.</span>')
    if len(table) > MAX_ROWS:
        notes.append(f"The first {MAX_ROWS} of {len(table):,} rows are shown.")
    if file:
        notes.append(f'Download: <a href="{quote(file)}">{escape(file)}</a>.')
    return (
        f'<div class="scroll {" ".join(classes)}" role="group" tabindex="0" '
        f'aria-label="{escape(caption)}" style="max-height:27rem;overflow:auto">'
        f'{table_html(shown, caption)}</div><p class="note">{" ".join(notes)}</p>'
    )


def provenance(parameters: Parameters, files: str = "") -> str:
    """HTML for the parameters, the input files and the software's versions.

    `files` is the table of input files, already as HTML.
    """
    rows = [(name, json.dumps(plain(v), ensure_ascii=False)) for name, v in parameters.items()]
    table = html(pd.DataFrame(rows, columns=["name", "value"]), "Parameters") if rows else ""
    software = [f"trajectory-workbench {__version__}", f"Python {platform.python_version()}"]
    software += [f"{name} {version(name)}" for name in PACKAGES]
    return f'<div class="provenance {AS_TEXT}">{table}{files}<p>{", ".join(software)}.</p></div>'


def _heading(name: Any) -> str:
    """A column's name in words. The last part is looked up too: "real_q25" ends in "quartile"."""
    start, _, end = str(name).rpartition("_")
    return HEADINGS.get(name, f"{start.replace('_', ' ')} {HEADINGS.get(end, end)}".strip())


def _as_text(column: pd.Series) -> pd.Series:
    """A column of decimals as text, with tiny p values as papers give them."""
    if not is_float_dtype(column):
        return column
    is_p = "p" in str(column.name).split("_")  # as in "p" and "p_adjusted"
    return column.map(
        lambda v: "< 0.001" if is_p and v < 0.001 else _decimal(v), na_action="ignore"
    )


def _decimal(value: float) -> str:
    """A number with any exponent as a power of ten."""
    digits, _, power = number(value).partition("e")
    return f"{digits} × 10{str(int(power)).translate(_SUPERSCRIPTS)}" if power else digits  # noqa: RUF001
