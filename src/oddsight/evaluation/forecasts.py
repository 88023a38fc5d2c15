"""Forecasts against what really happened, on every window with a full history and a full future."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.tracks import Recording, feet, has_pixels
from oddsight.learning.history import along
from oddsight.learning.regions import log_densities, region_levels

COLUMNS = ("clip", "track", "frame", "mode", "weight", "step_s", "path", "covariance")
LEVELS = np.linspace(0.05, 0.95, 19)
_BEST_OF = 20


@dataclass(frozen=True)
class Quality:
    metrics: dict[str, float]
    coverage: np.ndarray
    """The share of true end points in the region for each of `LEVELS`."""


def forecast_quality(forecasts: pl.LazyFrame, recordings: Iterable[Recording]) -> Quality:
    if "seen" in forecasts.collect_schema():
        forecasts = forecasts.filter(pl.col("seen") == forecasts.select(pl.col("seen").max()).collect().item())
    parts = [part for recording in recordings if (part := _windows(forecasts, recording)) is not None]
    if not sum(map(len, parts)):
        raise InputError("no forecast has a full future among the true tracks; do the clips, tracks and frames agree?")
    rows = pl.concat(parts)
    levels = rows["level"].to_numpy()
    coverage = (levels <= LEVELS[:, None] + 1e-9).mean(axis=1)
    metrics = rows.drop("level").mean().row(0, named=True) | {"windows": len(rows)}
    metrics |= {f"coverage_{percent}": float(coverage[percent // 5 - 1]) for percent in (50, 90, 95)}
    return Quality(metrics | {"calibration_error": float(np.abs(coverage - LEVELS).mean())}, coverage)


def _windows(forecasts: pl.LazyFrame, recording: Recording) -> pl.DataFrame | None:
    names, tracks = forecasts.collect_schema(), recording.tracks
    key = ["clip", "track", "frame"]
    keys = (
        recording.for_users(tracks.lazy())
        .select(key)
        .cast({"track": pl.String, "frame": pl.Int64})
        .with_row_index("row")
    )
    if "camera" in names and recording.clips[0].named_by_user:
        forecasts = forecasts.filter(camera=recording.camera)
    forecasts = forecasts.filter(pl.col("clip").is_in([clip.name for clip in recording.clips]))
    rows = (
        forecasts.cast({"track": pl.String, "frame": pl.Int64})
        .join(keys, on=key)
        .sort("row", "weight", descending=[False, True])
        .collect()
    )
    if rows.is_empty():
        return None
    which, steps, step_s = rows["row"].unique(maintain_order=True).to_numpy(), len(rows["path"][0]), rows["step_s"][0]
    in_metres = rows["units"][0] == "metres" if "units" in names else "x" in tracks.columns
    if not ("x" in tracks.columns if in_metres else has_pixels(tracks)):
        raise InputError(f"the forecasts are in {'metres' if in_metres else 'pixels'}, and the true tracks have none")
    try:
        weights = rows["weight"].to_numpy().reshape(len(which), -1)
        paths, covariances = (
            rows[name].cast(pl.Array(pl.Float64, (steps, width))).to_numpy().reshape(*weights.shape, steps, width)
            for name, width in (("path", 2), ("covariance", 3))
        )
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise InputError("every forecast must have the same number of modes and of steps") from error
    points = feet(tracks, in_metres)
    future, before = (along(tracks, points, which, way * step_s, count) for way, count in ((1, steps), (-1, 1)))
    full = np.isfinite(future).all(axis=(1, 2)) & np.isfinite(before).all(axis=(1, 2))
    weights, paths, covariances, future, now = (
        weights[full],
        paths[full],
        covariances[full],
        future[full],
        points[which[full], None],
    )
    errors = np.linalg.norm(paths[:, :_BEST_OF] - future[:, None], axis=3)
    steady = np.linalg.norm(now + (now - before[full]) * np.arange(1, steps + 1)[:, None] - future, axis=2)
    logs = [
        log_densities(weights, paths[:, :, step], covariances[:, :, step], future[:, step, None])[:, 0]
        for step in range(steps)
    ]
    return pl.DataFrame(
        {
            "ade": errors[:, 0].mean(axis=1),
            "fde": errors[:, 0, -1],
            "min_ade": errors.mean(axis=2).min(axis=1),
            "min_fde": errors[:, :, -1].min(axis=1),
            "constant_velocity_ade": steady.mean(axis=1),
            "constant_velocity_fde": steady[:, -1],
            "nll": -np.mean(logs, axis=0),
            "final_nll": -logs[-1],
            "level": region_levels(weights, paths[:, :, -1], covariances[:, :, -1], future[:, -1]),
        }
    )
