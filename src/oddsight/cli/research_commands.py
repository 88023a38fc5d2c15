"""The commands that measure methods on labelled data."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import oddsight
from oddsight.cli.options import (
    READING_OPTIONS,
    TABLE_OPTIONS,
    Causal,
    Command,
    Inputs,
    with_options,
)
from oddsight.cli.terminal import as_json, say, say_table, terminal
from oddsight.core.settings import FALSE_ALERTS_PER_HOUR

app = typer.Typer()
_SETS = "hr-shanghaitech, hr-avenue, shanghaitech-boxes, eth-ucy, grand-central, ucsd-ped2 or fights."


@app.command(cls=Command)
@with_options(TABLE_OPTIONS)
def evaluate(
    result: Annotated[Path, Argument(help="A scan's folder, or a table of tracks, frame scores or forecasts.")],
    labels: Annotated[Path, Argument(help="Labelled incidents, boxes, frames or people, or the true tracks.")],
    false_alerts_per_hour: Annotated[
        float | None, Option(help="The rate for event recall.", show_default=f"{FALSE_ALERTS_PER_HOUR:g}")
    ] = None,
    ignore_smaller: Annotated[float, Option(help="Skip boxes under this share of the least labelled height.")] = 0.0,
    plot: Annotated[Path | None, Option(help="An .svg file for a forecast's reliability plot.")] = None,
    **choices: Any,
) -> None:
    """Measure a result against labels, and print the metrics as JSON."""
    with terminal():
        metrics = oddsight.evaluate(
            result,
            labels,
            false_alerts_per_hour=false_alerts_per_hour,
            ignore_smaller=ignore_smaller,
            plot=plot,
            **choices,
        )
        say(as_json(metrics))


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def compare(
    test: Inputs,
    labels: Annotated[Path, Option(help="Which frames of the input are anomalous.")],
    train: Annotated[list[Path] | None, Option(help="Normal footage or tracks for the methods to learn from.")] = None,
    method: Annotated[list[str] | None, Option(help="A method's name, or your module:Class. Repeat it.")] = None,
    scores: Annotated[list[Path] | None, Option(help="A table of outside scores. Repeat it.")] = None,
    seeds: Annotated[int | None, Option(help="How many times each method learns.", show_default="3")] = None,
    causal: Causal = False,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file for the table.")] = None,
    **choices: Any,
) -> None:
    """Compare methods and outside scores on labelled frames, with the same smoothing."""
    with terminal() as listener:
        table = oddsight.compare(
            test,
            labels,
            output,
            train=train,
            methods=method or (),
            scores=scores,
            seeds=seeds,
            causal=causal,
            listener=listener,
            **choices,
        )
        say_table(table)


@app.command(cls=Command)
def convert(
    name: Annotated[str, Argument(help=_SETS)],
    folders: Annotated[list[Path], Argument(help="Where its downloads were unpacked.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder.")],
) -> None:
    """Convert a public data set from the form in which its authors publish it."""
    with terminal():
        say(f"Data set: {oddsight.convert(name, folders, output)}")
