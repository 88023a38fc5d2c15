"""Many people who speed up at once. Each alone may be a mild surprise, as along the line of sight."""

import statistics
from collections import deque
from dataclasses import replace

import numpy as np

from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.recent_people import RecentPeople
from oddsight.analysers.scene.settings import SURGES
from oddsight.core.frame import Size
from oddsight.core.observations import Observation
from oddsight.geometry import boxes


class _Perspective:
    """A running regression of people's heights on where their feet are."""

    def __init__(self) -> None:
        self._sums = np.zeros((3, 3))

    def add(self, corners: np.ndarray) -> None:
        rows = np.column_stack([np.ones(len(corners)), corners[:, 3], boxes.heights(corners)])
        self._sums = self._sums * (1 - len(rows) / SURGES.perspective_memory) + rows.T @ rows

    def foreshortening(self, corners: np.ndarray, size: Size) -> np.ndarray:
        """The sine of the angle at which each is seen, with a focal length of the picture's width. 1 if unknown."""
        count, feet, heights = self._sums[0]
        variance = self._sums[1, 1] - feet**2 / max(count, 1)
        if variance <= count * (SURGES.least_feet_spread * size[1]) ** 2:
            return np.ones(len(corners))
        slope = (self._sums[1, 2] - feet * heights / count) / variance
        return np.clip(boxes.heights(corners) / (max(slope, 1e-6) * size[0]), SURGES.least_foreshortening, 1)


class Surges:
    def __init__(self) -> None:
        self._perspective = _Perspective()
        self._people = RecentPeople(SURGES.speed_over_s)
        self._recent: deque[tuple[float, bool]] = deque()
        """For the last moment's frames, whether the crowd surged."""
        self._unlearned: deque[tuple[float, np.ndarray]] = deque()
        self._speeds: deque[float] = deque(maxlen=SURGES.usual_of_count)
        self._usual_speed = 0.0
        self._reported_s = -np.inf

    def update(self, now: TrackedFrame) -> list[Observation]:
        corners, velocities = self._measured(now)
        self._perspective.add(corners)
        # Steps along the line of sight look shorter, the lower the camera is.
        speeds = np.hypot(
            velocities[:, 0], velocities[:, 1] / self._perspective.foreshortening(corners, now.frame.size)
        )
        is_fast = speeds > max(SURGES.running_heights_per_s, SURGES.speed_ratio * self._usual_speed)
        surges = bool(is_fast.sum() >= max(SURGES.least_people, SURGES.least_share * len(corners)))
        self._learn(now.t, speeds)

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
        return [
            replace(
                found,
                is_cue=False,
                signal=signal,
                of_people=True,
                is_crowd=True,
                measured=len(fast),
                usual=0,
                unit="people",
            )
        ]

    def _measured(self, now: TrackedFrame) -> tuple[np.ndarray, np.ndarray]:
        """The boxes of those on foot, and their velocities in heights a second."""
        self._people.add(now)
        then_s, before = self._people.frames[0]
        _, here, there = np.intersect1d(now.people.ids, before.ids, return_indices=True)
        corners, shifts = now.people.boxes[here], now.people.boxes[here] - before.boxes[there]
        # When legs or head are hidden one edge moves alone, so the feet count only if the head goes with them.
        top, bottom = shifts[:, 1], shifts[:, 3]
        down = np.where(top * bottom > 0, bottom, 0) * (
            np.abs(top - bottom) < SURGES.most_growth_heights * boxes.heights(corners)
        )
        velocities = np.column_stack([boxes.centres(shifts)[:, 0], down]) / boxes.heights(corners)[:, None]
        is_on_foot = boxes.total_covered(corners, now.objects.vehicles.boxes) < SURGES.riding_share
        kept = is_on_foot & _is_whole_and_upright(corners, now.frame.size) & (now.t - then_s >= SURGES.speed_over_s)
        return corners[kept], velocities[kept] / max(now.t - then_s, SURGES.speed_over_s)

    def _learn(self, t: float, speeds: np.ndarray) -> None:
        """Once a second and after a delay, so that a surge is not compared with its own beginning."""
        if self._unlearned and t - self._unlearned[-1][0] < 1:
            return
        self._unlearned.append((t, speeds[speeds > SURGES.moving_heights_per_s]))
        while self._unlearned[0][0] <= t - SURGES.delay_s:
            self._speeds.extend(self._unlearned.popleft()[1].tolist())
        self._usual_speed = statistics.median(self._speeds) if len(self._speeds) >= SURGES.usual_after_count else 0.0


def _is_whole_and_upright(corners: np.ndarray, size: Size) -> np.ndarray:
    """Any other box is no measure of a person's height."""
    widths, heights = boxes.sizes(corners).T
    is_whole = (corners[:, 1] > 0) & (corners[:, 3] < SURGES.cut_bottom_share * size[1])
    return is_whole & (widths < SURGES.upright_shape * heights) & (heights >= SURGES.least_height_px)


def _pattern(places: np.ndarray, velocities: np.ndarray) -> str:
    outward = places - places.mean(axis=0)
    spreading = (outward * velocities).sum() / max((np.hypot(*outward.T) * np.hypot(*velocities.T)).sum(), 1e-9)
    if abs(spreading) < SURGES.pattern_cosine:
        return "surge"
    return "scatter" if spreading > 0 else "converge"
