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
    """Allows `burst` alerts in the time that the rate takes to earn them, and gives them to the strongest findings.

    One that is stronger than all others in that time always alerts, so that weak ones cannot use up its turn.
    """

    def __init__(self, dial_share: float, burst: int) -> None:
        self._dial_share, self._burst = dial_share, burst
        self.findings = np.empty((0, 3))
        """The time and score of each that may still count, and whether it alerted."""

    def allows(self, score: float, t: float, alerts_per_day: float) -> bool:
        since_s = t - self._burst * _DAY_S / (self._dial_share * alerts_per_day)
        recent = self.findings[self.findings[:, 0] > since_s]
        stronger, alerts = (recent[:, 1] >= score).sum(), recent[:, 2].sum()
        is_allowed = bool(stronger == 0 or max(stronger, alerts) < self._burst)
        recent = np.vstack([recent, (t, score, is_allowed)])
        later_and_stronger = np.triu(recent[:, 1] >= recent[:, 1, None], 1).sum(axis=1)
        self.findings = recent[(later_and_stronger < self._burst) | (recent[:, 2] > 0)]
        return is_allowed
