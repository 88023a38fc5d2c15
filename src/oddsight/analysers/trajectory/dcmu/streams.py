"""A learned network on one recording, chunk by chunk: forecasts, and irregularity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from oddsight.analysers.trajectory.dcmu import windows
from oddsight.analysers.trajectory.dcmu.central_path import with_central_path
from oddsight.analysers.trajectory.dcmu.irregularity import SUBSTEPS, divergence
from oddsight.analysers.trajectory.dcmu.network import DcmuNetwork
from oddsight.analysers.trajectory.dcmu.recalibration import Recalibration
from oddsight.analysers.trajectory.dcmu.settings import DCMU
from oddsight.analysers.trajectory.dcmu.windows import WindowSpec
from oddsight.core.findings import Scored, evidence_table
from oddsight.core.forecast import Forecast
from oddsight.core.tracks import Terrain, Tracks, subjects
from oddsight.learning.calibration import Calibration
from oddsight.learning.history import History, Past

_WINDOWS_AT_ONCE = 256


@dataclass(frozen=True)
class Predictor:
    network: DcmuNetwork
    with_context: bool
    widening: np.ndarray
    """A factor on each step's covariance."""
    normal_step: float
    """The longest step that irregularity's forecasts continue."""

    def run(self, inputs: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights, paths and covariances, in each window's own coordinates."""
        parts = []
        with torch.inference_mode():
            for first in range(0, max(len(inputs["path"]), 1), _WINDOWS_AT_ONCE):
                rows = slice(first, first + _WINDOWS_AT_ONCE)
                batch = {name: torch.from_numpy(values[rows]) for name, values in inputs.items()}
                parts.append(self.network(batch, self.with_context))
        log_weights, paths, spreads, correlations = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
        ahead, left = np.moveaxis(spreads, 3, 0)
        covariances = np.stack([ahead**2, ahead * left * correlations, left**2], axis=3) * self.widening[:, None]
        return np.exp(log_weights), paths, covariances


class Stream:
    """Each row may be given only once, to `remember`, `forecast` or `irregularity`."""

    def __init__(self, predictor: Predictor, spec: WindowSpec, layers: Mapping[str, Terrain]) -> None:
        self._predictor = predictor
        self._spec = spec
        self._layers = layers
        self._history = History((spec.seen + 2) * spec.step_s + spec.longest_gap_s)
        self._recalibration = Recalibration(spec.seen, len(predictor.widening), spec.longest_gap_s)
        self._latest: Tracks | None = None
        self.unit_name = "metres" if spec.in_metres else "pixels" if spec.unit else "body heights"

    def remember(self, chunk: Tracks) -> None:
        if len(chunk):
            self._history.update(windows.positions(chunk, self._spec))

    def forecast(self, chunk: Tracks, period_s: float = 0.0) -> Forecast:
        """For every row with enough history, or for each track's first row in each period."""
        past = self._history.update(windows.positions(chunk, self._spec))
        rows = np.flatnonzero(past.latest_ticks(period_s) == past.new) if period_s else np.arange(len(chunk))
        cut, usable = windows.cut(past, past.new[rows], self._spec, self._layers)
        weights, paths, covariances = self._predictor.run(cut.inputs)
        paths, covariances = _in_scene(cut, with_central_path(weights, paths, covariances), covariances)
        seen = np.isfinite(cut.inputs["path"][..., 0]).sum(axis=1)
        forecast = Forecast(rows[usable], seen, weights, paths, covariances, self._spec.step_s, self._spec.in_metres)
        is_tick = past.latest_ticks(period_s or DCMU.recalibration_steps * self._spec.step_s) == past.new
        return self._recalibration.update(forecast, past, is_tick[forecast.rows])

    def irregularity(self, chunk: Tracks) -> np.ndarray:
        """Three values for each row: log(1 + divergence), the error of the step's forecast, and the expected error.

        They are measured a few times a step, and hold in between.
        """
        past = self._history.update(windows.positions(chunk, self._spec))
        ticks = past.latest_ticks(self._spec.step_s / DCMU.measurements_per_step) == past.new
        rows = np.flatnonzero(ticks)
        measured, usable = self._measure(past, past.new[rows])
        values = np.full((len(chunk), 3), np.nan)
        values[rows[usable]] = measured
        return self._held(chunk, chunk.select("track", "t").with_columns(values=values).filter(ticks)).T

    def _measure(self, past: Past, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those values for the steps that end at some rows, and which of the rows had enough history."""
        cut, usable = windows.cut(past, ends, self._spec, self._layers, earlier_steps=1)
        # Someone who is already too fast would be forecast to go on so, and would never be irregular.
        path = cut.inputs["path"]
        slowing = np.minimum(self._predictor.normal_step / np.maximum(np.hypot(*path[:, -2].T), 1e-6), 1)
        slowed = path * slowing[:, None, None].astype("f4")
        weights, paths, covariances = self._predictor.run(cut.inputs | {"path": slowed})
        means, covariances = paths[:, :, 0], covariances[:, :, 0]

        points = past.table.select("x", "y").to_numpy(order="c")
        back_s = np.linspace(self._spec.step_s, 0, SUBSTEPS + 1)
        observed = cut.to_local(windows.extrapolated_back(past, points, ends[usable], back_s, self._spec))
        raw = np.log1p(np.maximum(divergence(observed, weights, means, covariances), 0))
        error = np.hypot(*(observed[:, -1] - (weights[..., None] * means).sum(axis=1)).T)
        expected_error = np.sqrt((weights * (covariances[..., 0] + covariances[..., 2])).sum(axis=1))
        return np.column_stack([raw, error, expected_error]), usable

    def _held(self, chunk: Tracks, measured: Tracks) -> np.ndarray:
        """For each row, its track's latest measured `values`, which may be from the chunk before."""
        if self._latest is not None:
            measured = pl.concat([self._latest, measured])
        latest = measured.unique("track", keep="last")
        self._latest = latest.filter(pl.col("t") >= chunk["t"][-1] - self._spec.step_s).sort("t")
        held = chunk.select("track", "t").join_asof(measured, on="t", by="track", check_sortedness=False)
        return held["values"].to_numpy()

    def in_named_units(self, lengths: np.ndarray) -> np.ndarray:
        return lengths * (self._spec.unit or 1 / windows.BODY_UNITS)


def _in_scene(cut: windows.Windows, paths: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each window's own coordinates."""
    cos, sin = cut.axes[:, 0].T
    # How xx, xy and yy mix under a rotation.
    from_xx = [cos**2, cos * sin, sin**2]
    from_xy = [-2 * cos * sin, cos**2 - sin**2, 2 * cos * sin]
    from_yy = [sin**2, -cos * sin, cos**2]
    mixing = np.stack([*from_xx, *from_xy, *from_yy], axis=1).reshape(-1, 3, 3).astype("f4")
    flat = len(paths), paths.shape[1] * paths.shape[2]
    scene_paths = paths.reshape(*flat, 2) @ cut.axes + cut.origin[:, None]
    scene_covariances = covariances.reshape(*flat, 3) @ mixing
    return scene_paths.reshape(paths.shape), scene_covariances.reshape(covariances.shape)


class IrregularityScorer:
    def __init__(self, stream: Stream, calibration: Calibration, threshold: float) -> None:
        self._stream = stream
        self._calibration = calibration
        self._threshold = threshold

    def update(self, chunk: Tracks) -> Scored:
        raw, error, expected_error = self._stream.irregularity(chunk)
        scores = np.where(np.isnan(raw), np.nan, self._calibration.surprise(raw))
        evidence = evidence_table(
            np.arange(len(chunk)),
            scores,
            (scores >= self._threshold) & (error > DCMU.alert_error_units),
            signal="forecast",
            kind="unusual-motion",
            subject=subjects(chunk),
            measured=self._stream.in_named_units(error),
            usual=self._stream.in_named_units(expected_error),
            unit=self._stream.unit_name,
        )
        return Scored(scores, evidence)
