"""What a report notebook calls: load the study, state findings, show figures and tables.

Each method displays its output in the running cell, with a *role* such as "answer" or "finding".
``workbench report`` later arranges the page by those roles; see `kernel` and `export`.
`say(role, text)` displays a paragraph, and `show(html, text)` any HTML with its plain-text form.
Their further keywords are stored in the output's metadata, for the command to read.

A *study* is the xarray dataset of all the trials. A *label* has one value for each trial, such as
its group, and *features* are the things in a stimulus, such as targets. The HTML classes `AS_TEXT`
keep JupyterLab from typesetting text between dollar signs.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from html import escape
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import xarray as xr

import workbench as wb
from workbench._support.arguments import Refusal
from workbench._support.files import write_csv
from workbench._support.parallel import Executor
from workbench._support.wording import count, listed
from workbench.reports import inputs, privacy, tables
from workbench.reports.kernel import AS_TEXT, say, show
from workbench.reports.plotter import picture, plotter
from workbench.reports.settings import current_settings, executor

ANSWER_WORDS = 70  # in one paragraph of the answer: two sentences with their intervals
SIMULATED = "These data are simulated."
# The columns of `wb.check` that count flaws, with what one is called and any irregular plural.
FLAWS = {
    "lost": ["lost position"],
    "gaps": ["gap"],
    "repeats": ["repeated time"],
    "glitches": ["glitch", "glitches"],
}


class Report:
    """A notebook's report. It records the parameters that it is given by name, or by `of`.

    Everything shows in place in JupyterLab. ``workbench report`` also opens the page with the
    answer, and writes each table as CSV.
    """

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters
        self._settings = current_settings()  # None unless ``workbench report`` runs it
        self._recorded: xr.Dataset | None = None  # the study before any resampling
        self._files: list[Path] = []  # that were read, for their checksums
        self._resources = ExitStack()  # holds the executor
        self._rate = parameters.get("resample")  # in Hz; None keeps the recorded rate
        self._is_example = parameters.get("data") is None

    @classmethod
    def of(cls, notebook: Mapping[str, Any]) -> "Report":
        """The report whose parameters are the values that a notebook has set: ``of(globals())``.

        Functions, modules and IPython's own variables are skipped. Globals are in the order in
        which they were first set. So if the cell is run again, those from the earlier `Report`
        onwards are the notebook's results and not its parameters, and the search stops there.
        """
        parameters = {}
        for name, value in notebook.items():
            if isinstance(value, Report):
                break
            is_ipythons = name.startswith("_") or name in ("In", "Out")
            if not (is_ipythons or callable(value) or isinstance(value, ModuleType)):
                parameters[name] = value
        return cls(**parameters)

    @cached_property
    def executor(self) -> Executor | None:
        """What ``--jobs`` or ``--scheduler`` asked for, to pass on as ``executor=``."""
        if self._settings is None:
            return None
        chosen = executor(self._settings.jobs, self._settings.scheduler)
        return self._resources.enter_context(chosen)

    @property
    def plot(self) -> Any:
        """`wb.plot`, or under ``workbench report`` a proxy for it that draws on a spare core.

        What its functions return is for `figure` alone, which waits for the drawing.
        """
        return plotter()

    def load(self, example: str = "search", labels: list[str | None] | None = None) -> xr.Dataset:
        """The study that the parameters name, or else the example "search" or "signatures".

        With `labels`, a list of names and formulas, it keeps only those labels, ``participant``
        and ``stimulus``, so that no other can reach the report.
        """
        study, self._files, trials_read = inputs.load(self.parameters, example)
        self._recorded = study if labels is None else privacy.only_labels(study, labels)
        study = self._recorded if self._rate is None else wb.resample(self._recorded, self._rate)
        if self._is_example:
            say("example", SIMULATED)
        say(
            "data",
            inputs.in_words(self._recorded, trials_read, self._rate),
            inputs=list(map(str, self._files)),  # so that the command never overwrites them
        )
        return study

    def layouts(self, name: str) -> dict[str, pd.DataFrame]:
        """The features of each stimulus in this parameter, which is a file or a list of rows."""
        value = self.parameters[name]
        if value is None:
            return {}
        source = inputs.table(name, value)
        if isinstance(source, Path):
            self._files.append(source)
        return inputs.layouts(source, self._loaded().sizes["space"])

    def sample(self, study: xr.Dataset, most: int | None, use: str, **options: Any) -> xr.Dataset:
        """A random part of the study with at most `most` samples, drawn with the report's seed.

        If that leaves any out, the report says so, and names the `use` that the sample is put to.
        The `options` go to `wb.subsample`.
        """
        seed = self.parameters.get("seed") or 0
        few = wb.subsample(study, most, seed=seed, **options)
        if few is not study:
            self.left_out(
                f"Only {few.sizes['sample']:,} of the {study.sizes['sample']:,} samples, from "
                f"{count(few.sizes['trial'], 'trial')} drawn with seed {seed}, are used for {use}."
            )
        return few

    def answer(self, sentences: Iterable[str], figures: Iterable[str] = ()) -> None:
        """Open the page with the first few sentences, and the first of `figures` that is drawn.

        Each call adds a paragraph: the first sentence, and as many more as fit in `ANSWER_WORDS`.
        `figures` holds names as they are given to `figure`.
        """
        said: list[str] = []
        for sentence in sentences:
            if said and len(" ".join([*said, sentence]).split()) > ANSWER_WORDS:
                break
            said.append(sentence)
        if said:
            say("answer", " ".join(said), figures=list(figures))

    def finding(self, *sentences: str) -> None:
        """State a result, in place and in the list of findings."""
        if sentences:
            say("finding", " ".join(sentences))

    def left_out(self, *sentences: str) -> None:
        """Say what the data do not allow, and why. These are listed near the top."""
        for sentence in sentences:
            say("left-out", sentence)

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """A block that the data may not allow. It then ends, and the report says why.

        The library raises a `Refusal` when a request is sound but the data cannot support it. Any
        other error still ends the report. `part` names the block in the list of what is left out.
        """
        try:
            yield
        except Refusal as refusal:
            self.left_out(f"{part}. {refusal.reason}")

    def figure(
        self, figure: Any, caption: str, name: str, table: pd.DataFrame | None = None
    ) -> None:
        """Show a plot with its text alternative and its numbers, by default those it carries.

        `name` identifies the figure for `answer`, and names the CSV file of its numbers.
        """
        # The plot's HTML, its text alternative, and a DataFrame of what it shows (or None).
        image, words, numbers = picture(figure)
        table = numbers if table is None else table
        more = f"<p>{escape(words)}</p>" if words else ""
        if table is not None:
            more += self._table(table, "The figure's numbers", name)
        html = f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
        if more:
            html += f"<details><summary>The figure in words and numbers</summary>{more}</details>"
        show(f'<div class="{AS_TEXT}">{html}</div>', caption, role="figure", name=name)

    def table(
        self, table: pd.DataFrame | Mapping[str, pd.DataFrame], caption: str, name: str
    ) -> None:
        """Show a table, or named tables as one; the command writes it to ``REPORT-name.csv``."""
        if isinstance(table, Mapping):
            # The names become the first level of the index. If the second level then holds
            # nothing but each table's row numbers, it is dropped.
            numbered = all(isinstance(each.index, pd.RangeIndex) for each in table.values())
            table = pd.concat(table, names=[name]) if table else pd.DataFrame()
            table = table.droplevel(1) if numbered and table.size else table
        if not table.size:
            return
        html = self._table(privacy.without_spare_labels(table, self.parameters), caption, name)
        if len(table) > tables.UNFOLDED_ROWS:
            summary = f"<summary>{escape(caption)} ({len(table):,} rows)</summary>"
            html = f'<details class="long">{summary}{html}</details>'
        show(f'<div class="table {AS_TEXT}">{html}</div>', caption)

    def check(self) -> None:
        """Show each trial's rate and flaws, as recorded."""
        table = wb.check(self._loaded())
        flaws = table[list(FLAWS)]
        counts = [count(flaws[column].sum(), *nouns) for column, nouns in FLAWS.items()]
        say(
            "check",
            f"The recordings have {listed(counts)}. Below, rates are in Hz and times in seconds. "
            "Still is the share of motionless steps, and resting the share of time at rest.",
        )
        # The trials are ranked by their flaws per sample.
        order = (flaws.sum(axis=1) / table.samples).sort_values(ascending=False, kind="stable")
        self.table(table.loc[order.index], "Each trial as recorded, the most flawed first", "check")

    def methods(self, *sentences: str) -> None:
        """Show a paragraph for a paper: the data, these sentences, and the software."""
        data = inputs.in_words(self._loaded(), rate=self._rate)
        if self._is_example:
            data += f" {SIMULATED}"
        software = f"The analysis was made with Trajectory Workbench {wb.__version__}."
        say("methods", " ".join([data, *sentences, software]))

    def provenance(self) -> None:
        """Show the parameters, the input files' checksums and the software's versions."""
        files = inputs.checksums(self._files, self.parameters)
        html = self._table(files, "Input files", "inputs") if len(files) else ""
        html = tables.provenance(self.parameters, html)
        show(html, "Parameters, checksums and versions", role="provenance")
        # Notebooks call this after their computations, so the executor is shut down. Its cache is
        # cleared too, so that a cell that is run again gets a new one.
        self._resources.close()
        self.__dict__.pop("executor", None)

    def _loaded(self) -> xr.Dataset:
        """The study that `load` read, before any resampling."""
        if self._recorded is None:
            raise ValueError("Call report.load() first.")
        return self._recorded

    def _table(self, table: pd.DataFrame, caption: str, name: str) -> str:
        """A table's HTML. Under ``workbench report`` its CSV file is written too."""
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f'A table\'s name may have letters, digits, - and _, not "{name}".')
        if self._settings is None:
            return tables.html(table, caption)
        path = Path(self._settings.folder, f"{self._settings.name}-{name}.csv")
        if path.exists():
            raise ValueError(f'Two tables or figures are named "{name}". Give each its own name.')
        write_csv(table, path)
        return tables.html(table, caption, path.name)
