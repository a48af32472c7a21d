"""The Python call and the report parameters that reproduce what a widget shows."""

import math
import sys
from html import escape
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
import yaml

WIDTH = 88


class Source(str):
    """Python source, which `call` writes as it is. Any other text is quoted."""


def plain(value: Any) -> Any:
    """The value in Python's own types. A table becomes a list of rows without their blanks."""
    if isinstance(value, pd.DataFrame):
        rows = value.to_dict("records")
        value = [{k: v for k, v in row.items() if not pd.isna(v) and v != ""} for row in rows]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {plain(key): plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def literal(value: Any) -> str:
    """Source that evaluates to the `plain` value, exactly. A long list has a line for each item."""
    value = plain(value)
    if isinstance(value, Source):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        items = [literal(each) for each in value]
        if len(", ".join(items)) > WIDTH and isinstance(value[0], dict | list):
            return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        return f"[{', '.join(items)}]"
    return repr(value)


def call(function: str, /, *arguments: Any, **keywords: Any) -> Source:
    """The source of a call. Keywords that are not Python names, as labels may be, are unpacked."""
    named = [key for key in keywords if key.isascii() and key.isidentifier() and not iskeyword(key)]
    parts = [*map(literal, arguments), *(f"{key}={literal(keywords[key])}" for key in named)]
    if others := {key: value for key, value in keywords.items() if key not in named}:
        parts.append(f"**{literal(others)}")
    return Source(f"{function}({', '.join(parts)})")


def variable_name(value: object, default: str) -> Source:
    """What the notebook calls this object."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    names = (name for name, each in list(getattr(shell, "user_ns", {}).items()) if each is value)
    return Source(next((name for name in names if not name.startswith("_")), default))


def recipe_html(code: str, parameters: dict[str, Any] | None, report: str, data: str | None) -> str:
    """Both ways to reproduce a result. `data` names the dataset that the report must be given."""
    python = f"<p><strong>To get this result in Python</strong></p>{_block(code, 'Python')}"
    if parameters is None:
        return python
    source = " -p data study.nc" if data else ""
    command = f"workbench report {report}{source}{' --params params.yaml' if parameters else ''}"
    saving = f'Save the data with <code>wb.write({escape(data or "")}, "study.nc")</code>. '
    settings = yaml.safe_dump(parameters, sort_keys=False, allow_unicode=True)
    steps = saving if data else ""
    steps += "Put the parameters below in <code>params.yaml</code>. " if parameters else ""
    return (
        f"{python}<p><strong>To get it as a report.</strong> {steps}In a terminal, run "
        f"<code>{escape(command)}</code></p>{_block(settings, 'Parameters') if parameters else ''}"
    )


def _block(text: str, name: str) -> str:
    return f'<pre tabindex="0" role="group" aria-label="{name}">{escape(text.strip())}</pre>'
