"""Which changes in the scene are an object that was left or removed: those that last, with nobody attending."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddsight.analysers.scene.habits import Habit
from oddsight.analysers.scene.recent_people import shares_at_hand, shares_beside
from oddsight.analysers.scene.settings import ALERTS
from oddsight.core.frame import PERSON, Size
from oddsight.core.observations import Observation
from oddsight.core.tracks import BOX, Tracks
from oddsight.geometry import boxes


@dataclass(eq=False)
class _Waiting:
    change: Observation
    wait_s: float
    alone_since_s: float
    checked_s: float
    """Tracks up to this time have been taken into account."""
    beside_s: dict[int, tuple[float, float]] = field(default_factory=dict)
    """For each track that is beside it: since when, and until when."""

    @property
    def due_s(self) -> float:
        due_s = self.alone_since_s + self.wait_s
        if self.change.signal == "vanished":  # Or a guard who sits beside the place would hide a theft all day.
            due_s = min(due_s, self.change.start + ALERTS.held_for_s)
        return max(due_s, self.change.end)


class LeftAndRemoved:
    def __init__(self, size: Size) -> None:
        self.habit = Habit(size)
        self._waiting: list[_Waiting] = []
        self._recent: list[Observation] = []

    def note(self, change: Observation, left_after_s: float) -> None:
        """Take a change, once `due` has been asked up to its time."""
        box = np.array(change.region)
        # Whatever happens at its place, it has not simply stayed.
        self._waiting = [one for one in self._waiting if _overlap(one.change, change) < ALERTS.same_place_iou]
        if not change.confirmed:
            return
        self._recent = [one for one in self._recent if change.end - one.end < ALERTS.put_back_within_s]
        undone = [one for one in self._recent if one.signal != change.signal and _is_one_object(one, change)]
        self._recent.append(replace(change, before=None))
        self._waiting = [one for one in self._waiting if all(one.change.region != other.region for other in undone)]
        earlier = self.habit.add(box, change.end)
        if not undone and earlier < ALERTS.usual_changes:
            wait_s = left_after_s if change.signal == "appeared" else ALERTS.removed_after_s
            ranked = replace(change, score=change.score * (1 - earlier / (2 * ALERTS.usual_changes)))
            self._waiting.append(_Waiting(ranked, wait_s, change.start, change.end))

    def due(self, tracks: Tracks, until_s: float) -> list[Observation]:
        """Those whose time has run out by `until_s`. `tracks` has at least the rows since the last call."""
        for waiting in self._waiting:
            _attend(waiting, tracks, until_s)
        due = [one for one in self._waiting if one.due_s <= until_s]
        self._waiting = [one for one in self._waiting if one not in due]
        return [_observation(one) for one in sorted(due, key=lambda one: one.due_s)]


def _attend(waiting: _Waiting, tracks: Tracks, until_s: float) -> None:
    """Its timer starts again while its owner is beside it, or anyone who has stopped there. Passers-by do not count."""
    since_s, waiting.checked_s = waiting.checked_s, until_s
    if tracks.is_empty():
        return
    rows = tracks.filter(pl.col("t") > since_s, pl.col("t") <= until_s, label=PERSON)
    # What nobody was seen to handle does not belong to whoever happens to stand a step away.
    shares_near = shares_beside if waiting.change.was_handled else shares_at_hand
    is_beside = shares_near(np.array(waiting.change.region), rows.select(BOX).to_numpy()) > 0
    for track, t in rows.filter(is_beside).select("track", "t").rows():
        if t > waiting.due_s:
            break
        came_s, last_s = waiting.beside_s.get(track, (t, t))
        came_s = came_s if t - last_s <= ALERTS.attending_after_s else t
        waiting.beside_s[track] = came_s, t
        if track == waiting.change.track or t - came_s >= ALERTS.attending_after_s:
            waiting.alone_since_s = t
    gone_s = until_s - ALERTS.attending_after_s
    waiting.beside_s = {track: times_s for track, times_s in waiting.beside_s.items() if times_s[1] >= gone_s}


def _overlap(one: Observation, other: Observation) -> float:
    return float(boxes.iou(np.array([one.region]), np.array([other.region]))[0, 0])


def _is_one_object(earlier: Observation, later: Observation) -> bool:
    """It was fetched again or put back. Or else it has only been moved a little way, as a chair is."""
    if _overlap(earlier, later) >= ALERTS.same_place_iou:
        return True
    both = np.array([earlier.region, later.region])
    sides = boxes.sizes(both).max(axis=1)
    is_near = np.hypot(*np.diff(boxes.centres(both), axis=0)[0]) < ALERTS.moved_within_sides * sides.max()
    is_alike = sides.max() < ALERTS.moved_size_ratio * sides.min()
    return bool(is_near and is_alike and abs(later.start - earlier.start) < ALERTS.removed_after_s)


def _observation(waiting: _Waiting) -> Observation:
    kind = "object-left" if waiting.change.signal == "appeared" else "object-removed"
    since_s = waiting.alone_since_s if kind == "object-left" else waiting.change.start
    return replace(
        waiting.change,
        is_cue=False,
        kind=kind,
        signal=kind,
        end=waiting.due_s,
        measured=waiting.due_s - since_s,
        usual=0,
        unit="seconds",
    )
