"""What the text in a column means: numbers as people write them, truth values, lists or labels.

`typed` decides that for a whole column as it is read; `numbers` is for a column that turns out to
need numbers. Both work on a column's *levels*, its distinct cells, of which each row has the *code*
(index). The *mark* is the decimal mark, "." or ",". Patterns that are not compiled go to Arrow.

A *label* is a column with one value for each trial, such as a condition. ``clashes(words, f)``
yields pairs of words that the function f makes equal. `advice` words an option of `wb.read` for an
error message. A *formula guard* is the apostrophe that keeps a spreadsheet from running "=A1".
"""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench._support.files import unguard
from workbench.io.clashes import clashes
from workbench.io.recording import Names, advice
from workbench.trajectories.dataset import texts

MISSING = [
    *("", "-", "--", ".", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "None"),
    *("null", "NULL", "<NA>", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
]
_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[Ii]nf(?:inity)?)"
# With a decimal comma, and perhaps points or spaces between the thousands: 1.234,5
_COMMA_NUMBER = r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[. ][0-9]{3})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?"  # 1,234.5
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 and 1.234: a thousand, or one?
_CODE = r"0[0-9]+|[0-9]{16,}"  # 007, and numbers too long for a double
PLAIN_NUMBER = re.compile(f"(?!(?:{_CODE})$){_NUMBER}")
_ANY_NUMBER = re.compile(f"{_NUMBER}|{_COMMA_NUMBER}|{_GROUPED}")
_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9]0*")  # 1.2 and 1.20, but not 1.0
# A list starts with a bracket, or two commas, or four numbers. Three numbers between commas count
# too, unless they could be one number of millions, as a map coordinate is: 5,123,456.
_LIST = re.compile(
    rf"\[|,,|,*(?:{_NUMBER}[,; ]+){{3}}|(?![+-]?\d\d?,\d{{3}},\d{{3}})(?:{_NUMBER},){{2}}"
)
_PARSED = (pa.int64(), pa.float64())

_TRUTHS = {"true": True, "false": False, "": np.nan, "na": np.nan}
# Two conventions. A label with few levels is a factor of the design, in which a rare spelling is a
# slip. Beyond many levels a column is a measurement, so no more are compared for their spelling.
_FEW_LEVELS = 10
_MANY_LEVELS = 1000


