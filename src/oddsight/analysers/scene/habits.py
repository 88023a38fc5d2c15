"""Where a kind of change is usual, and how many of its alerts a camera can afford."""

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.scene.settings import ALERTS
from oddsight.core.frame import Size
from oddsight.geometry import boxes

_DAY_S = 86_400


class Habit:
    """Counts how often something has happened at each spot. The counts fade."""

    def __init__(self, size: Size) -> None:
        self.counts = np.zeros((ALERTS.habit_cells, ALERTS.habit_cells))
        self._scale = boxes.both_corners(np.divide(ALERTS.habit_cells, size))
        self.counted_s = 0.0

    def add(self, box: np.ndarray, t: float) -> float:
        """Return how often it had happened there before."""
        self.counts *= np.exp(min(self.counted_s - t, 0) / ALERTS.habit_memory_s)
        self.counted_s = t
        cells = crops.cut(self.counts, box * self._scale + (0, 0, 1, 1))
        earlier = float(np.median(cells))
        cells += 1
        return earlier


class AlertBudget:
    """Lets a finding alert if it is among the strongest of late, so that a weak one cannot use up a strong one's turn.

    The last findings are kept for as long as the rate takes to allow `ALERTS.burst` alerts.
    """

    def __init__(self) -> None:
        self.strongest: list[tuple[float, float]] = []
        """Times and scores of those that have fewer than `ALERTS.burst` later and stronger ones."""

    def allows(self, score: float, t: float, alerts_per_day: float) -> bool:
        since_s = t - ALERTS.burst * _DAY_S / alerts_per_day
        recent = [(when_s, one) for when_s, one in self.strongest if when_s > since_s]
        stronger = sum(one >= score for _, one in recent)
        recent.append((t, score))
        self.strongest = [
            (when_s, one)
            for index, (when_s, one) in enumerate(recent)
            if sum(later >= one for _, later in recent[index + 1 :]) < ALERTS.burst
        ]
        return stronger < ALERTS.burst
