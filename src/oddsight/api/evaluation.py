"""The `evaluate` function."""

from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.api.options import AnyPath, TableChoices, reading_from, table_options
from oddsight.api.outputs import output_file
from oddsight.api.unused_options import refuse_given, refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import FALSE_ALERTS_PER_HOUR
from oddsight.formats.atomic import staged_file
from oddsight.formats.span_labels import has_spans
from oddsight.formats.spill_store import ConfirmedRecordings
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import find_inputs
lazy from oddsight.evaluation import incidents, protocols, recognition
lazy from oddsight.evaluation.forecasts import LEVELS, forecast_quality
lazy from oddsight.report import charts, pages


def evaluate(
    result: AnyPath,
    labels: AnyPath,
    *,
    false_alerts_per_hour: float | None = None,
    ignore_smaller: float | None = None,
    plot: AnyPath | None = None,
    **choices: Unpack[TableChoices],
) -> dict[str, Any]:
    """Measure a result against labels. The columns of the labels decide which metrics are computed.

    Args:
        result: A scan's folder, or a table of tracks, frame scores, forecasts or recognised classes.
        labels: Labelled incidents, frames, people, boxes or classes, or the true tracks.
        false_alerts_per_hour: The rate of false alerts at which event recall is measured. 1 by default.
        ignore_smaller: Leave out tracked boxes under this share of the smallest labelled height.
        plot: An .svg file for a forecast's reliability plot.
        **choices: The table options that `help(oddsight)` lists.

    Returns:
        The metrics by name. docs/footage.md lists them for each kind of labels.

    Example:
        >>> metrics = oddsight.evaluate("tracks.txt", "truth.txt")
        >>> print(metrics["mota"], metrics["idf1"])
    """
    rate = FALSE_ALERTS_PER_HOUR if false_alerts_per_hour is None else false_alerts_per_hour
    if not (0 <= rate < 1e9 and (ignore_smaller or 0) >= 0):
        raise InputError("--false-alerts-per-hour and --ignore-smaller must be numbers of 0 or more")
    result, labels, options = Path(result), Path(labels), table_options(choices)
    given = {"false_alerts_per_hour": false_alerts_per_hour, "ignore_smaller": ignore_smaller or None, **choices}
    if protocols.is_forecast(result):
        refuse_given(given, ["false_alerts_per_hour", "ignore_smaller"], "the result is a forecast")
        return _of_forecast(result, labels, plot, choices)
    refuse_given({"plot": plot}, ["plot"], "it is for forecasts")
    if recognition.is_recognition(result):
        refuse_given(given, given.keys() - {"timezone"}, "the result is from `recognize`")
        return recognition.evaluate(result, labels)
    if has_spans(labels):
        refuse_given(given, given.keys() - {"timezone"}, "the labels are incidents, in seconds into their files")
        return incidents.evaluate(result, labels)
    tables = [path for path in (labels, result) if path.is_file() and path.suffix.lower() != ".npy"]
    refuse_unused(choices, options, [], tables)
    metrics = protocols.evaluate(result, labels, options, rate, ignore_smaller or 0)
    if "event_recall" not in metrics:
        refuse_given(given, ["false_alerts_per_hour"], "it is for labelled frames")
    if "mota" not in metrics:
        refuse_given(given, ["ignore_smaller"], "it is for labelled boxes")
    return metrics


def _of_forecast(result: Path, truth: Path, plot: AnyPath | None, choices: TableChoices) -> dict[str, float]:
    target = None if plot is None else output_file(plot, "a reliability plot", (".svg",), [result, truth])
    reading = reading_from({**choices}, paths=[truth])
    refuse_unused(choices, reading.tables, [found := find_inputs([truth], reading.tables)])
    tracks = footage.load(found, reading, Listener()).spilled
    quality = forecast_quality(pl.scan_parquet(result, glob=False), ConfirmedRecordings(tracks))
    if target:
        series = [charts.Series([0, 1], [0, 1], 0), charts.Series(LEVELS, quality.coverage)]
        figure = charts.chart(series, "The chance that a region holds", "Share of true end points inside it")
        with staged_file(target) as staging:
            staging.write_text(pages.rendered("reliability.svg", figure=figure), encoding="utf-8")
    return quality.metrics