def tidy_text(cell: str) -> str:
    """A cell without padding or a formula guard, and with its accents composed."""
    return unguard(unicodedata.normalize("NFC", cell.strip().strip("\0")))


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any of the usual spellings."""
    return _ANY_NUMBER.fullmatch(_as_ascii(cell)) is not None


def is_list(cell: Any) -> bool:
    """Whether a cell holds a list. "500,510,520,530" is one, and no number with thousands."""
    return bool(_LIST.match(cell)) if isinstance(cell, str) else np.ndim(cell) == 1


def decimal_mark(rows: Iterable, separator: str = "") -> str:
    """The decimal mark that these rows show their file to use: "," if it writes 12,5 for 12.5.

    The numbers that can be read in only one way decide by their majority; 1,234 has no vote.
    """
    marked = [cell for row in rows for cell in row[:50] if "," in cell or "." in cell]
    if not any("," in cell and is_number(cell) for cell in marked):
        return "."
    numeric = list(map(_as_ascii, filter(is_number, marked)))
    if separator == ";" and "." not in "".join(numeric):  # semicolons are there to free the comma
        return ","
    clear = [cell for cell in numeric if not re.fullmatch(_EITHER, cell)]
    commas = [cell for cell in clear if "," in cell and re.fullmatch(_COMMA_NUMBER, cell)]
    return "," if 2 * len(commas) > len(clear) else "."


def typed(
    column: pa.ChunkedArray, mark: str = "", said: str | None = None, text: bool = False
) -> np.ndarray | pd.Categorical:
    """A parsed column as numbers or truth values if it all is that, and otherwise as text.

    `mark` is the file's `decimal_mark`, or "" if no number has a comma. `said` is the user's.
    With `text`, the column stays text whatever it holds. So does one with an identifier such as
    007, which would lose its zeros. Each level is looked at once, however many rows have it.
    """
    if column.type in _PARSED:
        return np.array(column)
    if not pa.types.is_dictionary(column.type):  # Arrow took it for dates, or found a word in it
        column = column.cast("string").fill_null("").dictionary_encode()
    encoded = column.combine_chunks()
    levels = _tidy_levels(encoded.dictionary)
    codes = encoded.indices.to_numpy()
    first_levels = levels[:_FEW_LEVELS].to_pylist()
    # Alone, "None" is the name of a condition and not a missing number.
    if not (text or first_levels == ["None"] or any(map(is_list, first_levels))):
        if (meant := _as_numbers(levels, mark, said)) is not None:
            if not _matches(levels, _CODE).any():
                return meant[codes]
        elif len(levels) == len(first_levels):  # few enough to be spellings of true and false
            truths = [_TRUTHS.get(level.lower()) for level in first_levels]
            if None not in truths:
                return np.array(truths, object if np.nan in truths else bool)[codes]
    return _categories(codes, levels.to_pylist())


def numbers(column: pd.Series) -> pd.Series:
    """A column that must hold numbers, or an error that shows the first cell that does not."""
    if column.dtype.kind in "fiub":
        return column
    text = column.astype("str").fillna("")
    codes, levels = pd.factorize(text)
    cells = levels.tolist()
    meant = _as_numbers(pa.array(cells, "string"), decimal_mark(zip(cells)), said=None)
    if meant is not None:
        return pd.Series(meant[codes], column.index, name=column.name)
    cause = "which is not a number. Correct it, or leave the cell empty"
    faulty = [cell for cell in cells if cell not in MISSING and not is_number(cell)]
    if not faulty:  # each cell is a number, but no one decimal mark suits them all for certain
        cause = _unclear(",")
        faulty = [cell for cell in cells if "," in cell] or cells
    cell, *_ = faulty
    row: Any = (text == cell).idxmax()
    raise ValueError(f'Column "{column.name}" has "{cell:.40}" in data row {row + 1}, {cause}.')


def joined_texts(columns: Iterable) -> np.ndarray:
    """Several columns as one of text, with a slash between a row's values: ``block/trial``."""
    return reduce(lambda left, right: left + "/" + right, map(texts, columns))


def fractions(column: pa.ChunkedArray) -> Names:
    """The numbers with decimals in a column of text, as they were typed but with a point.

    They are kept for `would_merge`, since "1.2" and "1.20" cannot be told apart once parsed.
    """
    cells = {
        tidy_text(level).replace(",", ".")
        for chunk in column.chunks
        for level in chunk.dictionary[:_MANY_LEVELS].tolist()
    }
    return sorted(filter(_FRACTION.fullmatch, cells))


def would_merge(name: str, fractions: Names) -> bool:
    """Whether a label would lose a level as numbers, as 1.20 is not item 1.2. If so, it warns."""
    for other, fraction in clashes(fractions, lambda fraction: fraction.strip("0")):
        warnings.warn(
            f'Column "{name}" has both {other} and {fraction}. They count as different, so it '
            "is read as text. If they are one number, spell them alike.",
            stacklevel=2,
        )
        return True
    return False


def whole_names(column: pd.Categorical) -> pd.Categorical:
    """A label whose levels are all whole numbers, without their decimals: "12.0" becomes "12"."""
    names = column.categories.tolist()
    matches = [re.fullmatch(r"(-?[0-9]+)(?:[.,]0+)?", name) for name in names]
    whole = [match[1] for match in matches if match]
    if not all(matches) or whole == names:
        return column
    return _categories(column.codes, [*whole, ""])  # the code of a blank is -1


def check_spelling(name: str, column: pd.Categorical) -> None:
    """Refuse a word that one row spells differently from the others; warn if more rows do."""
    levels = column.categories.tolist()
    for other, level in clashes(levels[:_MANY_LEVELS], _loosely):
        if len(_loosely(level)) > 2:  # AA and Aa are genotypes
            both = f'Column "{name}" has both "{other}" and "{level}".'
            rare, usual = sorted(column.value_counts()[[other, level]])
            is_typo = rare == 1 < usual and len(levels) <= _FEW_LEVELS
            # A model picks the stimuli's features by their "kind", so a term for "target" would
            # silently miss those spelled "Target". There any second spelling is refused.
            if is_typo or name.casefold() == "kind":
                way = advice(match_case=True)
                raise ValueError(f"{both} Spell them alike or, if they differ, pass {way}.")
            warnings.warn(f"{both} They count as different.", stacklevel=2)
            return


