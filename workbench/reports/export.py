"""An executed notebook as one HTML page that opens with its findings and needs no network."""

import re
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from latex2mathml.converter import convert
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from workbench.reports import provenance
from workbench.reports.execution import PROGRESS_BAR
from workbench.reports.parameters import Parameters

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TITLE = re.compile(r"\A\s*# +(.+)\n?")


@dataclass(frozen=True)
class Entry:
    """A report, as an index lists it: with its findings, or with the cause of its failure."""

    heading: str
    link: str
    title: str
    sentences: list[str]
    failed: bool = False


def facts(notebook: Any, role: str) -> list[dict[str, Any]]:
    """What `Report` noted beside each of its outputs of one role."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    noted = [output.get("metadata", {}).get("workbench", {}) for output in outputs]
    return [each for each in noted if each.get("role") == role]


def sentences(notebook: Any, role: str) -> list[str]:
    return [each["text"] for each in facts(notebook, role)]


def title(notebook: Any, otherwise: str) -> str:
    """The heading that the notebook starts with."""
    first = notebook.cells[0] if notebook.cells else None
    found = _TITLE.match(first.source) if first and first.cell_type == "markdown" else None
    return found[1].strip() if found else otherwise


def drop_progress_bars(notebook: Any) -> None:
    """Take the spent progress bars out of the notebook's standard error."""
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            if output.get("name") == "stderr":
                output.text = PROGRESS_BAR.sub("", output.text)
                if not output.text.strip():
                    cell.outputs.remove(output)


def page(notebook: Any, path: Path, parameters: Parameters) -> str:
    """The report of the notebook that was read from `path`."""
    body = [_cell(cell, index == 0, path.parent) for index, cell in enumerate(notebook.cells)]
    if not facts(notebook, "provenance"):
        body += ["<h2>Provenance</h2>", provenance.html(parameters, [])]
    roles = ("example", "data", "finding", "left-out")
    return _TEMPLATES.get_template("report.html").render(
        title=title(notebook, path.stem),
        made=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        said={role: sentences(notebook, role) for role in roles},
        body="\n".join(body),
    )


def index(entries: list[Entry]) -> str:
    """A page that links the reports of several parameter sets."""
    return _TEMPLATES.get_template("index.html").render(title="Reports", entries=entries)


class _Renderer(IPythonRenderer):
    """Markdown whose formulas become MathML, which browsers draw by themselves."""

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return _mathml(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def _mathml(latex: str, display: str) -> str:
    try:
        return convert(latex, display=display)
    except Exception:  # the converter's errors share no base; the formula still shows, as typed
        return f"<code>{escape(latex)}</code>"


def _markdown(source: str, folder: Path, attachments: Any = None) -> str:
    renderer = _Renderer(
        escape=False,
        embed_images=True,
        exclude_anchor_links=True,
        path=str(folder),
        attachments=attachments,
    )
    return MarkdownWithMath(renderer=renderer).render(source)


def _cell(cell: Any, is_first: bool, folder: Path) -> str:
    if cell.cell_type == "markdown":
        source = _TITLE.sub("", cell.source) if is_first else cell.source
        return _markdown(source, folder, cell.get("attachments"))
    if cell.cell_type != "code" or not cell.source.strip():
        return ""
    # What is printed for nbval is a test, not part of the text.
    checked = "nbval-check-output" in cell.metadata.get("tags", [])
    outputs = [_output(output, folder, checked) for output in cell.outputs]
    return "\n".join([f'<pre class="code"><code>{escape(cell.source)}</code></pre>', *outputs])


def _output(output: Any, folder: Path, checked: bool) -> str:
    if output.output_type == "stream":
        kind = "code" if checked and output.name == "stdout" else output.name
        return f'<pre class="{kind}">{escape(strip_ansi(output.text))}</pre>'
    data = output.get("data", {})
    loads_scripts = any(kind.startswith("application/vnd.holoviews") for kind in data)
    if loads_scripts or output.get("metadata", {}).get("workbench", {}).get("role") == "example":
        return ""
    words = escape(strip_ansi(data.get("text/plain", "")))
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    if "image/svg+xml" in data:
        return f'<div class="output" role="img" aria-label="{words}">{data["image/svg+xml"]}</div>'
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return f'<img alt="{words}" src="data:{kind};base64,{data[kind].strip()}">'
    for kind in ("text/markdown", "text/latex"):
        if kind in data:
            return _markdown(data[kind], folder)
    return f"<pre>{words}</pre>" if words else ""
