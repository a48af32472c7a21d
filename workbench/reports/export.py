"""An executed notebook as one HTML page that opens with its answer and needs no other file.

`running` calls `page` and `index`, which fill the Jinja files in ``templates/``. Notebooks, cells
and outputs are nbformat's nodes: dicts whose keys can also be read as attributes.

`Report` notes *facts* in the metadata of each output that it makes. Their *role* says what the
output is: an "answer", a "finding", a "warning", a "figure", what was "left-out", the size of the
"data", that those are the "example", or the "provenance". An answer names the figures that would
show it, and the first of those that was drawn is the *lead*, which moves to the top of the page.
For example, these are the facts of an answer and of its lead:

    {"role": "answer", "text": "The median trial took 3.1 s.", "figures": ["paths"]}
    {"role": "figure", "name": "paths"}
"""

import base64
import io
import re
import zipfile
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from latex2mathml.converter import convert
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from workbench.reports.parameters import Parameters
from workbench.reports.planning import TITLE, Plan

ZIPPED_BYTES = 1_000_000  # a larger table is zipped, so that the page can still be mailed
AT_THE_TOP = ("example", "warning", "answer", "data")  # roles that do not show in place
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_SECTION = re.compile(r"\A\s*## +(.+)\n?")  # a Markdown cell that starts so opens a section


@dataclass
class _Section:
    """A heading, its cell's tags, and the HTML under it.

    A section tagged "folded" starts closed. One tagged "optional" is dropped unless it has output.
    """

    heading: str
    tags: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    has_output: bool = False  # whether any of its code shows something


def facts(notebook: Any, role: str) -> list[dict[str, Any]]:
    """What `Report` noted beside each of its outputs of one role."""
    return [_noted(output) for output in _outputs(notebook, role)]


def statements(notebook: Any) -> dict[str, list[str]]:
    """The sentences that the top of the page and the index repeat, by role, each only once."""
    return {
        role: list(dict.fromkeys(each["text"] for each in facts(notebook, role)))
        for role in (*AT_THE_TOP, "finding", "left-out")
    }


def page(notebook: Any, plan: Plan, parameters: Parameters, folder: Path) -> str:
    """The report of an executed notebook, holding the tables that it wrote to `folder`.

    `plan` gives the notebook's path and title. Its ``heading`` tells this run from others of the
    same notebook, as "participant p1" does, and is "" for a lone run. `parameters` are listed in a
    closing section on provenance, if the notebook did not make one.
    """
    figures = {_noted(output)["name"]: output for output in _outputs(notebook, "figure")}
    wanted = [name for answer in facts(notebook, "answer") for name in answer["figures"]]
    lead = next(filter(None, map(figures.get, wanted)), None)
    intro, *sections = _sections(notebook, plan.path.parent, lead)
    if not _outputs(notebook, "provenance"):  # a user's notebook need not ask for it
        from workbench.reports.tables import provenance

        sections.append(_Section("Provenance", ["folded"], [provenance(parameters)]))
    html = _TEMPLATES.get_template("report.html").render(
        title=f"{plan.title} ({plan.heading})" if plan.heading else plan.title,
        made=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        said=statements(notebook),
        lead=lead.data["text/html"] if lead else "",
        intro=intro,
        sections=[each for each in sections if each.has_output or "optional" not in each.tags],
    )
    # So that the page needs no other file, each link to a table, <a href="pacf-check.csv">, is
    # replaced by one that embeds the table's bytes. All other links stay as they are.
    links = {f'<a href="{quote(path.name)}">': _download(path) for path in folder.iterdir()}
    return re.sub(r'<a href="[^"]*">', lambda link: links.get(link[0], link[0]), html)


def index(outcomes: list[Any]) -> str:
    """A page that links the reports of several parameter sets, from each `running.Outcome`."""
    return _TEMPLATES.get_template("index.html").render(title="Reports", outcomes=outcomes)


