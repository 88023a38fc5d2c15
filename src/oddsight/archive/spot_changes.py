"""When a spot of the picture changed, and stayed so."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl

from oddsight.analysers import crops
from oddsight.analysers.scene import texture
from oddsight.archive.footage import JOINED_WITHIN_S, Footage
from oddsight.core.errors import InputError
from oddsight.core.frame import PERSON
from oddsight.core.time_axis import Span, merged
from oddsight.core.tracks import BOX
from oddsight.geometry import boxes
from oddsight.recording.drawing import rows_at
from oddsight.store.second_masks import spans_of

_MOST_LOOKS, _SHORTEST_STEP_S = 240, 1.0
_STAYS_S, _STAYS_LOOKS = 10.0, 3
_SIDE_PX, _NOISE = 48, 0.0
_CHANGED_SHARE = 0.1
"""Of the box."""
_HIDDEN_SHARE, _PRECISION_S = 0.1, 1.0
_MOST_CHANGES = 50


@dataclass(frozen=True)
class _Look:
    time_s: float
    texture: np.ndarray

    def changed_share(self, other: _Look) -> float:
        return float(texture.compared(self.texture, other.texture, _NOISE)[0].mean())

    def is_like(self, other: _Look) -> bool:
        return self.changed_share(other) < _CHANGED_SHARE


def spot_changes(footage: Footage, area: np.ndarray, span_s: Span, progress: Callable[[float], None]) -> list[Span]:
    """For each change, the last moment that shows the spot as it was, and the first that shows it as it is.

    `area` is a box in shares of the picture. The footage is looked at in even steps, and then closer around a change.
    """
    if footage.source.facts(footage.camera).privacy != "none":
        raise InputError("under a privacy mode the footage may not be compared")
    recorded = merged(spans_of(footage.source.seconds(footage.camera, "footage", span_s)), JOINED_WITHIN_S)
    spans_s = [
        (max(low, span_s[0]), min(high, span_s[1])) for low, high in recorded if low < span_s[1] and span_s[0] < high
    ]
    if not (spans_s and any(file.paths for file in footage.files(*span_s))):
        raise footage.gap(*span_s)
    # Time is counted in seconds of footage, so that a gap takes no looks.
    elapsed_s = np.r_[0, np.cumsum([high - low for low, high in spans_s])].repeat(2)[1:-1]

    def look(at_s: float) -> _Look | None:
        return _look(footage, area, float(np.interp(at_s, elapsed_s, np.ravel(spans_s))))

    steps_s = np.arange(0, elapsed_s[-1], max(elapsed_s[-1] / _MOST_LOOKS, _SHORTEST_STEP_S)).tolist()
    changes: list[Span] = []
    settled: tuple[float, _Look] | None = None
    run: list[tuple[float, _Look]] = []
    for done, at_s in enumerate([*steps_s, max(elapsed_s[-1] - 1, steps_s[-1])]):
        progress(done / len(steps_s))
        if (now := look(at_s)) is None:
            continue
        if settled and now.is_like(settled[1]):
            settled, run = (at_s, now), []
            continue
        run = [*run, (at_s, now)] if run and now.is_like(run[0][1]) else [(at_s, now)]
        has_stayed = len(run) >= _STAYS_LOOKS and at_s - run[0][0] >= _STAYS_S
        if not settled or has_stayed or (done == len(steps_s) and len(run) > 1):
            changes += [_narrowed(settled, run[0], look)] if settled else []
            settled, run = run[-1], []
        if len(changes) == _MOST_CHANGES:
            break
    return changes


def _narrowed(before: tuple[float, _Look], after: tuple[float, _Look], look: Callable[[float], _Look | None]) -> Span:
    """Each end is found by halving, since whoever made the change hides the spot in between."""
    ends = []
    for (near_s, known), far_s in ((before, after[0]), (after, before[0])):
        last = known
        while abs(far_s - near_s) > _PRECISION_S:
            now = look(middle_s := (near_s + far_s) / 2)
            if now and now.is_like(known):
                near_s, last = middle_s, now
            else:
                far_s = middle_s
        ends.append(last.time_s)
    return min(ends), max(ends)


def _look(footage: Footage, area: np.ndarray, time_s: float) -> _Look | None:
    """None if a person hides the spot."""
    rows, size = footage.tracks(time_s - 1, time_s + 0.1)
    if size and "label" in rows.columns:
        people = rows_at(rows.filter(pl.col("label") == PERSON), time_s).select(BOX).to_numpy()
        if boxes.covered((area * np.tile(size, 2))[None], people).max(initial=0) > _HIDDEN_SHARE:
            return None
    if not (files := footage.source.files(footage.camera, time_s, time_s)):
        return None
    for frame in footage.frames(files[0], time_s, time_s + 1):
        patch = crops.cut(frame.bgr(), area * np.tile(frame.size, 2))
        return _Look(time_s, texture.texture_of(cv2.resize(patch, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)))
    return None
