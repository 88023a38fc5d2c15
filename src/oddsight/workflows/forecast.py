"""Forecasts as a table, and the forecast behind an event."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddsight.analysers.trajectory import Forecaster
from oddsight.core.forecast import Forecast
from oddsight.core.observations import Observation
from oddsight.core.tracks import Recording, chunks

_CHUNK_ROWS = 5000
_HISTORY_S, _LEAD_S = 30.0, 0.5


def forecast_tables(recording: Recording, model: Forecaster) -> Iterator[pl.DataFrame]:
    """A row for each mode of each row that has enough history. Mode 0 has the most weight."""
    stream = model.stream(recording)
    for chunk in chunks(recording.tracks, _CHUNK_ROWS):
        forecast = stream.forecast(chunk)
        count, modes = forecast.weights.shape
        row, mode = np.repeat(np.arange(count), modes), np.argsort(-forecast.weights, axis=1, kind="stable").ravel()
        keys = recording.for_users(chunk.lazy()).select("camera", "clip", "track", "frame", "t").collect()
        yield keys[forecast.rows[row]].with_columns(
            mode=np.tile(np.arange(modes, dtype=np.int32), count),
            weight=forecast.weights[row, mode],
            step_s=forecast.step_s,
            path=_lists(forecast.paths[row, mode]),
            covariance=_lists(forecast.covariances[row, mode]),
            seen=forecast.seen[row].astype(np.int32),
            units=pl.lit("metres" if forecast.in_metres else "pixels"),
        )


def _lists(values: np.ndarray) -> pl.Series:
    flat = pl.Series(values.ravel())
    return flat.reshape(values.shape).cast(pl.List(pl.List(flat.dtype)))


def forecast_behind(peak: Observation, recording: Recording, model: Forecaster) -> tuple[float, Forecast] | None:
    """When it was made, and what: at a warning, or just before anything else."""
    made_s = peak.end - _LEAD_S * (peak.kind != "zone-approach")
    rows = recording.between(made_s - _HISTORY_S, made_s)
    own_s = rows.filter(track=peak.track)["t"]
    if own_s.is_empty():
        return None
    stream, now = model.stream(recording), rows.filter(t=own_s[-1])
    stream.remember(rows.filter(pl.col("t") < own_s[-1]))
    forecast = stream.forecast(now)
    forecast = forecast[now["track"].to_numpy()[forecast.rows] == peak.track]
    return (own_s[-1], forecast) if len(forecast.rows) else None
