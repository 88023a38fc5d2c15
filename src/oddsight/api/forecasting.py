"""The `forecast` function."""

from pathlib import Path
from typing import Unpack

import polars as pl

from oddsight.analysers.trajectory import Forecaster
from oddsight.api.options import AnyPath, Paths, ReadingChoices, path_list, reading_from, running
from oddsight.api.outputs import output_file
from oddsight.api.unused_options import refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.formats.atomic import staged_file
from oddsight.formats.spill_store import ConfirmedRecordings, SpillStore
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import find_inputs
from oddsight.pipeline.models import load_model
from oddsight.workflows.forecast import forecast_tables


def forecast(
    inputs: Paths,
    output: AnyPath | None = None,
    *,
    model: AnyPath,
    listener: Listener | None = None,
    returning: bool = True,
    **choices: Unpack[ReadingChoices],
) -> pl.DataFrame:
    """Forecast where each object goes next. A forecast uses no row later than its own.

    Args:
        inputs: Videos, folders, track files, track tables, or a site file for its stored tracks.
        output: A .parquet file for the forecasts.
        model: A folder that `learn` made with the method "dcmu".
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        returning: False returns an empty table, which saves memory where only `output` is wanted.
        **choices: The reading, network and table options that `help(oddsight)` lists.

    Returns:
        The forecasts, with the columns that docs/tables.md describes.

    Example:
        >>> model = oddsight.learn("monday.parquet", "model", method="dcmu")
        >>> oddsight.forecast("tuesday.parquet", "forecast.parquet", model=model)
    """
    listener, spill = listener or Listener(), SpillStore()
    reading = reading_from(choices, True, paths := path_list(inputs))
    found = find_inputs(paths, reading.tables)
    target = None if output is None else output_file(output, "forecasts", (".parquet",), found.names)
    refuse_unused(choices, reading.tables, [found])
    stored = load_model(Path(model), {})
    if not isinstance(stored.model, Forecaster):
        raise InputError(f"{model}: a {stored.method} model makes no forecasts; learn one with --method dcmu")
    with running(reading, choices) as reading:
        recordings = footage.load(found, reading, listener, stored.known).spilled
    tables: list[pl.LazyFrame] = []
    with listener.task("Forecasting", sum(one.rows for one in recordings)) as report:
        done = 0
        for recording in ConfirmedRecordings(recordings):
            tables += map(spill.put, forecast_tables(recording, stored.model))
            report(done := done + len(recording.tracks))
    if not tables:
        raise InputError("the input has no tracks to forecast")
    rows = pl.concat(tables, how="vertical_relaxed")
    if target:
        with staged_file(target) as staging:
            rows.sink_parquet(staging, compression="lz4")
    return (rows if returning else rows.clear()).collect()
