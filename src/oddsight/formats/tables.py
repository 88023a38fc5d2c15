"""Tables as people save them: Parquet, or text with any usual separator, title rows and empty rows."""

import csv
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import polars as pl

from oddsight.core.errors import InputError

LINE = "_line"
"""The column that holds each row's line in a text file, or its number in any other, for messages."""
_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_TITLE_LINES = 50
_BLANKS = ["", "na", "n/a", "nan", "null", "none", "#n/a", "-"]
_FORMULA = r"^([=+\-@\t\r])"


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(path: Path, is_known: Callable[[str], bool]) -> pl.DataFrame:
    """Text gives columns of strings. With no header line, they are named column_1, column_2 and so on."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    try:
        if path.suffix.lower() == ".parquet":
            return pl.read_parquet(path, glob=False).with_row_index(LINE, offset=1)
        return _read_text(path, is_known)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except (pl.exceptions.PolarsError, csv.Error, OSError) as error:
        raise InputError(f"{path}: cannot be read as a table ({str(error).splitlines()[0]})") from error


def _read_text(path: Path, is_known: Callable[[str], bool]) -> pl.DataFrame:
    with path.open(encoding="utf-8-sig") as file:
        head = list(islice(file, _MOST_TITLE_LINES))
        line_ends = file.newlines
    skipped, separator, has_header = _find_start(path, head, is_known)
    source: Path | bytes = path
    if separator == " " or line_ends == "\r":
        text = path.read_text(encoding="utf-8-sig")  # Also turns lone carriage returns into line ends.
        source = (
            re.sub(r"[ \t]+", " ", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)) if separator == " " else text
        ).encode()
    table = pl.read_csv(
        source, separator=separator, skip_lines=skipped, has_header=has_header, infer_schema=False, glob=False
    )
    if not has_header:
        table.columns = [f"column_{index + 1}" for index in range(table.width)]
    cell = pl.all().str.strip_chars()
    table = table.select(pl.when(cell != "").then(cell.str.replace(r"^'([=+\-@])", "$1")))
    header = pl.all_horizontal(pl.col(name).eq_missing(name.strip()) for name in table.columns[:2])
    wanted = pl.any_horizontal(pl.exclude(LINE).is_not_null()) & ~header
    return table.with_row_index(LINE, offset=skipped + has_header + 1).filter(wanted)


def _find_start(path: Path, head: list[str], is_known: Callable[[str], bool]) -> tuple[int, str, bool]:
    """The lines before the table, its separator, and whether it has a header."""
    for index, line in enumerate(head):
        splits = {separator: next(csv.reader([line.strip()], delimiter=separator), []) for separator in _SEPARATORS}
        for separator, cells in splits.items():
            cells = [cell.strip() for cell in cells if cell.strip()]
            if len(cells) >= 4 and all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell, re.I) for cell in cells):
                return index, separator, False
            # Spaces also separate the words of a title, so they need more proof.
            if sum(map(is_known, cells)) >= (max(3, 0.6 * len(cells)) if separator == " " else 2):
                return index, separator, True
    first = next((line.strip() for line in head if line.strip()), "")
    raise InputError(f"{path}: no known column names in {first[:80]!r}; map yours with --columns")


def numbers(table: pl.DataFrame, name: str, path: Path) -> pl.Series:
    """A column as numbers, with a decimal point or a decimal comma. Blanks and infinities are null."""
    column = table[name]
    if column.dtype.is_integer():
        return column
    if not column.dtype.is_float():
        if column.dtype not in (pl.String, pl.Null):
            raise InputError(f"{path}: column {name} holds {column.dtype}, not numbers")
        text = column.cast(pl.String)
        column = text.cast(pl.Float64, strict=False)
        if column.null_count() > text.null_count():
            column = _without_grouping(table, text, path).cast(pl.Float64, strict=False)
            refuse_first(table, column.is_null() & ~text.str.to_lowercase().is_in(_BLANKS), name, path, "a number")
    return column.set(~column.is_finite().fill_null(False), None)


def _without_grouping(table: pl.DataFrame, text: pl.Series, path: Path) -> pl.Series:
    text = text.str.replace_all(r"[\s'’]", "").str.replace("−", "-")  # noqa: RUF001
    with_comma = text.str.contains(",")
    could_group = text.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
    if (with_comma & ~could_group).any():
        grouped = text.str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$")
        refuse_first(table, text.str.contains(r"\.") & ~grouped, text.name, path, "written like the numbers around it")
        return text.str.replace_all(".", "", literal=True).str.replace(",", ".")
    if not text.str.contains(r"\.|,.*,").any():
        refuse_first(table, with_comma, text.name, path, "clear: the comma may group thousands or begin decimals")
    return text.str.replace_all(",", "")


def refuse_first(table: pl.DataFrame, bad: pl.Series, name: str, path: Path, wanted: str) -> None:
    if bad.any():
        row = table.filter(bad).row(0, named=True)
        raise InputError(f"{path}: line {row[LINE]}: {name} is {row[name] or ''!r}, which is not {wanted}")


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off again."""
    table = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    table.rename(lambda name: re.sub(_FORMULA, r"'\1", name)).write_csv(path)
