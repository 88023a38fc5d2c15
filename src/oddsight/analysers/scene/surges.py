"""Many people who speed up at once. Each alone may be a mild surprise, as along the line of sight."""

from collections import deque
from dataclasses import replace

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.settings import SURGES
from oddsight.core.observations import Observation
from oddsight.geometry import boxes


class Surges:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, bool]] = deque()
        """For the last moment's frames, whether the crowd surged."""
        self._reported_s = -np.inf

    def update(self, now: TrackedFrame, flow: np.ndarray, excess: np.ndarray) -> list[Observation]:
        """`excess` has each cell's log speed over its usual one, or NaN."""
        corners = now.people.boxes
        corners = corners[boxes.total_covered(corners, now.objects.vehicles.boxes) < SURGES.riding_share]
        if len(corners) < SURGES.least_people:
            corners = corners[:0]
        velocities = np.array([_heights_per_s(flow, box, now) for box in corners]).reshape(-1, 2)
        ratios = np.array([_ratio(excess, box, now) for box in corners])
        is_fast = (ratios > SURGES.speed_ratio) & (np.hypot(*(velocities / SURGES.running_heights_per_s).T) > 1)
        surges = bool(is_fast.sum() >= max(SURGES.least_people, SURGES.least_share * len(corners)))

        self._recent.append((now.t, surges))
        while self._recent[0][0] < now.t - SURGES.lasting_s:
            self._recent.popleft()
        times_s = [t for t, has_surged in self._recent if has_surged]
        has_lasted = surges and now.t - times_s[0] >= SURGES.lasting_s / 2
        is_steady = len(times_s) >= SURGES.frames_share * len(self._recent)
        if not (has_lasted and is_steady) or now.t - self._reported_s < SURGES.lasting_s:
            return []
        self._reported_s, fast = now.t, corners[is_fast]
        around = np.r_[fast[:, :2].min(axis=0), fast[:, 2:].max(axis=0)]
        (found,) = observed("running", times_s[0], now.t, boxes.clipped(around, now.frame.size), SURGES.log_odds)
        signal = _pattern(boxes.centres(fast), velocities[is_fast])
        return [replace(found, signal=signal, of_people=True, measured=len(fast), usual=0, unit="people")]


def _heights_per_s(flow: np.ndarray, box: np.ndarray, now: TrackedFrame) -> np.ndarray:
    """Of the faster half of the box, since the rest is mostly background."""
    scale = len(flow) / now.frame.size[1]
    vectors = crops.cut(flow, box * scale).reshape(-1, 2)
    faster = vectors[np.argsort(np.hypot(*vectors.T))[len(vectors) // 2 :]]
    return faster.mean(axis=0) / (scale * boxes.sizes(box).max())


def _ratio(excess: np.ndarray, box: np.ndarray, now: TrackedFrame) -> float:
    cells = crops.cut(excess, box * boxes.both_corners(np.divide(excess.shape[::-1], now.frame.size)) + (0, 0, 1, 1))
    known = cells[np.isfinite(cells)]
    return float(np.exp(known.mean())) if len(known) else 0.0


def _pattern(places: np.ndarray, velocities: np.ndarray) -> str:
    outward = places - places.mean(axis=0)
    spreading = (outward * velocities).sum() / max((np.hypot(*outward.T) * np.hypot(*velocities.T)).sum(), 1e-9)
    if abs(spreading) < SURGES.pattern_cosine:
        return "surge"
    return "scatter" if spreading > 0 else "converge"
