"""The Python call and the report parameters that reproduce what a widget shows.

A widget writes its code with `call` and `literal`, and puts `INPUT` wherever its own input belongs.
Only when the code is read is that replaced, by a variable of the notebook that then holds the input
or else by a call of `given`. For example, ``call("wb.pacf", INPUT, lags=5)`` is shown as

    wb.pacf(study, lags=5)

if the variable `study` holds the dataset. If no variable does, as after ``PacfExplorer(load())``,
it is shown under a comment as

    widget_input = wb.widgets.given('3fa9c1')
    wb.pacf(widget_input, lags=5)

A *report* is a ready-made analysis that the command ``workbench report`` runs on a file of data.
"""

import json
import re
import secrets
import sys
from functools import lru_cache
from html import escape
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import yaml


class Source(str):
    """Python source, which `call` writes as it is. Any other text is quoted."""


INPUT = Source("\0")  # stands for a widget's input; quoted text never holds this character
# Each widget's input by a random key. The references are weak, so this keeps no dataset in memory.
_GIVEN = WeakValueDictionary[str, Any]()


def given(key: str) -> Any:
    """The input of a widget, as its code finds it when no variable holds it.

    Args:
        key: The key in the widget's code. It holds until the kernel restarts.
    """
    if key not in _GIVEN:
        raise ValueError(
            "This code is from a widget that no longer runs. In place of wb.widgets.given(...), "
            "write what you gave that widget."
        )
    return _GIVEN[key]


class Input:
    """What a widget was given. Code names it by a variable only while that variable holds it."""

    def __init__(self, value: object) -> None:
        self._value = value
        self._key = secrets.token_hex(3)
        _GIVEN[self._key] = value

    def named_in(self, code: str) -> tuple[str, str]:
        """The code made ready to run, and an expression that evaluates to the input.

        The notebook's variables, which are those of `__main__`, are searched for the input itself.
        If `study` holds it, the result is the code with "study" for each `INPUT`, and "study".
        Otherwise it is the code under a line that sets `widget_input`, and the call of `given`.
        Empty code stays empty.
        """
        # A variable that the code itself sets would no longer hold the input at a second run.
        assigned = {"widget_input", *re.findall(r"(?m)^(\w+) =", code)}
        # Names such as _ and _3 are passed over, since IPython keeps cells' outputs in them.
        for name, each in list(vars(sys.modules["__main__"]).items()):
            if each is self._value and not name.startswith("_") and name not in assigned:
                return code.replace(INPUT, name), name
        lookup = call("wb.widgets.given", self._key)
        if not code:
            return code, lookup
        opening = (
            "# No variable holds the widget's input. To keep this code, put that input here:\n"
            f"widget_input = {lookup}\n"
        )
        return opening + code.replace(INPUT, "widget_input"), lookup


def plain(value: Any) -> Any:
    """The value in the types of JSON. A table becomes a list of rows without their blanks."""
    return json.loads(json.dumps(value, default=_for_json))


def _for_json(value: pd.DataFrame | np.ndarray | np.generic) -> Any:
    """What JSON cannot hold, as lists and numbers that it can."""
    if not isinstance(value, pd.DataFrame):
        return value.tolist()
    rows = value.to_dict("records")
    return [{k: v for k, v in row.items() if not pd.isna(v) and v != ""} for row in rows]


def literal(value: Any) -> str:
    """Source that evaluates to the `plain` value, exactly. A table has a line for each row."""
    if isinstance(value, Source):
        return value
    value = plain(value)
    match value:
        case [dict(), *_]:  # a list of rows
            lines = ",\n    ".join(map(repr, value))
            return f"[\n    {lines},\n]"
    return repr(value)


def call(function: str, /, *arguments: Any, **keywords: Any) -> Source:
    """The source of a call."""
    parts = [*map(literal, arguments), *(f"{k}={literal(value)}" for k, value in keywords.items())]
    return Source(f"{function}({', '.join(parts)})")


def recipe_html(code: str, parameters: dict[str, Any] | None, report: str, data: str) -> str:
    """HTML that says how to reproduce a result: by the Python `code`, and by the named `report`.

    `parameters` is None if no report can give this result, and then only the code is shown. It is
    empty if the report gives the result with its defaults, and then no params.yaml is asked for.
    `data` is code for the dataset that the report needs.
    """
    python = f"<p><strong>To get this result in Python</strong></p>{_block(code, 'Python')}"
    if parameters is None:
        return python
    steps = f'Save the data with <code>wb.write({escape(data)}, "study.nc")</code>. '
    command = f"workbench report {report} -p data study.nc"
    settings = ""
    if parameters:
        steps += "Put the parameters below in <code>params.yaml</code>. "
        command += " --params params.yaml"
        lines = [_yaml(json.dumps({key: value})) for key, value in parameters.items()]
        settings = _block("".join(lines), "Parameters")
    return (
        f"{python}<p><strong>To get it as a report.</strong> {steps}In a terminal, run "
        f"<code>{command}</code></p>{settings}"
    )


@lru_cache(maxsize=32)  # a large table of features takes a second
def _yaml(parameter: str) -> str:
    """One parameter, given as JSON, as YAML. The cache can hash JSON text, but not a dict."""
    return yaml.safe_dump(json.loads(parameter), sort_keys=False, allow_unicode=True)


def _block(text: str, name: str) -> str:
    """A block of code that the keyboard can scroll, and a screen reader can name."""
    return f'<pre tabindex="0" role="group" aria-label="{name}">{escape(text.strip())}</pre>'
