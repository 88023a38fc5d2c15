"""Widens or narrows forecasts at a new scene, by how often the earlier ones there held the truth."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from oddsight.analysers.trajectory.dcmu.settings import DCMU
from oddsight.core.forecast import Forecast, even_normals
from oddsight.learning.history import Past
from oddsight.learning.regions import region_levels

_FACTORS = 3.0 ** np.arange(-2, 4)
"""The factors on the covariances that are tried."""
_PRIOR_COVERAGE = 1 - (1 - DCMU.region_chance) ** _FACTORS
"""What each would cover of a Gaussian that is calibrated already."""
_ROUNDING_MS = 2
_NORMALS = np.random.default_rng(0).permutation(even_normals(100)).astype("f4")


def checked_steps(ahead: int) -> list[int]:
    """Regions are measured at these steps, and interpolated between them."""
    return sorted({0, ahead // 3, ahead - 1})


@dataclass(frozen=True)
class _Claims:
    """One step of each of some forecasts, waiting for the truth."""

    track: np.ndarray
    due_ms: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def where(self, rows: np.ndarray) -> Self:
        return replace(self, **{one.name: getattr(self, one.name)[rows] for one in fields(self)})

    def after(self, earlier: Self | None) -> Self:
        if earlier is None:
            return self
        names = [one.name for one in fields(self)]
        return replace(self, **{name: np.concatenate([getattr(earlier, name), getattr(self, name)]) for name in names})


class _StepFactor:
    """The factor for one step ahead."""

    def __init__(self, longest_gap_s: float) -> None:
        self._longest_gap_s = longest_gap_s
        self._waiting: _Claims | None = None
        self._factor = 1.0
        self._covered = np.empty((0, len(_FACTORS)), bool)
        """For each of the latest settled claims, whether its region held the truth under each factor."""

    def update(self, claims: _Claims, past: Past, wanted_ms: np.ndarray) -> np.ndarray:
        """The factor at each of those times. A claim counts from the row that settles it."""
        self._waiting = claims.after(self._waiting)
        if not (self._waiting.due_ms <= past.t_ms.max() + _ROUNDING_MS).any():
            return np.full(len(wanted_ms), self._factor)
        known = len(self._covered)
        settled_ms, covered = self._settle(self._waiting, past)
        covered = np.concatenate([self._covered, covered])
        self._covered = covered[-DCMU.recalibration_claims :]

        totals = np.cumsum(np.pad(covered, ((1, 0), (0, 0))), axis=0)
        counts = known + np.searchsorted(settled_ms, wanted_ms, "right")
        ends, end_of_time = np.unique(np.r_[counts, len(covered)], return_inverse=True)
        starts = np.maximum(ends - DCMU.recalibration_claims, 0)
        held = totals[ends] - totals[starts] + DCMU.recalibration_prior_claims * _PRIOR_COVERAGE
        shares = np.maximum.accumulate(held / (ends - starts + DCMU.recalibration_prior_claims)[:, None], axis=1)
        factors = np.exp([np.interp(DCMU.region_chance, share, np.log(_FACTORS)) for share in shares])
        self._factor = float(factors[-1])
        return factors[end_of_time[:-1]]

    def _settle(self, claims: _Claims, past: Past) -> tuple[np.ndarray, np.ndarray]:
        """When each claim that is due was settled, in order, and whether each factor covers its truth."""
        rows = pl.DataFrame({"track": past.table["track"], "due_ms": past.t_ms + _ROUNDING_MS}).with_row_index("row")
        due = pl.DataFrame({"track": claims.track, "due_ms": claims.due_ms})
        gap_ms = round(1000 * self._longest_gap_s)
        found = due.join_asof(
            rows, on="due_ms", by="track", strategy="forward", tolerance=gap_ms, check_sortedness=False
        )["row"]
        is_open = found.is_null().to_numpy()
        self._waiting = claims.where(is_open & (claims.due_ms + gap_ms >= past.t_ms.max()))

        claims, settling = claims.where(~is_open), found.drop_nulls().to_numpy().astype(int)
        back_s = np.maximum(past.t_ms[settling] - claims.due_ms, 0)[:, None] / 1000
        points = past.table.select("x", "y").to_numpy(order="c")
        truth = past.resampled(points, settling, back_s, self._longest_gap_s)[:, 0]
        order = np.argsort(past.t_ms[settling], kind="stable")
        order = order[np.isfinite(truth[order, 0])]
        repeated = np.repeat(order, len(_FACTORS))
        tried = claims.where(repeated)
        covariances = tried.covariances * np.tile(_FACTORS, len(order))[:, None, None]
        levels = region_levels(tried.weights, tried.means, covariances, truth[repeated], _NORMALS)
        return past.t_ms[settling[order]], levels.reshape(-1, len(_FACTORS)) <= DCMU.region_chance


class _Factors:
    """The factor for each step ahead, for one kind of forecast."""

    def __init__(self, ahead: int, longest_gap_s: float) -> None:
        self._steps = {step: _StepFactor(longest_gap_s) for step in checked_steps(ahead)}
        self._candidates = 0

    def update(self, forecast: Forecast, past: Past, is_candidate: np.ndarray) -> np.ndarray:
        """Of shape (forecasts, steps)."""
        numbers = self._candidates + np.arange(is_candidate.sum())
        self._candidates += len(numbers)
        is_checked = (numbers < DCMU.recalibration_first_forecasts) | (numbers % DCMU.recalibration_one_in == 0)
        checked = forecast[np.flatnonzero(is_candidate)[is_checked]]
        rows = past.new[checked.rows]
        tracks = past.table["track"].to_numpy()[rows]
        made_ms = past.t_ms[past.new[forecast.rows]]

        factors = []
        for step, factor in self._steps.items():
            due_ms = past.t_ms[rows] + round(1000 * (step + 1) * forecast.step_s)
            mixtures = checked.weights, checked.paths[:, :, step], checked.covariances[:, :, step]
            factors.append(factor.update(_Claims(tracks, due_ms, *mixtures), past, made_ms))
        steps = np.arange(forecast.paths.shape[2])
        shares = [np.interp(steps, list(self._steps), one) for one in np.eye(len(factors))]
        return np.transpose(factors) @ shares


class Recalibration:
    """For the forecasts of one recording, in order of time. It uses no later row, however they are chunked.

    Those from a full history are calibrated apart from the others, since people who stay long in view move differently.
    """

    def __init__(self, seen: int, ahead: int, longest_gap_s: float) -> None:
        self._seen = seen
        self._of_full, self._of_short = _Factors(ahead, longest_gap_s), _Factors(ahead, longest_gap_s)

    def update(self, forecast: Forecast, past: Past, is_candidate: np.ndarray) -> Forecast:
        """`past` ends with the forecast's chunk. Some of the candidates among its rows are checked later."""
        is_full = forecast.seen == self._seen
        by_step = np.empty((len(is_full), forecast.paths.shape[2]), "f4")
        for factors, rows in ((self._of_full, is_full), (self._of_short, ~is_full)):
            by_step[rows] = factors.update(forecast[rows], past, is_candidate[rows])
        return replace(forecast, covariances=forecast.covariances * by_step[:, None, :, None])
