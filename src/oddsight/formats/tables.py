"""Tables as people save them: Parquet, JSON Lines, or text with any usual separator, title rows and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl
import polars.selectors as cs

from oddsight.core.errors import InputError

LINE = "_line"
"""The column that holds each row's line in a text file, or its number in any other, for messages."""
_SEPARATORS = (",", ";", "\t", "|", " ")
BATCH_ROWS = 500_000
JSON_LINES = (".jsonl", ".ndjson")
_BYTES_PER_ROW, _LONGEST_LINE, _MOST_TITLE_LINES = 40, 1_000_000, 50
_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"]
_FORMULA = r"^([=+\-@\t\r])"


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces or punctuation, and without a unit that is ours anyway."""
    return re.sub(r"[\W_]+", "", re.sub(r"[\s_(\[]+(m|px|s|sec|deg|°)[)\]]?\s*$", "", name.casefold()))


def read_batches(path: Path, is_known: Callable[[str], bool], fewest_known: int = 2) -> Iterator[pl.DataFrame]:
    """Text gives columns of strings. With no header line, they are named column_1, column_2 and so on."""
    require_content(path)
    try:
        if path.suffix.lower() == ".parquet":
            rows = pl.scan_parquet(path, glob=False)
            for first in range(0, max(rows.select(pl.len()).collect().item(), 1), BATCH_ROWS):
                yield rows.slice(first, BATCH_ROWS).collect().with_row_index(LINE, offset=first + 1)
            return
        # Text mode also turns lone carriage returns into line ends.
        with path.open(encoding="utf-8-sig") as file:
            yield from (
                _json_batches(file)
                if path.suffix.lower() in JSON_LINES
                else _text_batches(file, path, is_known, fewest_known)
            )
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except (pl.exceptions.PolarsError, csv.Error, OSError) as error:
        raise InputError(f"{path}: cannot be read as a table ({str(error).splitlines()[0]})") from error


def require_content(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")


def _json_batches(file: TextIO) -> Iterator[pl.DataFrame]:
    first = 1
    while lines := file.readlines(_BYTES_PER_ROW * BATCH_ROWS):
        numbers = [first + index for index, line in enumerate(lines) if line.strip()]
        if numbers:
            yield pl.read_ndjson("".join(filter(str.strip, lines)).encode(), infer_schema_length=None).with_columns(
                pl.Series(LINE, numbers)
            )
        first += len(lines)


def _text_batches(
    file: TextIO, path: Path, is_known: Callable[[str], bool], fewest_known: int
) -> Iterator[pl.DataFrame]:
    head = list(islice(iter(partial(file.readline, _LONGEST_LINE), ""), _MOST_TITLE_LINES))
    skipped, separator, has_header = _find_start(path, head, is_known, fewest_known)
    header, text, line = head[skipped] * has_header, "".join(head[skipped + has_header :]), skipped + has_header + 1
    while (text := text + file.read(_BYTES_PER_ROW * BATCH_ROWS) + file.readline()) or line <= skipped + 2:
        for _ in range(_MOST_TITLE_LINES * (text.count('"') % 2)):  # A quoted cell may hold line ends.
            text += (more := file.readline())
            if more.count('"') % 2:
                break
        table = _cells(header + text, separator, has_header).with_row_index(LINE, offset=line)
        names = table.columns[1:3]
        repeated = pl.all_horizontal(pl.col(name).eq_missing(name.strip()) for name in names)
        yield table.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()) & ~repeated)
        text, line = "", line + max(len(table), 2)


def _cells(text: str, separator: str, has_header: bool) -> pl.DataFrame:
    if separator == " ":
        text = re.sub(r"[ \t]+", " ", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text))
    table = pl.read_csv(text.encode(), separator=separator, has_header=has_header, infer_schema=False)
    if not has_header:
        table.columns = [f"column_{index + 1}" for index in range(table.width)]
    cell = pl.all().str.strip_chars()
    return table.select(pl.when(cell != "").then(cell.str.replace(r"^'([=+\-@])", "$1")))


def _find_start(
    path: Path, head: list[str], is_known: Callable[[str], bool], fewest_known: int
) -> tuple[int, str, bool]:
    """The lines before the table, its separator, and whether it has a header."""
    for index, line in enumerate(head):
        splits = {separator: next(csv.reader([line.strip()], delimiter=separator), []) for separator in _SEPARATORS}
        for separator, cells in splits.items():
            cells = [cell.strip() for cell in cells if cell.strip()]
            if len(cells) >= 4 and all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell, re.I) for cell in cells):
                return index, separator, False
            # Spaces also separate the words of a title, so they need more proof.
            if (
                sum(map(is_known, cells)) >= (max(3, 0.6 * len(cells)) if separator == " " else fewest_known)
                and len(cells) > 1
            ):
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


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `read_batches` takes off again."""
    flat = ~(cs.nested() | cs.binary() | cs.duration())
    rows = (
        table.lazy()
        .select(flat)
        .with_columns((cs.string(include_categorical=True) | cs.enum()).cast(pl.String).str.replace(_FORMULA, "'$1"))
    )
    rows.rename(lambda name: re.sub(_FORMULA, r"'\1", name)).sink_csv(path)