def _loosely(word: str) -> str:
    """A word without its case, the width of its letters or a full stop."""
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")


def _categories(codes: np.ndarray, levels: Names) -> pd.Categorical:
    """A column of ``levels[codes]``, where levels may repeat and "" is missing."""
    names = {name: i for i, name in enumerate(dict.fromkeys(filter(None, levels)))}
    if len(names) < len(levels):
        codes = np.array([names.get(level, -1) for level in levels])[codes]
    type_of = _remembered_type if len(names) <= _FEW_LEVELS else _category_type
    return pd.Categorical.from_codes(codes, dtype=type_of(tuple(names)), validate=False)


def _category_type(names: tuple) -> pd.CategoricalDtype:
    """The categorical type with these levels. They come as a tuple, so that it can be cached."""
    return pd.CategoricalDtype(pd.Index(names, object))


# A study's small files share their labels, and making a type takes a tenth of parsing one.
_remembered_type = lru_cache(maxsize=256)(_category_type)


def _unclear(mark: str) -> str:
    """The cause and the way out, for an error about a number such as 1,234."""
    return (
        f'where "{mark}" could mark decimals or thousands. For decimals pass '
        f"{advice(decimal=mark)}, and for thousands the other mark"
    )


def _as_ascii(cell: str) -> str:
    """Full-width digits, typographic minus signs and no-break spaces as ASCII."""
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def _matches(levels: pa.Array, pattern: str) -> np.ndarray:
    """For each level, whether the whole of it matches the pattern."""
    return np.asarray(pc.match_substring_regex(levels, f"^(?:{pattern})$"))


def _tidy_levels(levels: pa.Array) -> pa.Array:
    """`tidy_text` of each level, by Arrow where there are many and they only need trimming."""
    many = len(levels) > _FEW_LEVELS
    if many and not (
        pc.string_is_ascii(levels).false_count or pc.starts_with(levels, "'").true_count
    ):
        return pc.ascii_trim(levels, " \t\r\n\0")
    return pa.array(map(tidy_text, levels.to_pylist()), "string")


def _as_numbers(levels: pa.Array, mark: str, said: Any) -> Any:
    """The levels as an array of numbers, or None unless all are spelled in one convention.

    The conventions are 1,234.5 and 1.234,5. Where both fit, the user's decimal mark (`said`)
    decides. Without it, a doubtful cell is read as a decimal if it has the file's `mark`, and is
    never guessed to be thousands::

        cell     in a file with decimal points   in one with decimal commas
        1.234    1.234                           an error that asks
        1,234    None                            1.234
    """
    if pc.string_is_ascii(levels).false_count:
        levels = pa.array(map(_as_ascii, levels.to_pylist()), "string")
    present = ~np.asarray(pc.is_in(levels, pa.array(MISSING)))
    cells = levels.filter(present)
    if cells and not is_number(cells[0].as_py()):  # spares most text the rest
        return None
    with_points = _matches(cells, f"{_NUMBER}|{_GROUPED}" if mark else _NUMBER).all()
    with_commas = bool(mark and _matches(cells, _COMMA_NUMBER).all())
    if with_points and with_commas:  # every cell is like 7 or 1.234, or like 7 or 1,234
        unclear = cells.filter(_matches(cells, _EITHER))
        if unclear and not said and mark not in (cell := unclear[0].as_py()):
            if mark == ".":
                return None  # as a label it stays text, and `numbers` asks about a position
            raise ValueError(f'It has decimal commas, but also "{cell}", {_unclear(".")}.')
        with_commas = (said or mark) == ","
    if with_commas:
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[. ]", ""), ",", ".")
    elif with_points:
        cells = pc.replace_substring(cells, ",", "")
    else:
        return None
    meant = np.full(len(levels), np.nan)
    meant[present] = cells.cast("float64")
    # A double holds any whole number of up to 15 digits exactly.
    are_whole = present.all() and _matches(cells, r"-?\d{1,15}").all()
    return meant.astype(np.int64) if are_whole else meant
