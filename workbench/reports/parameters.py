"""Parameters from the command line and from files, as plain data."""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

Parameters = dict[str, Any]

MAX_FILE_BYTES = 20_000_000
MAX_VALUES = 1_000_000
_PATHS = ("data", "trials", "features", "layout")  # a folder may be called 2024.10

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
    """A number, true, false, null, a [list], a {key: value} mapping or quoted text; else `text`."""
    structured = re.fullmatch(r"""\[.*\]|\{(.*:.*)?\}|".*"|'.*'""", text.strip(), re.DOTALL)
    kinds = ("null",) if name in _PATHS else ("null", "bool", "int", "float")
    if structured or any(re.fullmatch(_SCALARS[kind], text) for kind in kinds):
        return _load(text, f"The value of {name}")
    if re.fullmatch(r"""\[[^\]]*|\{[^}]*:[^}]*""", text.strip()):
        raise ValueError(f"The value of {name} opens a bracket and does not close it: {text}")
    return text


def read_sets(path: Path) -> Parameters | list[Parameters]:
    """The parameters in a YAML or JSON file: one mapping, or a list of them."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path}: a parameter file may have {MAX_FILE_BYTES // 10**6} MB at most.")
    content = _load(path.read_bytes(), str(path))
    content = {} if content is None else content
    sets = content if isinstance(content, list) else [content]
    if not sets or not all(isinstance(each, dict) for each in sets):
        raise ValueError(f'{path}: expected lines such as "seed: 1", or a list of such sets.')
    return content


def overridden(parameters: Parameters, later: Parameters) -> Parameters:
    """The later value of each. Options of reading add up, since errors advise one at a time."""
    old, new = parameters.get("read_options"), later.get("read_options")
    both = {"read_options": old | new} if isinstance(old, dict) and isinstance(new, dict) else {}
    return parameters | later | both


def declared(notebook: Any) -> Parameters:
    """The names that the cell tagged "parameters" assigns, each with its default."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    try:
        statements = ast.parse(cells[0].source if cells else "").body
    except SyntaxError as error:
        raise ValueError(f'The "parameters" cell is not plain Python: {error}.') from error
    defaults: Parameters = {}
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            names = [target.id for target in targets if isinstance(target, ast.Name)]
            defaults |= dict.fromkeys(names, _literal(statement.value))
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
        if hasattr(part, "tolist"):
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
