"""What a report notebook calls: load the study, state findings, show figures and tables."""

import re
from contextlib import ExitStack
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import xarray as xr
from IPython.display import display
from pandas.api.types import is_integer_dtype, is_numeric_dtype

import workbench as wb
from workbench._support.display import MAX_ROWS, table_html
from workbench._support.files import write_csv
from workbench._support.parallel import Executor
from workbench.reports import inputs, kernel, provenance, workers
from workbench.trajectories.dataset import history

_TEXT = "tex2jax_ignore mathjax_ignore"  # JupyterLab would typeset a label between dollar signs
_FAULTS = {"lost": "lost position", "gaps": "gap", "repeats": "repeated time"}


class Report:
    """A notebook's report. Give it all the notebook's parameters, by name, to record them.

    Everything shows in place in JupyterLab. ``workbench report`` also gathers the findings at
    the top of the page, and writes each table as CSV.
    """

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters
        self._settings = kernel.settings()
        self._inputs: inputs.Inputs | None = None
        self._checksums: list[tuple[str, int, str]] = []
        self._resources = ExitStack()

    @cached_property
    def executor(self) -> Executor | None:
        """What ``--jobs`` or ``--scheduler`` asked for, to pass on as ``executor=``."""
        if self._settings is None:
            return None
        chosen = workers.executor(self._settings.jobs, self._settings.scheduler)
        return self._resources.enter_context(chosen)

    @property
    def is_example(self) -> bool:
        """Whether the study is the simulated example."""
        return self.parameters.get("data") is None

    def load(self, example: str = "search") -> xr.Dataset:
        """The study that the parameters name, or else the example "search" or "signatures"."""
        self._inputs = inputs.load(self.parameters, example)
        self._checksums = [provenance.checksum(path) for path in self._inputs.files]
        study, rate = self._inputs.study, self.parameters.get("resample")
        study = study if rate is None else wb.resample(study, rate)
        if self.is_example:
            self._say(
                "example",
                "These data are simulated: they are the example that comes with the workbench. "
                "Set the parameter data to analyse your own recordings.",
            )
        paths = [str(path.resolve()) for path in self._inputs.files]
        self._say("data", _in_words(study, self._inputs, rate), inputs=paths)
        return study

    def finding(self, sentence: str) -> None:
        """State a result. The report opens with its findings, in this order."""
        self._say("finding", sentence)

    def left_out(self, sentence: str) -> None:
        """Say what the data do not allow, and why. This follows the findings."""
        self._say("left-out", sentence)

    def figure(
        self, figure: Any, caption: str, name: str, table: pd.DataFrame | None = None
    ) -> None:
        """Show a plot with its text alternative and its numbers, by default those it carries."""
        from workbench.plot import style

        words = style.description(figure)
        table = style.numbers(figure) if table is None else table
        more = f"<p>{escape(words)}</p>" if words else ""
        more += "" if table is None else self._table(table, "The figure's numbers", name)
        summary = "<summary>The figure in words and numbers</summary>"
        html = f"<figcaption>{escape(caption)}</figcaption>"
        if self._settings is None:
            display(figure)
        else:
            html = kernel.figure_html(figure) + html
        details = f'<details class="numbers">{summary}{more}</details>' if more else ""
        _show(f'<div class="{_TEXT}"><figure>{html}</figure>{details}</div>', caption)

    def table(self, table: pd.DataFrame, caption: str, name: str) -> None:
        """Show a table; ``workbench report`` writes all of it to ``REPORT-name.csv``."""
        _show(f'<div class="numbered">{self._table(table, caption, name)}</div>', caption)

    def check(self) -> None:
        """Show each trial's rate, gaps, repeats and lost samples, as recorded."""
        if self._inputs is None:
            raise ValueError("Call report.load() before report.check().")
        table = wb.check(self._inputs.study)
        key = "Below, times are in seconds, and still is the share of steps with no movement."
        self._say("check", f"{_faults(table)} {key}")
        flawed = table[list(_FAULTS)].sum(axis=1) / table.samples
        caption = "Each trial as it was recorded, the most flawed first"
        self.table(table.iloc[(-flawed).to_numpy().argsort(kind="stable")], caption, "check")

    def provenance(self) -> None:
        """Show the parameters, the input files' checksums and the software's versions."""
        if self._checksums:
            self._write(
                pd.DataFrame(self._checksums, columns=["file", "bytes", "sha256"]), "inputs"
            )
        html = provenance.html(self.parameters, self._checksums)
        _show(html, "Parameters, checksums and versions", role="provenance")
        self._resources.close()
        self.__dict__.pop("executor", None)

    def _say(self, role: str, sentence: str, **more: Any) -> None:
        html = f'<p class="{role} {_TEXT}">{escape(sentence)}</p>'
        _show(html, sentence, role=role, text=sentence, **more)

    def _table(self, table: pd.DataFrame, caption: str, name: str) -> str:
        notes = []
        if len(table) > MAX_ROWS:
            notes.append(f"The first {MAX_ROWS} of {len(table):,} rows are shown.")
        if file := self._write(table, name):
            notes.append(f'The whole table is in <a href="{quote(file)}">{escape(file)}</a>.')
        shown = table.head(MAX_ROWS)
        numbered = not any(shown.index.names) and is_integer_dtype(shown.index)
        shown = shown.reset_index(drop=numbered, allow_duplicates=True)
        words = [i for i, kind in enumerate(shown.dtypes, start=1) if not is_numeric_dtype(kind)]
        classes = " ".join(["scroll", *(f"text-{column}" for column in words)])
        note = f'<p class="note">{" ".join(notes)}</p>' if notes else ""
        return (
            f'<div class="{classes}" role="region" tabindex="0" aria-label="Table: {name}" '
            f'style="max-height:27rem;overflow:auto">{table_html(shown, caption)}</div>{note}'
        )

    def _write(self, table: pd.DataFrame, name: str) -> str | None:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f'A table\'s name may have letters, digits, - and _, not "{name}".')
        if self._settings is None:
            return None
        path = Path(self._settings.folder) / f"{self._settings.name}-{name}.csv"
        if path.exists():
            raise ValueError(f'Two tables or figures are named "{name}". Give each its own name.')
        write_csv(table, path)
        return path.name