def _outputs(notebook: Any, role: str) -> list[Any]:
    """The notebook's outputs that have this role."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return [output for output in outputs if _noted(output).get("role") == role]


def _noted(output: Any) -> dict[str, Any]:
    """The facts that `kernel.show` put beside an output; none for any other output."""
    return output.get("metadata", {}).get("workbench", {})


def _sections(notebook: Any, folder: Path, lead: Any) -> list[_Section]:
    """What comes before the first "## " heading, and then what each one heads.

    The title and the `lead` output are left out. `folder` is the notebook's, for its images.
    """
    section = _Section("")
    sections = [section]
    for index, cell in enumerate(notebook.cells):
        tags = cell.metadata.get("tags", [])
        if cell.cell_type == "markdown":
            # `TITLE` matches the "# " heading of the first cell, which the template shows itself.
            source = cell.source if index else TITLE.sub("", cell.source)
            if found := _SECTION.match(source):
                # Markdown wraps the heading's text in <p>...</p>, which must not go inside <h2>.
                heading = re.sub(r"\A<p>|</p>\s*\Z", "", _markdown(found[1], folder))
                section = _Section(heading, tags)
                sections.append(section)
            source = _SECTION.sub("", source)
            section.parts.append(_markdown(source, folder, cell.get("attachments")))
        elif cell.cell_type == "code" and cell.source.strip():
            # The test tool nbval compares what such a cell prints with its stored output. So that
            # text is a test, and not part of the report.
            checked = "nbval-check-output" in tags
            shown = [_output(each, folder, checked) for each in cell.outputs if each is not lead]
            section.parts += [f'<pre class="code">{escape(cell.source)}</pre>', *shown]
            section.has_output |= any(shown)
    return sections


def _download(path: Path) -> str:
    """The opening tag of a link that holds a CSV file itself, as a data URL."""
    content = path.read_bytes()
    name = path.name
    kind = "text/csv"
    if len(content) > ZIPPED_BYTES:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
        content = buffer.getvalue()
        name += ".zip"
        kind = "application/zip"
    address = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    return f'<a download="{escape(name)}" href="{address}">'


class _Renderer(IPythonRenderer):
    """Markdown whose formulas become MathML, which browsers draw by themselves."""

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return _mathml(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def _mathml(latex: str, display: str) -> str:
    """A formula as MathML, to be displayed "inline" or as a "block"."""
    try:
        return convert(latex, display=display)
    except Exception:  # the converter's errors share no base; the formula still shows, as typed
        return f"<code>{escape(latex)}</code>"


def _markdown(source: str, folder: Path, attachments: Any = None) -> str:
    """Markdown as HTML that holds its images, whether attached or files in the `folder`."""
    renderer = _Renderer(
        escape=False,
        embed_images=True,
        exclude_anchor_links=True,
        path=str(folder),
        attachments=attachments,
    )
    return MarkdownWithMath(renderer=renderer).render(source)


def _output(output: Any, folder: Path, checked: bool) -> str:
    """One output as HTML, in the richest of its forms that needs no script.

    In a cell that nbval has `checked`, what is printed shows only with the code: the page hides
    each <pre class="code"> until its reader ticks "Show the code".
    """
    if output.output_type == "stream":  # printed text, whose name is "stdout" or "stderr"
        kind = "code" if checked and output.name == "stdout" else output.name
        return f'<pre class="{kind}">{escape(strip_ansi(output.text))}</pre>'
    data = output.get("data", {})  # the output's alternative forms, by MIME type
    loads_scripts = any(kind.startswith("application/vnd.holoviews") for kind in data)
    if loads_scripts or _noted(output).get("role") in AT_THE_TOP:
        return ""
    words = escape(strip_ansi(data.get("text/plain", "")))
    if html := data.get("text/html"):
        return f'<div class="output">{html}</div>'
    if svg := data.get("image/svg+xml"):
        return f'<div class="output" role="img" aria-label="{words}">{svg}</div>'
    for kind in ("image/png", "image/jpeg"):
        if image := data.get(kind):
            return f'<img alt="{words}" src="data:{kind};base64,{image.strip()}">'
    if source := data.get("text/markdown") or data.get("text/latex"):
        return _markdown(source, folder)
    return f"<pre>{words}</pre>" if words else ""
