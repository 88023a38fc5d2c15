"""The `evaluate` verb."""

from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.api.options import AnyPath, TableChoices, output_path, reading_from, table_options
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import FALSE_ALERTS_PER_HOUR
from oddsight.formats.atomic import staged_file
from oddsight.formats.shelf import Opened
from oddsight.pipeline import footage


def evaluate(
    result: AnyPath,
    labels: AnyPath,
    *,
    false_alerts_per_hour: float = FALSE_ALERTS_PER_HOUR,
    ignore_smaller: float = 0.0,
    plot: AnyPath | None = None,
    **choices: Unpack[TableChoices],
) -> dict[str, Any]:
    """Measure a scan's folder, tracks, a forecast or recognised classes against labels. The columns decide the metrics.

    `ignore_smaller` leaves out tracked boxes under that share of the smallest labelled height. `plot` is an SVG
    file for a forecast's reliability plot.
    """
    from oddsight.evaluation import protocols, recognition  # scikit-learn takes a while to import.

    if not (0 <= false_alerts_per_hour < 1e9 and ignore_smaller >= 0):
        raise InputError("--false-alerts-per-hour and --ignore-smaller must be numbers of 0 or more")
    if protocols.is_forecast(Path(result)):
        return _of_forecast(Path(result), Path(labels), plot, choices)
    if plot:
        raise InputError("--plot is for forecasts")
    if recognition.is_recognition(Path(result)):
        return recognition.evaluate(Path(result), Path(labels))
    return protocols.evaluate(Path(result), Path(labels), table_options(choices), false_alerts_per_hour, ignore_smaller)


def _of_forecast(result: Path, truth: Path, plot: AnyPath | None, choices: TableChoices) -> dict[str, float]:
    from oddsight.evaluation.forecasts import LEVELS, forecast_quality
    from oddsight.report import charts, pages

    target = None if plot is None else output_path(plot, [result, truth], folder=False)
    if target and target.suffix.lower() != ".svg":
        raise InputError(f"{target}: --plot must end in .svg")
    tracks = footage.load([truth], reading_from({**choices}), Listener()).shelved
    quality = forecast_quality(pl.scan_parquet(result, glob=False), Opened(tracks))
    if target:
        series = [charts.Series([0, 1], [0, 1], 0), charts.Series(LEVELS, quality.coverage)]
        figure = charts.chart(series, "The chance that a region holds", "Share of true end points inside it")
        with staged_file(target) as staging:
            staging.write_text(pages.rendered("reliability.svg", figure=figure), encoding="utf-8")
    return quality.metrics
