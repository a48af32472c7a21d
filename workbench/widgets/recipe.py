"""The Python call and the report parameters that reproduce what a widget shows."""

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

    def __repr__(self) -> str:
        return self


INPUT = Source("\0")  # stands for a widget's input; quoted text never holds this character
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
        self._value, self._key = value, secrets.token_hex(3)
        _GIVEN[self._key] = value

    def named_in(self, code: str) -> tuple[str, str]:
        """The code with a name in place of `INPUT`, and an expression for the input."""
        assigned = {"widget_input", *re.findall(r"(?m)^(\w+) =", code)}
        for name, each in list(vars(sys.modules["__main__"]).items()):
            if each is self._value and name[0] != "_" and name not in assigned:
                return code.replace(INPUT, name), name
        found = call("wb.widgets.given", self._key)
        opening = (
            "# No variable holds the widget's input. To keep this code, put that input here:\n"
            f"widget_input = {found}\n"
        )
        return code and opening + code.replace(INPUT, "widget_input"), found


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
    """Source that evaluates to the `plain` value, exactly. A table has a line for each row."""
    value = plain(value)
    lines = isinstance(value, list) and value and isinstance(value[0], dict)
    return "[\n" + "".join(f"    {row!r},\n" for row in value) + "]" if lines else repr(value)


def call(function: str, /, *arguments: Any, **keywords: Any) -> Source:
    """The source of a call."""
    parts = [*map(literal, arguments), *(f"{k}={literal(value)}" for k, value in keywords.items())]
    return Source(f"{function}({', '.join(parts)})")


def recipe_html(code: str, parameters: dict[str, Any] | None, report: str, data: str | None) -> str:
    """Both ways to reproduce a result. `data` names the dataset that the report must be given."""
    python = f"<p><strong>To get this result in Python</strong></p>{_block(code, 'Python')}"
    if parameters is None:
        return python
    source = " -p data study.nc" if data else ""
    command = f"workbench report {report}{source}{' --params params.yaml' if parameters else ''}"
    saving = f'Save the data with <code>wb.write({escape(data or "")}, "study.nc")</code>. '
    settings = "".join(_yaml(json.dumps({key: value})) for key, value in parameters.items())
    steps = saving if data else ""
    steps += "Put the parameters below in <code>params.yaml</code>. " if parameters else ""
    return (
        f"{python}<p><strong>To get it as a report.</strong> {steps}In a terminal, run "
        f"<code>{escape(command)}</code></p>{_block(settings, 'Parameters') if parameters else ''}"
    )


@lru_cache(maxsize=32)  # a large table of features takes a second
def _yaml(parameter: str) -> str:
    return yaml.safe_dump(json.loads(parameter), sort_keys=False, allow_unicode=True)


def _block(text: str, name: str) -> str:
    return f'<pre tabindex="0" role="group" aria-label="{name}">{escape(text.strip())}</pre>'
