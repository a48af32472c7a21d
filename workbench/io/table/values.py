"""What the text in a column means: numbers as people write them, truth values, or labels."""

import re
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench._support.files import unguard
from workbench.io.recording import advice

MISSING = [
    *("", "-", "--", ".", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "None"),
    *("null", "NULL", "<NA>", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
]
NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[Ii]nf(?:inity)?)"
_COMMA_NUMBER = r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[. ][0-9]{3})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 and 1.234: a thousand, or one?
_CODE = r"0[0-9]+|[0-9]{16,}"  # 007, and numbers too long for a double
PLAIN_NUMBER = re.compile(f"(?!(?:{_CODE})$){NUMBER}")
_ANY_NUMBER = re.compile(f"{NUMBER}|{_COMMA_NUMBER}|{_GROUPED}")
_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9]0*")
_FEW_LEVELS, _MANY_LEVELS = 10, 1000


def tidy_text(cell: str) -> str:
    """A cell without padding or a formula guard, and with its accents composed."""
    cell = cell.strip().strip("\0")
    return (
        cell if cell.isascii() and cell[:1] != "'" else unguard(unicodedata.normalize("NFC", cell))
    )


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any of the usual spellings."""
    return _ANY_NUMBER.fullmatch(_plain(cell)) is not None


def decimal_mark(cells: Iterable[str], usual: str = "") -> str:
    """The mark that these cells show their file to use: "," if it writes 12,5 for 12.5."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if not any("," in cell and is_number(cell) for cell in marked):
        return "."
    numeric = [_plain(cell) for cell in marked if is_number(cell)]
    clear = [cell for cell in numeric if not re.fullmatch(_EITHER, cell)]
    commas = sum("," in cell and re.fullmatch(_COMMA_NUMBER, cell) is not None for cell in clear)
    if commas > len(clear) / 2 or (usual == "," and not any("." in cell for cell in numeric)):
        return ","
    return "."


def typed(
    column: pa.ChunkedArray, mark: str = "", said: str | None = None, text: bool = False
) -> np.ndarray | pd.Categorical:
    """A parsed column as numbers or truth values if it all is that, and otherwise as text.

    `mark` is the file's `decimal_mark`, or "" if no number has a comma. `said` is the user's.
    """
    if pa.types.is_null(column.type):
        return np.full(len(column), np.nan)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks])
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string()).fill_null("").dictionary_encode()
    encoded = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    levels, codes = _tidy_levels(encoded.dictionary), encoded.indices.to_numpy()
    text = text or levels[:2].to_pylist() == ["None"]  # alone, it is a condition's name
    if not text and not _matches(levels, _CODE).any():
        values = _as_numbers(levels, mark, said)
        values = _as_truths(levels) if values is None else values
        if values is not None:
            return values[codes]
    return _categories(codes, levels.to_pylist())


def fractions(column: pa.ChunkedArray) -> list[str]:
    """The fractions in a column that was not parsed, as they were typed but with a point."""
    cells = {tidy_text(v) for own in column.chunks for v in own.dictionary[:_MANY_LEVELS].tolist()}
    return sorted(cell.replace(",", ".") for cell in cells if _FRACTION.fullmatch(cell))


def would_merge(name: str, levels: Iterable[str]) -> bool:
    """Whether numbers would lose a level, as 1.20 is item 20 and not item 2. If so, it warns."""
    seen: dict[str, str] = {}
    for level in filter(_FRACTION.fullmatch, levels):
        if (other := seen.setdefault(level.strip("0"), level)) != level:
            warnings.warn(
                f'Column "{name}" has both {other} and {level}. They count as different, so it is '
                "read as text. If they are one number, spell them alike.",
                stacklevel=2,
            )
            return True
    return False


def _categories(codes: np.ndarray, levels: list[str]) -> pd.Categorical:
    """A column of ``levels[codes]``, where levels may repeat and "" is missing."""
    names = {name: i for i, name in enumerate(dict.fromkeys(filter(None, levels)))}
    if len(names) < len(levels):
        codes = np.array([names.get(level, -1) for level in levels])[codes]
    kind = pd.CategoricalDtype(pd.Index(np.array(list(names), object), object, copy=False))
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)


