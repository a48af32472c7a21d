"""A report's parameters: from the command line, from files, and as a notebook declares them.

They are always plain data (text, numbers, lists and dicts), and are never run as code. `cli` reads
them with `parse_value` and `read_sets`, and `planning` matches them with what is `declared`.
"""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

Parameters = dict[str, Any]

# Round limits far beyond any real study's, which keep a mistake from filling the memory or disk.
MAX_FILE_MEGABYTES = 20
MAX_VALUES = 1_000_000
MAX_SETS = 1000
# These parameters name files, and so are never numbers: a folder may be called 2024.10.
_PATHS = ("data", "trials", "features", "layout")

# YAML's own rules would turn 007 into 7, "no" into False, 1:30 into 90 and 2024-05-01 into a date.
_SCALARS = {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Safe YAML in which only `_SCALARS` are anything but text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def parse_value(name: str, text: str) -> Any:
    """The value that `text` on the command line gives the parameter `name`.

    That is a number, true, false, null, a [list], a {key: value} mapping or quoted text. Anything
    else, such as the pattern "{participant}/*.csv", stays as it was typed.
    """
    stripped = text.strip()
    structured = re.fullmatch(r"""\[.*\]|\{(.*:.*)?\}|".*"|'.*'""", stripped, re.DOTALL)
    kinds = ("null",) if name in _PATHS else ("null", "bool", "int", "float")
    if structured or any(re.fullmatch(_SCALARS[kind], text) for kind in kinds):
        return _load(text, f"The value of {name}")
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
    """The parameters, with `later` ones in place of those that have the same name.

    The options in ``read_options`` add up instead, since errors advise them one at a time.
    """
    merged = parameters | later
    old = parameters.get("read_options")
    new = later.get("read_options")
    if isinstance(old, dict) and isinstance(new, dict):
        merged["read_options"] = old | new
    return merged


def declared(notebook: Any) -> Parameters:
    """The names that the cell tagged "parameters" assigns, each with its default."""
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
    budget = iter(range(MAX_VALUES))  # YAML's aliases can make a few lines stand for billions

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
