"""What the terminal shows while a command runs, and the status that it ends with."""

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
lazy import polars as pl
lazy from rich import progress
lazy from rich.console import Console

from oddsight.core.errors import InputError, OddsightError
from oddsight.core.listener import Listener


def _escaped(text: str) -> str:
    """A file name may hold escape codes, or bytes that are not text."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str, *, to_stderr: bool = False) -> None:
    print(_escaped(text), file=sys.stderr if to_stderr else sys.stdout, flush=True)


def say_table(table: Any) -> None:
    """Print every row and column of a Polars table, as Markdown."""
    plain: Any = {
        "tbl_hide_column_data_types": True,
        "tbl_hide_dataframe_shape": True,
        "tbl_formatting": "ASCII_MARKDOWN",
    }
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=-1, fmt_str_lengths=200, float_precision=3, **plain):
        say(str(table))


class Terminal(Listener):
    def __init__(self) -> None:
        self.rejected = False

    def inform(self, message: str) -> None:
        say(message)

    def caution(self, message: str) -> None:
        say(f"warning: {message}", to_stderr=True)

    def reject(self, message: str) -> None:
        self.rejected = True
        say(f"error: {message}", to_stderr=True)

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Callable[[float], None]]:
        if not sys.stderr.isatty():
            yield lambda done: None
            return
        label = progress.TextColumn("{task.description}", markup=False)
        columns = label, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
        with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(_escaped(title), total=total)
            yield lambda done: bar.update(task, completed=done)


@contextmanager
def terminal() -> Iterator[Terminal]:
    """Exit with 2 if any input was bad, and with 1 for any other failure."""
    listener = Terminal()
    # Treated as Ctrl-C, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield listener
    except (OddsightError, OSError) as error:
        for line in str(error).splitlines():
            say(f"error: {line}", to_stderr=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from error
    except KeyboardInterrupt as error:
        say(
            "Stopped. Earlier results are untouched, and the next run resumes after the finished files.", to_stderr=True
        )
        raise typer.Exit(1) from error
    if listener.rejected:
        raise typer.Exit(2)


def as_json(metrics: dict[str, Any]) -> str:
    return json.dumps(
        {name: round(value, 4) if isinstance(value, float) else value for name, value in metrics.items()}, indent=1
    )