def numbers(column: pd.Series) -> pd.Series:
    """A column that must hold numbers, or an error that shows the first cell that does not."""
    if column.dtype.kind in "fiub":
        return column
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    cells = ["" if pd.isna(level) else str(level) for level in levels]
    values = _as_numbers(pa.array(cells, pa.string()), decimal_mark(cells), None)
    if values is not None:
        return pd.Series(values[codes], column.index, name=column.name)
    odd = [i for i, cell in enumerate(cells) if cell not in MISSING and not is_number(cell)]
    level = (odd or [i for i, cell in enumerate(cells) if "," in cell] or [0])[0]
    cause = "which is not a number. Correct it, or leave the cell empty"
    cause = cause if odd else _unclear(",")
    row = column.index[codes == level][0] + 1
    raise ValueError(
        f'Column "{column.name}" has "{cells[level][:40]}" in data row {row}, {cause}.'
    )


def _unclear(mark: str) -> str:
    return (
        f'where "{mark}" could mark decimals or thousands. For decimals pass '
        f"{advice(decimal=mark)}, and for thousands the other mark"
    )


def whole_names(column: pd.Categorical) -> pd.Categorical:
    """Names such as 12.0, which were whole numbers once, as 12."""
    names = column.categories.tolist()
    if not all(re.fullmatch(r"-?[0-9]+(?:[.,]0+)?", name) for name in names):
        return column
    whole = [re.split("[.,]", name)[0] for name in names]
    return column if whole == names else _categories(column.codes, [*whole, ""])


def check_spelling(name: str, column: pd.Categorical) -> None:
    """Refuse a word that one row spells differently from the others; warn if more rows do."""
    seen: dict[str, str] = {}
    for level in column.categories.to_numpy()[:_MANY_LEVELS]:
        word = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        if len(word) > 2 and seen.setdefault(word, level) != level:  # AA and Aa are genotypes
            both = f'Column "{name}" has both "{seen[word]}" and "{level}".'
            rare, usual = sorted(np.sum(column == spelling) for spelling in (seen[word], level))
            typo = rare == 1 < usual and len(column.categories) <= _FEW_LEVELS
            if typo or name.casefold() == "kind":  # a potential's term would miss some features
                way = advice(match_case=True)
                raise ValueError(f"{both} Spell them alike or, if they differ, pass {way}.")
            warnings.warn(f"{both} They count as different.", stacklevel=2)
            return


def _plain(cell: str) -> str:
    """Full-width digits, typographic minus signs and no-break spaces as ASCII."""
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def _all_ascii(levels: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(levels), min_count=0).as_py())


def _tidy_levels(levels: pa.Array) -> pa.Array:
    many = len(levels) > _FEW_LEVELS
    if many and _all_ascii(levels) and not pc.any(pc.starts_with(levels, "'")).as_py():
        return pc.ascii_trim(levels, " \t\r\n\0")
    return pa.array(map(tidy_text, levels.to_pylist()), pa.string())


def _matches(levels: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(levels, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _as_numbers(levels: pa.Array, mark: str, said: str | None) -> np.ndarray | None:
    if not _all_ascii(levels):
        levels = pa.array(map(_plain, levels.to_pylist()), pa.string())
    present = ~pc.is_in(levels, pa.array(MISSING)).to_numpy(zero_copy_only=False)
    cells = levels.filter(present)
    if len(cells) and not is_number(cells[0].as_py()):
        return None
    points = _matches(cells, f"{NUMBER}|{_GROUPED}" if mark else NUMBER).all()
    commas = bool(mark and _matches(cells, _COMMA_NUMBER).all())
    if points and commas:  # every cell is like 7 or 1.234, or like 7 or 1,234
        either = cells.filter(_matches(cells, _EITHER))[:1].to_pylist()
        if either and not said and mark not in either[0]:
            if mark == ".":
                return None
            raise ValueError(f'It has decimal commas, but also "{either[0]}", {_unclear(".")}.')
        commas = (said or mark) == ","
    if commas:
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[. ]", ""), ",", ".")
    elif points:
        cells = pc.replace_substring(cells, ",", "")
    else:
        return None
    values = np.full(len(levels), np.nan)
    values[present] = cells.cast(pa.float64()).to_numpy()
    return (
        values.astype(np.int64)
        if present.all() and _matches(cells, r"-?\d{1,15}").all()
        else values
    )


def _as_truths(levels: pa.Array) -> np.ndarray | None:
    true, false = _matches(levels, "(?i:true)"), _matches(levels, "(?i:false)")
    if not (true | false | _matches(levels, "|NA")).all():
        return None
    return true if (true | false).all() else np.where(true | false, true.astype(object), np.nan)
