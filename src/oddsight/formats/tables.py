"""What all tables share: numbers as people write them, messages that name a line, and CSV that runs no formula."""

import re
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from oddsight.core.errors import InputError

LINE = "_line"
"""The column that holds each row's line in a text file, or its number in any other, for messages."""
SHEET = "_sheet"
"""The column that holds each row's sheet, in a workbook that has several tables."""
BATCH_ROWS = 500_000
MOST_WHOLE_BYTES = 1_000_000_000
"""For the formats that cannot be read in batches, once unpacked."""
BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "nat", "<na>"]
_FORMULA = r"^([=+\-@\t\r])"


class UnknownTable(InputError):
    """Nothing in the file looks like the table that was wanted."""


def require_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MOST_WHOLE_BYTES:
        limit = f"{MOST_WHOLE_BYTES / 1e9:g} GB"
        raise InputError(f"{path}: it holds over {limit}, too much for its format; save it as CSV or Parquet")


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
            refuse_first(table, column.is_null() & ~text.str.to_lowercase().is_in(BLANKS), name, path, "a number")
    is_finite = column.is_finite()
    return column if is_finite.all() else column.set(~is_finite.fill_null(False), None)


def _without_grouping(table: pl.DataFrame, text: pl.Series, path: Path) -> pl.Series:
    text = text.str.normalize("NFKC").str.replace_all(r"[\s'’]", "").str.replace("−", "-")  # noqa: RUF001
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


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path | BinaryIO) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `read_batches` takes off again."""
    flat = ~(cs.nested() | cs.binary() | cs.duration())
    rows = (
        table.lazy()
        .select(flat)
        .with_columns((cs.string(include_categorical=True) | cs.enum()).cast(pl.String).str.replace(_FORMULA, "'$1"))
    )
    rows.rename(lambda name: re.sub(_FORMULA, r"'\1", name)).sink_csv(path)
