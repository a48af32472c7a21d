"""What it takes to get a report's numbers again."""

import hashlib
import json
import platform
from html import escape
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from workbench import __version__
from workbench.reports.bundle import root
from workbench.reports.parameters import Parameters, plain

PACKAGES = (
    *("numpy", "scipy", "pandas", "xarray", "statsmodels", "numba", "shapely", "pyarrow"),
    *("holoviews", "bokeh", "papermill"),
)
MAX_FILES = 2000  # listed in the page; the table of inputs has them all


def checksum(path: Path) -> tuple[str, int, str]:
    """A file's name, size and SHA-256. An example is named without the folder it came in."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    name = path.relative_to(root()) if path.parent == root() / "data" else path
    return name.as_posix(), path.stat().st_size, digest


def html(parameters: Parameters, checksums: list[tuple[str, int, str]]) -> str:
    """Tables of the parameters and the input files, and the versions of the software."""
    values = [
        (name, json.dumps(plain(value), ensure_ascii=False)) for name, value in parameters.items()
    ]
    parts = [_table("Parameters", ("name", "value"), values)] if values else []
    if checksums:
        rows = [(name, f"{size:,}", digest) for name, size, digest in checksums[:MAX_FILES]]
        caption = "Input files" + (f" (the first {MAX_FILES:,})" if checksums[MAX_FILES:] else "")
        parts.append(_table(caption, ("file", "bytes", "SHA-256"), rows))
    parts.append(f"<p>Software: {escape(', '.join(_versions()))}.</p>")
    return f'<div class="provenance tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _versions() -> list[str]:
    found = [f"trajectory-workbench {__version__}", f"Python {platform.python_version()}"]
    for name in PACKAGES:
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            found.append(f"{name} (version unknown)")
    return found


def _table(caption: str, header: tuple[str, ...], rows: list) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(c)}</td>' for c in row)}</tr>" for row in rows)
    return (
        f'<div class="scroll" role="region" tabindex="0" aria-label="{caption}"><table>'
        f"<caption>{caption}</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
        "</table></div>"
    )
