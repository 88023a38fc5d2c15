"""The posture signal: a small Gaussian mixture over joints, their swing and the body's velocity, for all cameras."""

import numpy as np

from oddsight.analysers.trajectory.density.reading import Reading
from oddsight.analysers.trajectory.density.settings import DENSITY
from oddsight.core.pose import STANDING_Y, joints_of
from oddsight.core.tracks import Tracks
from oddsight.geometry.skeletons import body_frames, seen_mean
from oddsight.learning.holdout import HALVES
from oddsight.learning.mixture import Mixture
from oddsight.learning.sampling import thinned
from oddsight.learning.windows import Windows, nan_median

_POINTS = 13
"""The head as one point, and the twelve joints below it."""
PARTS = ("head", "trunk", "arms", "legs")
_PART_OF_POINT = np.array([0, 1, 1, 2, 2, 2, 2, 1, 1, 3, 3, 3, 3])
_POINTS_BY_PART = np.eye(len(PARTS), dtype="f4")[_PART_OF_POINT]
FEATURES = 2 * _POINTS + len(PARTS)
"""x and y of each point from the body's middle, in body heights; then how far each part swings."""
_PART_OF_FEATURE = np.r_[np.repeat(_PART_OF_POINT, 2), np.arange(len(PARTS))]


def _per_value(joints: np.ndarray, swing: float, velocity: tuple[float, float]) -> np.ndarray:
    """A number for each value that the mixtures model. `joints` has the x and y of each point, or of all."""
    return np.r_[np.broadcast_to(joints, (_POINTS, 2)).ravel(), np.full(len(PARTS), swing), velocity]


_UPRIGHT_POINTS = np.column_stack([np.zeros(_POINTS), STANDING_Y[4:] - 0.5])
_PRIOR_MEANS = _per_value(_UPRIGHT_POINTS, DENSITY.prior_swing, (0, 0))
_PRIOR_SPREADS = _per_value(
    np.array(DENSITY.prior_joint_spreads), DENSITY.prior_swing, DENSITY.prior_velocity_spreads_per_s
)
_PRIOR = Mixture(np.ones(1), _PRIOR_MEANS[None], _PRIOR_SPREADS[None] ** 2)
_LEAST_SPREADS = _per_value(
    np.array(DENSITY.least_joint_spread),
    DENSITY.least_swing_spread,
    (DENSITY.least_velocity_spread_per_s, DENSITY.least_velocity_spread_per_s),
)


def measure(windows: Windows) -> np.ndarray:
    """`FEATURES` values for each row of the chunk."""
    points, source_rows = _body_points(windows.table)
    picked = points[windows.picks]
    # A median over the last quarter second fills a missing joint and drops one that leapt.
    now = nan_median(picked[:, :3])
    # A pose that stands for several rows counts once, or the body would look rigid.
    repeated = np.diff(source_rows[windows.picks], axis=1) == 0
    picked[:, 1:][repeated] = np.nan
    return np.concatenate([now.reshape(len(now), -1), _swing(picked)], axis=1)


