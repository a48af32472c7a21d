"""A report's parameters: from the command line, from files, and as a notebook declares them.

A report is a notebook, and its parameters are the variables of the cell tagged "parameters". The
papermill library runs the notebook with the user's values in place of that cell's defaults. A *set*
is the parameters of one such run, such as {"data": "samples.csv", "seed": 1}.

Values are always plain data (text, numbers, lists and dicts), and are never run as code. `cli`
reads them with `parse_value` (for ``-p NAME VALUE``) and `read_sets` (for ``--params FILE``).
`planning` then matches their names with those that `declared` finds in the notebook.
"""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

Parameters = dict[str, Any]

# Round limits far beyond any real study's, which keep a mistake from filling the memory or disk.
MAX_FILE_MEGABYTES = 20  # the size of a parameter file
MAX_VALUES = 1_000_000  # the values in the parameters, counting every item of a list or dict
# The most sets in a list, and the most levels of a label for ``--each``, since each one gets a run
# and a folder. The modules `planning` and `levels` enforce this limit.
MAX_SETS = 1000
# These parameters name files, and so are never numbers: a folder may be called 2024.10.
_PATHS = ("data", "trials", "features", "layout")

# YAML's own rules would turn 007 into 7, "no" into False, 1:30 into 90 and 2024-05-01 into a date.
# These stricter patterns replace them: for each YAML type, the unquoted words that have that type.
_SCALARS = {
    "null": r"~|null|Null|NULL|None|",  # the last alternative is the empty text
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",  # 0, -3 or 120, but not 007
    "float": r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?",  # 1.5, .5 or 2e-3
    "merge": r"<<",  # YAML's key that copies another mapping's entries into this one
}


class _Loader(yaml.SafeLoader):
    """Safe YAML in which only `_SCALARS` are anything but text."""

    # PyYAML's rules for guessing a word's type. The loop below fills this empty table of them.
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def parse_value(name: str, text: str) -> Any:
    """The value that `text` on the command line gives the parameter `name`.

    That is a number, true, false, null, a [list], a {key: value} mapping or quoted text. Anything
    else, such as the pattern "{participant}/*.csv", stays as it was typed. For example:

        typed                   value
        12                      the number 12, but the text "12" if `name` is in `_PATHS`
        007                     the text "007"
        '1.10'                  the text "1.10"
        [a, 2]                  the list ["a", 2]
        {rate: 30}              the dict {"rate": 30}
        {participant}/{trial}   that text, since braces without a colon are a pattern of files
        [a, 2                   an error
    """
    stripped = text.strip()
    # The four alternatives are a [list], {} or a {key: value} mapping, "text" and 'text'.
    structured = re.fullmatch(r"""\[.*\]|\{(.*:.*)?\}|".*"|'.*'""", stripped, re.DOTALL)
    kinds = ("null",) if name in _PATHS else ("null", "bool", "int", "float")
    if structured or any(re.fullmatch(_SCALARS[kind], text) for kind in kinds):
        return _load(text, f"The value of {name}")
    # A list or a mapping that is never closed, such as "[a, 2" or "{rate: 30".
    if re.fullmatch(r"""\[[^\]]*|\{[^}]*:[^}]*""", stripped):
        raise ValueError(f"The value of {name} opens a bracket and does not close it: {text}")
    return text


def read_sets(path: Path) -> Parameters | list[Parameters]:
    """The parameters in a YAML or JSON file: one mapping, or a list of them."""
    if path.stat().st_size > MAX_FILE_MEGABYTES * 1e6:
        raise ValueError(f"{path}: a parameter file may have {MAX_FILE_MEGABYTES} MB at most.")
    content = _load(path.read_bytes(), str(path))
    if content is None:  # an empty file
        return {}
    sets = content if isinstance(content, list) else [content]
    if not sets or not all(isinstance(each, dict) for each in sets):
        raise ValueError(f'{path}: expected lines such as "seed: 1", or a list of such sets.')
    return content


def overridden(parameters: Parameters, later: Parameters) -> Parameters:
    """A copy of `parameters` updated with `later`, whose value wins where both have a name.

    The exception is ``read_options``, a dict of keywords for the file reader `wb.read`. Its two
    dicts are merged: {"rate": 30} and a later {"units": "cm"} give {"rate": 30, "units": "cm"}.
    The reader's errors each advise one keyword, and a user who follows that advice with a further
    ``-p read_options`` must not lose the keywords given before.
    """
    merged = parameters | later
    old = parameters.get("read_options")
    new = later.get("read_options")
    if isinstance(old, dict) and isinstance(new, dict):
        merged["read_options"] = old | new
    return merged


def declared(notebook: Any) -> Parameters:
    """The names that the cell tagged "parameters" assigns, each with its default.

    `notebook` is as nbformat reads it. The cell is parsed, and not run.
    """
    tagged = (c.source for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    try:
        statements = ast.parse(next(tagged, "")).body
    except SyntaxError as error:
        raise ValueError(f'The "parameters" cell is not plain Python: {error}.') from error
    defaults: Parameters = {}
    for statement in statements:
        match statement:
            case ast.Assign(targets, value):  # a = b = 1
                names = [target.id for target in targets if isinstance(target, ast.Name)]
                defaults |= dict.fromkeys(names, _literal(value))
            case ast.AnnAssign(ast.Name(name), value=ast.expr() as value):  # a: int = 1
                defaults[name] = _literal(value)
    return defaults


def plain(value: Any) -> Any:
    """The value as text, numbers, lists and dicts, which papermill can write as literals."""
    # Each value that is converted uses up one item of the budget. The file's size is no limit,
    # since YAML's aliases (references to earlier values) let a few lines stand for billions.
    budget = iter(range(MAX_VALUES))

    def convert(part: Any) -> Any:
        if next(budget, None) is None:
            raise ValueError(f"The parameters may hold {MAX_VALUES:,} values at most.")
        if isinstance(part, dict):
            return {str(key): convert(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [convert(item) for item in part]
        if hasattr(part, "tolist"):  # NumPy's arrays and numbers
            return convert(part.tolist())
        return part if part is None or isinstance(part, int | float) else str(part)

    return convert(value)


def _literal(node: ast.expr) -> Any:
    """A default's value, or its source if it would have to be run."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)


def _load(source: str | bytes, place: str) -> Any:
    """YAML as plain data. `place` names the source in an error."""
    try:
        return plain(yaml.load(source, _Loader))
    except yaml.MarkedYAMLError as error:
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{place} is not valid YAML: {error.problem}{line}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{place} is not valid YAML: {error}.") from error
