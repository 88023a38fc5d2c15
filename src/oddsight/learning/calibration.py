"""Turns a raw signal into the chance of seeing it in normal footage, from its peaks on held-out passages."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_IMAGINED_PEAKS = 8
_CROWD = 4


@dataclass(frozen=True)
class TailPrior:
    """What a signal's peaks are like on any camera: an exponential distribution, trusted as `strength` peaks."""

    start: float
    scale: float
    strength: float


@dataclass(frozen=True)
class Calibration:
    """Empirical up to the largest peaks, then a Bayesian exponential tail, which is heavier the less was seen."""

    levels: np.ndarray
    surprises: np.ndarray
    tail_count: float
    tail_total: float

    @classmethod
    def fit(cls, peaks: np.ndarray, prior: TailPrior) -> Self:
        imagined = prior.start - prior.scale * np.log((np.arange(_IMAGINED_PEAKS) + 0.5) / _IMAGINED_PEAKS)
        peaks = np.sort(np.concatenate([peaks, imagined]))
        in_tail = min(len(peaks) // 4, max(20, len(peaks) // 50))
        bulk = len(peaks) - in_tail
        ranks = np.unique(np.round(len(peaks) - np.geomspace(len(peaks), in_tail + 1, 100)).astype(int))
        excess = float((peaks[bulk:] - peaks[bulk - 1]).sum())
        surprises = -np.log10(1 - ranks / len(peaks))
        return cls(peaks[ranks], surprises, in_tail + prior.strength, excess + prior.strength * prior.scale)

    def surprise(self, raw: np.ndarray) -> np.ndarray:
        """-log10 of the chance that a normal passage reaches `raw`; 0 where the signal is unknown."""
        tail = self.tail_count * np.log10(1 + np.maximum(raw - self.levels[-1], 0) / self.tail_total)
        return np.nan_to_num(np.interp(raw, self.levels, self.surprises) + tail)


def outliers(peaks: np.ndarray, periods: np.ndarray, most_periods: float, prior: TailPrior) -> np.ndarray:
    """The indices of the peaks that the others cannot explain. What fills over `most_periods` periods is normal."""
    return np.union1d(*(find(peaks, periods, most_periods, prior) for find in (_lone_outliers, _crowd_outliers)))


def _crowd_outliers(peaks: np.ndarray, periods: np.ndarray, most_periods: float, prior: TailPrior) -> np.ndarray:
    """In a stampede some run slowly, and bridge the gap to the walkers. So periods are held against each other."""
    period = np.unique(periods, return_inverse=True)[1]
    order = np.lexsort((-peaks, period))
    starts, counts = np.unique(period[order], return_index=True, return_counts=True)[1:]
    crowded = np.flatnonzero(counts >= _CROWD)
    levels = peaks[order[starts[crowded] + _CROWD - 1]]
    ranked = np.argsort(-levels, kind="stable")
    for count in range(min(int(most_periods), len(ranked)), 0, -1):
        suspect = np.isin(period, crowded[ranked[:count]])
        if suspect.mean() <= 2 / 3:
            surprises = Calibration.fit(peaks[~suspect], prior).surprise(np.r_[levels[ranked[count - 1]], peaks])
            if len(peaks) * 10 ** -surprises[0] < 0.3:
                return np.flatnonzero(suspect & (surprises[1:] > 1))
    return order[:0]


def _lone_outliers(peaks: np.ndarray, periods: np.ndarray, most_periods: float, prior: TailPrior) -> np.ndarray:
    """As in Rosner's test, the largest group is tried first, so that several anomalies do not hide each other.

    What happens to a third of all passages is normal.
    """
    order = np.argsort(-peaks, kind="stable")[: max(len(peaks) // 3, min(len(peaks), 1))]
    first_of_period = np.zeros(len(order), bool)
    first_of_period[np.unique(periods[order], return_index=True)[1]] = True
    most = int((np.cumsum(first_of_period) <= most_periods).sum())
    descending = np.sort(peaks)[::-1]
    for count in np.unique(np.round(np.geomspace(1, most, 40)).astype(int))[::-1] if most else ():
        rest = Calibration.fit(descending[count:], prior)
        expected = len(peaks) * 10 ** -rest.surprise(descending[count - 1 : count])[0]
        if expected < 0.05 * np.sqrt(count):
            return order[:count]
    return order[:0]
