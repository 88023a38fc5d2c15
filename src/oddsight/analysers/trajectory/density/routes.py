"""The route signal: how far an object's way so far is from the third nearest stretch that others have taken."""

import numpy as np
lazy from scipy.spatial import KDTree
lazy from scipy.special import log_ndtr

from oddsight.analysers.trajectory.density.paths import Paths, RowPaths
from oddsight.analysers.trajectory.density.reading import Reading
from oddsight.analysers.trajectory.density.settings import ROUTES
from oddsight.learning.calibration import Calibration
from oddsight.learning.outliers import outliers

_QUARTILE_SPREADS = 0.6745
"""How many standard deviations a normal distribution's quartile lies from its median."""


class RouteModel:
    """A path is compared each time that it reaches one of a ladder of lengths.

    A bounded sample of the known paths is searched, so time grows linearly with the input.
    """

    def __init__(
        self, paths: Paths, lasts: np.ndarray, lengths: np.ndarray, periods: np.ndarray, anomaly_periods: float | None
    ) -> None:
        """`lasts` are the last points of the paths to learn from, and `periods` says when each began."""
        self._paths, self._lasts, self._lengths = paths, lasts, lengths
        self._indexes: dict[int, tuple[KDTree, np.ndarray]] = {}
        some = lasts[: ROUTES.most_calibration_paths]
        rungs = np.searchsorted(lengths, paths.travelled(some), side="right")
        peaks = np.zeros(len(some))
        for rung in range(rungs.max()):
            reached = rungs > rung
            distances = self._distances(paths, some[reached], np.full(reached.sum(), lengths[rung]), rung)
            peaks[reached] = np.maximum(peaks[reached], distances)
        peaks = np.log(np.maximum(peaks, ROUTES.least_distance_share * lengths[0]))
        # The lower half is hardly moved by the odd routes among them.
        self._usual = float(np.median(peaks))
        self._spread = max((self._usual - float(np.quantile(peaks, 0.25))) / _QUARTILE_SPREADS, ROUTES.least_spread)
        peaks = (peaks - self._usual) / self._spread
        if anomaly_periods is not None:
            peaks = np.delete(peaks, outliers(peaks, periods[: len(peaks)], anomaly_periods, ROUTES.tail_prior))
        self.calibration = Calibration.fit(peaks, ROUTES.tail_prior)

    @classmethod
    def fit(cls, samples: np.ndarray, units: str, anomaly_periods: float | None) -> RouteModel | None:
        """None if there are too few paths, or if most are only fragments, which would all seem odd."""
        paths = Paths.of_samples(samples, units)
        if len(lasts := paths.lasts) < ROUTES.fewest_paths:
            return None
        travelled = paths.travelled(lasts)
        usual = float(np.median(travelled))
        extent = np.hypot(*(np.ptp(np.quantile(paths.points[name], [0.05, 0.95])) for name in "xy"))
        is_whole = usual >= ROUTES.whole_extent_share * extent or np.isnan(samples["width"]).all()
        if not (is_whole and usual):
            return None
        lengths = ROUTES.shortest_ratio * usual * ROUTES.length_ratio ** np.arange(ROUTES.lengths)
        # Objects are hashes, so the first ones are a random sample.
        lasts = lasts[travelled >= lengths[0]][: ROUTES.most_paths]
        objects, first_rows = np.unique(samples["object"], return_index=True)
        periods = samples["period"][first_rows[np.searchsorted(objects, paths.points["object"][lasts])]]
        return cls(paths, lasts, lengths, periods, anomaly_periods)

    def read(self, rows: RowPaths) -> Reading:
        """Its raw values are standard deviations of the log distance."""
        paths, lengths, distances = rows.paths, self._lengths, np.full(len(rows.latest), np.nan)
        travelled = np.r_[paths.travelled(np.arange(len(paths.first))), 0][rows.latest]
        rungs = np.searchsorted(lengths, travelled, side="right") - 1
        for rung in np.unique(rungs[rungs >= 0]).tolist():
            own = np.flatnonzero(rungs == rung)
            # Beyond the longest length, a window of that length moves on in steps.
            steps = (travelled[own] - lengths[rung]) // lengths[0] * (rung == len(lengths) - 1)
            keys = paths.first[rows.latest[own]] + len(paths.first) * steps.astype(np.int64)
            _, firsts, key_of_row = np.unique(keys, return_index=True, return_inverse=True)
            ends = lengths[rung] + steps[firsts] * lengths[0]
            distances[own] = self._distances(paths, rows.latest[own[firsts]], ends, rung)[key_of_row]
        usual = float(np.exp(self._usual))
        raw = np.log(np.maximum(distances / usual, 1e-6)) / self._spread
        return Reading(raw, distances > ROUTES.alert_ratio * usual, distances, usual)

    def _distances(self, paths: Paths, which: np.ndarray, ends: np.ndarray, rung: int) -> np.ndarray:
        """The root mean square distance to the nearest stretch of the third nearest other object."""
        tree, objects = self._index(rung)
        distances, nearest = tree.query(paths.stretches(which, ends, self._lengths[rung]), ROUTES.searched)
        found = objects[nearest]
        is_repeat = np.tril(found[:, :, None] == found[:, None], -1).any(axis=2)
        others = np.cumsum(~is_repeat & (found != paths.points["object"][which, None]), axis=1)
        column = np.minimum((others < ROUTES.neighbours).sum(axis=1), ROUTES.searched - 1)
        return distances[np.arange(len(which)), column] / np.sqrt(ROUTES.points)

    def _index(self, rung: int) -> tuple[KDTree, np.ndarray]:
        """Stretches begin where each path does and all along it, since a tracker may find someone late."""
        if rung not in self._indexes:
            paths, length = self._paths, self._lengths[rung]
            stride = ROUTES.stride_share * length
            phases = (np.arange(len(self._lasts)) * 0.618) % 1
            spare = np.maximum(paths.travelled(self._lasts) - length, 0)
            counts = np.minimum(np.ceil(spare / stride - phases).astype(int) + 1, ROUTES.most_stretches)
            path = np.repeat(np.arange(len(counts)), counts)
            step = np.arange(len(path)) - np.repeat(np.cumsum(counts) - counts, counts)
            ends = length + np.maximum(step - 1 + phases[path], 0) * stride
            which = self._lasts[path]
            self._indexes[rung] = KDTree(paths.stretches(which, ends, length)), paths.points["object"][which]
        return self._indexes[rung]


def ranking_surprise(deviations: np.ndarray) -> np.ndarray:
    """As if log distances were normal. Unlike the calibration, this stays high where many routes are odd."""
    return np.nan_to_num(-log_ndtr(-deviations) / np.log(10))