def _show(html: str, text: str, /, **facts: Any) -> None:
    display({"text/html": html, "text/plain": text}, metadata={"workbench": facts}, raw=True)


def _in_words(study: xr.Dataset, source: inputs.Inputs, rate: float | None) -> str:
    trials = study.sizes["trial"]
    words = f"The analysis uses {_counted(trials, 'trial')}"
    if trials < source.trials_read:
        words += f" (of {source.trials_read:,} read)"
    if "participant" in study and study.participant.dims == ("trial",):
        words += f" from {_counted(pd.Series(study.participant.values).nunique(), 'participant')}"
    words += f", with {_counted(study.sizes['sample'], 'sample')}"
    words += "." if rate is None else f" after resampling to {rate:g} Hz."
    stored = history(source.study)
    earlier = [step for step in stored if not step.startswith(("read(", "select(", "exclude("))]
    return f"{words} Earlier steps: {'; '.join(earlier)}." if earlier else words


def _faults(table: pd.DataFrame) -> str:
    counts = {noun: table[column] for column, noun in _FAULTS.items() if table[column].any()}
    found = [
        f"{_counted(int(each.sum()), noun)} in {_counted(each.gt(0).sum(), 'trial')}"
        for noun, each in counts.items()
    ]
    rates = " to ".join(dict.fromkeys(f"{rate:.4g}" for rate in table.rate.agg(["min", "max"])))
    sampled = f"The trials were sampled at {rates} Hz. " if table.rate.notna().any() else ""
    faults = "; ".join(found) or "no lost positions, gaps or repeated times"
    return f"{sampled}The recordings have {faults}."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
