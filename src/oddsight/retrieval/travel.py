"""How long people take from one camera to another, learned from those who look the same at both."""

import numpy as np
from scipy.special import logsumexp

from oddsight.retrieval.index import Index

_SAMPLE, _WINDOW_S, _FEWEST_MATCHES = 1500, 1800.0, 8
_SURE_SHARE = 0.3
"""Of the pairs that are each other's best match, the share that is trusted."""
_BANDWIDTH = 0.35
"""Of the signed logarithm of a time, over ten seconds."""
_UNUSUAL_SHARE, _RANGE = 0.3, 14.0
_OVERLAP_S = 1.0
_MOST_ODDS = 2.5
_UNRELATED_S = 86_400.0


def _scaled(apart_s: np.ndarray) -> np.ndarray:
    return np.sign(apart_s) * np.log1p(np.abs(apart_s) / 10)


class TravelTimes:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._known: dict[tuple[int, int], np.ndarray] = {}

    def log_odds(self, row: int, others: np.ndarray) -> np.ndarray:
        """That each of the others is the same person, going by time alone. Two at once in one view are two people."""
        starts_s, odds = self._index["start_s"], np.zeros(len(others), np.float32)
        related = np.flatnonzero(np.abs(starts_s[others] - starts_s[row]) < _UNRELATED_S)
        odds[related] = self._related_log_odds(row, others[related])
        return odds

    def _related_log_odds(self, row: int, others: np.ndarray) -> np.ndarray:
        index = self._index
        cameras, apart_s = index["camera"][others], index["start_s"][others] - index["start_s"][row]
        # Until matches show otherwise, someone who is seen soon is a little likelier.
        odds = np.exp(-np.abs(apart_s) / _WINDOW_S)
        near = np.flatnonzero(np.abs(apart_s) < _WINDOW_S)
        for camera in np.unique(cameras[near]).tolist():
            if len(usual := self._between(int(index["camera"][row]), camera)) >= _FEWEST_MATCHES:
                own = near[cameras[near] == camera]
                distances = (_scaled(apart_s[own])[:, None] - usual) / _BANDWIDTH
                density = np.exp(logsumexp(-0.5 * distances**2, axis=1)) / (
                    len(usual) * _BANDWIDTH * np.sqrt(2 * np.pi)
                )
                odds[own] = np.minimum(odds[own] + np.log(_UNUSUAL_SHARE + _RANGE * density), _MOST_ODDS)
        shared_s = np.minimum(index["end_s"][others], index["end_s"][row]) - np.maximum(
            index["start_s"][others], index["start_s"][row]
        )
        return np.where((cameras == index["camera"][row]) & (shared_s > _OVERLAP_S), -np.inf, odds)

    def _between(self, one: int, other: int) -> np.ndarray:
        """The scaled times of the surest matches among the latest sightings."""
        if (one, other) not in self._known:
            index = self._index
            first, second = (
                np.flatnonzero(index["is_described"] & (index["camera"] == at))[-_SAMPLE:] for at in (one, other)
            )
            apart_s = index["start_s"][second] - index["start_s"][first, None]
            likeness = index["identity"][first].astype(np.float32) @ index["identity"][second].T.astype(np.float32)
            likeness[(np.abs(apart_s) > _WINDOW_S) | (first[:, None] == second)] = -np.inf
            matches = np.empty(0)
            if likeness.size:
                rows, best = np.arange(len(first)), likeness.argmax(axis=1)
                rows = rows[(likeness.argmax(axis=0)[best] == rows) & np.isfinite(likeness[rows, best])]
                rows = rows[np.argsort(-likeness[rows, best[rows]])][: round(_SURE_SHARE * len(rows))]
                matches = _scaled(apart_s[rows, best[rows]])
            self._known[one, other] = matches
        return self._known[one, other]
