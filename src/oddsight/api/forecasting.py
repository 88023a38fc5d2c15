"""The `forecast` verb."""

from pathlib import Path
from typing import Unpack

import polars as pl

from oddsight.api.options import AnyPath, Paths, ReadingChoices, opened_reading, output_path, path_list
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.formats.atomic import staged_file
from oddsight.formats.shelf import Opened, Shelf
from oddsight.normality import Forecaster
from oddsight.pipeline import footage
from oddsight.pipeline.forecasting import forecast_tables
from oddsight.pipeline.models import load_model


def forecast(
    inputs: Paths, output: AnyPath | None = None, *, model: AnyPath, listener: Listener | None = None,
    returning: bool = True, **choices: Unpack[ReadingChoices],
) -> pl.DataFrame:  # fmt: skip
    """Forecast where each object goes next, from no later row. `model` is one that `learn` made with `dcmu`.

    With `returning` false the rows only go to `output`, which spares the memory for them.
    """
    listener, shelf = listener or Listener(), Shelf()
    paths = path_list(inputs)
    target = None if output is None else output_path(output, paths, folder=False)
    if target and target.suffix.lower() != ".parquet":
        raise InputError(f"{target}: the output must end in .parquet")
    stored = load_model(Path(model), {})
    if not isinstance(stored.normality, Forecaster):
        raise InputError(f"{model}: a {stored.method} model makes no forecasts; learn one with --method dcmu")
    with opened_reading(choices, causal=True) as reading:
        recordings = footage.load(paths, reading, listener, stored.known).shelved
    tables: list[pl.LazyFrame] = []
    with listener.task("Forecasting", sum(one.rows for one in recordings)) as report:
        done = 0
        for recording in Opened(recordings):
            tables += map(shelf.put, forecast_tables(recording, stored.normality))
            report(done := done + len(recording.tracks))
    if not tables:
        raise InputError("the input has no tracks to forecast")
    rows = pl.concat(tables, how="vertical_relaxed")
    if target:
        with staged_file(target) as staging:
            rows.sink_parquet(staging, compression="lz4")
    return (rows if returning else rows.clear()).collect()