def _body_points(table: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Each row's points from the body's middle, in body heights; and the row whose pose they come from."""
    joints = joints_of(table["pose"])
    middle, height = body_frames(joints)
    head = seen_mean(joints[:, :5])
    points = np.concatenate([head[:, None], joints[:, 5:]], axis=1)
    points = (points - middle[:, None]) / height[:, None, None]
    usable = np.isfinite(points[..., 0]).sum(axis=1) >= DENSITY.fewest_pose_points
    source = np.maximum.accumulate(np.where(usable, np.arange(len(table)), 0))
    t, track = table["t"].to_numpy(), table["track"].rle_id().to_numpy()
    recent = usable[source] & (track[source] == track) & (t - t[source] <= DENSITY.pose_hold_s)
    return np.where(recent[:, None, None], points[source], np.float32("nan")), source


def _swing(points: np.ndarray) -> np.ndarray:
    """How far each of `PARTS` moves about its median, for points of shape (rows, steps, points, 2)."""
    distances = np.abs(points - nan_median(points)[:, None]).sum(axis=3)
    by_point = np.where(np.isfinite(distances).sum(axis=1) >= 3, seen_mean(distances), np.nan)
    counts = np.isfinite(by_point) @ _POINTS_BY_PART
    by_part = np.nan_to_num(by_point) @ _POINTS_BY_PART / np.where(counts, counts, np.nan)
    # In logarithms, legs that glide stand out as much as arms that flail. Stored samples are on this scale.
    return 0.03 + 0.04 * np.log((by_part + 0.01) / 0.04)


def has_posture(samples: np.ndarray) -> np.ndarray:
    if "posture" not in (samples.dtype.names or ()):
        return np.zeros(len(samples), bool)
    return np.isfinite(samples["posture"][:, : 2 * _POINTS : 2]).any(axis=1)


class Postures:
    """Two mixtures, each learned on half of the people. Everyone is scored by the one that has not seen them."""

    def __init__(self, samples: list[np.ndarray], seed: int) -> None:
        """`samples` has an array for each camera."""
        posed = [part[has_posture(part)] for part in samples]
        posed = [part for part in posed if len(part)]
        self.learned = bool(posed)
        self._mixtures = [_fit(posed, half, seed) if posed else _PRIOR for half in range(HALVES.count)]

    def read(self, samples: np.ndarray) -> Reading:
        """It measures how far the strangest feature is from its usual value."""
        results = np.full((4, len(samples)), np.nan)
        posed = has_posture(samples)
        for half, mixture in enumerate(self._mixtures):
            rows = posed & HALVES.held_out(samples["object"], half)
            if rows.any():
                results[:, rows] = _compare(mixture, _values(samples[rows]))
        raw, parts, offsets, spreads = results
        far = offsets > np.maximum(DENSITY.posture_alert_heights, DENSITY.posture_alert_spreads * spreads)
        return Reading(raw, far, offsets, spreads, body_parts=np.nan_to_num(parts).astype(int))

    def vigour(self, samples: np.ndarray) -> np.ndarray:
        """The log of the mean squared z-score of the swings and the velocity. It is 0 where there is no pose.

        The mixture has a component for those who hurry, so it finds less amiss with them than one Gaussian does.
        """
        vigour, posed = np.zeros(len(samples)), has_posture(samples) & self.learned
        for half, mixture in enumerate(self._mixtures):
            if (rows := posed & HALVES.held_out(samples["object"], half)).any():
                mean = mixture.weights @ mixture.means
                variance = mixture.weights @ (mixture.variances + (mixture.means - mean) ** 2)
                squares = np.nan_to_num((_values(samples[rows]) - mean) ** 2 / variance)
                vigour[rows] = np.log1p(squares[:, 2 * _POINTS :].mean(axis=1))
        return vigour


def _fit(posed: list[np.ndarray], without_half: int, seed: int) -> Mixture:
    values = np.concatenate([_values(part[~HALVES.held_out(part["object"], without_half)]) for part in posed])
    values = thinned(values, DENSITY.most_posture_samples)
    components = min(len(values) // DENSITY.samples_per_posture_component + 1, DENSITY.most_posture_components)
    return Mixture.fit(values, components, _PRIOR, _LEAST_SPREADS**2, seed)


def _values(samples: np.ndarray) -> np.ndarray:
    return np.column_stack([samples["posture"], samples["pace"]]).astype("f4")


def _compare(mixture: Mixture, values: np.ndarray) -> np.ndarray:
    """The raw signal, and for the strangest feature its body part, its offset and its standard deviation."""
    cost, component = mixture.explain(values)
    seen = np.isfinite(values)
    # The cost is compared with that of a usual body with the same joints missing.
    usual_cost = seen @ (0.5 * (1 + mixture.weights @ np.log(mixture.variances)))
    raw = np.arcsinh((cost - usual_cost) / np.sqrt(seen.sum(axis=1)))
    offsets = np.abs(np.nan_to_num(values - mixture.means[component]))[:, :FEATURES]
    spreads = np.sqrt(mixture.variances)[component, :FEATURES]
    strangest = (offsets / spreads).argmax(axis=1)
    rows = np.arange(len(values))
    return np.array([raw, _PART_OF_FEATURE[strangest], offsets[rows, strangest], spreads[rows, strangest]])
