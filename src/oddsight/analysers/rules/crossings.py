"""Crossings of a line. An object changes sides only once it is clear of the line, and not by a brief jump."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from oddsight.analysers.rules.jumps import has_just_jumped
from oddsight.analysers.rules.regions import located
from oddsight.analysers.rules.settings import RULE_SETTINGS
from oddsight.core.tracks import Tracks
from oddsight.geometry.polygons import leftward
from oddsight.learning.history import History, Past

if TYPE_CHECKING:
    from oddsight.core.site import Line


def inward_sign(line: Line) -> float:
    """That of `leftward` on the line's in side."""
    if line.inside:
        return float(np.sign(leftward(np.array(line.points[0]), np.array(line.points[1]), np.array(line.inside))))
    # Unless told, "in" is to the right of the way from the first point to the second. In a picture y is downward.
    return 1 if line.units == "pixels" else -1


class Crossings:
    def __init__(self, line: Line) -> None:
        self.line = line
        self._recent = History(RULE_SETTINGS.entered_after_s)
        self._history = History(0)
        """Of the rows that are surely on one side."""
        self._ends = np.array(line.points)
        self._inward = inward_sign(line)

    def update(self, chunk: Tracks) -> pl.DataFrame:
        """The `row` at which each crossing is complete, and its `direction`."""
        places, heights = located(self.line, chunk)
        inward = self._inward * leftward(self._ends[0], self._ends[1], places)
        side = np.where(np.abs(inward) > RULE_SETTINGS.border_heights * heights, np.sign(inward), 0)
        recent = self._recent.update(
            chunk.select("track", "t", x=places[:, 0], y=places[:, 1], height=heights, side=side)
        )
        rows = np.flatnonzero((side != 0) & (~has_just_jumped(recent) | _has_kept_side(recent)))
        if not len(rows):
            return pl.DataFrame(schema={"row": pl.Int64, "direction": pl.String})
        past = self._history.update(
            chunk[rows].select("track", "t", x=places[rows, 0], y=places[rows, 1], inside=inward[rows] > 0)
        )
        before, inside = np.maximum(past.new - 1, past.first[past.new]), past.table["inside"].to_numpy()
        changed = inside[before] != inside[past.new]
        rows, start = rows[changed], past.table.select("x", "y").to_numpy()[before[changed]]
        sides = [leftward(start, places[rows], end) for end in self._ends]
        rows = rows[sides[0] * sides[1] <= 0]
        return pl.DataFrame(
            {"row": rows, "direction": pl.Series(np.where(inward[rows] > 0, "in", "out"), dtype=pl.String)}
        )


def _has_kept_side(past: Past) -> np.ndarray:
    side, keys = past.table["side"].to_numpy(), past.keys
    changed = (np.diff(side, prepend=0) != 0) | (past.first == np.arange(len(side)))
    kept_ms = keys - np.maximum.accumulate(keys * changed)
    return kept_ms[past.new] >= 1000 * RULE_SETTINGS.entered_after_s
