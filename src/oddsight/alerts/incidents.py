"""Evidence to findings, and findings that belong together to incidents."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from oddsight.alerts.sentences import reason
from oddsight.core.findings import Finding, TrackId
from oddsight.core.tracks import Tracks

_LASTS_S = 0.35
"""A signal must stay high for this long to be a finding."""
_PAUSE_S = 1.0
_LINGERS_S = 3.0
"""Findings this close in time can be one incident."""
_SAME_OBJECT_S = 20.0
_TOUCHING_REACH, _ALIKE_REACH = 1.0, 4.0
"""In body heights: any two findings merge within the first, and two of a kind within the second."""
_CROWD = 3
_BODY_HEIGHT = {"x": 1.7, "u": 80.0}


@dataclass(eq=False)
class _Run:
    """A finding that may still grow."""

    start: float
    last: dict[str, Any]
    peak: dict[str, Any]
    incident: "_Incident | None" = None

    def finding(self) -> Finding:
        peak = self.peak
        words = reason(peak["signal"], peak["subject"], peak["measured"], peak["usual"], peak["unit"])
        return Finding(
            peak["kind"], peak["signal"], peak["track"], self.start, self.last["t"], peak["t"], peak["score"],
            peak["measured"], peak["usual"], peak["unit"], words,
        )  # fmt: skip


@dataclass(eq=False)
class _Incident:
    runs: list[_Run] = field(default_factory=list)
    end: float = 0.0


def located(evidence: pl.DataFrame, chunk: Tracks) -> pl.DataFrame:
    """Evidence with its object, time and place, in the order in which `Incidents` takes it."""
    if "x1" in chunk.columns:
        place = (pl.col("x1") + pl.col("x2")) / 2, pl.col("y2"), pl.col("y2") - pl.col("y1")
    else:
        x, y = ("x", "y") if "x" in chunk.columns else ("u", "v")
        place = pl.col(x), pl.col(y), pl.lit(_BODY_HEIGHT[x])
    rows = chunk[evidence["row"]].select("track", "t", place_x=place[0], place_y=place[1], height=place[2])
    return evidence.hstack(rows).sort("row", "signal")


class Incidents:
    """Takes the evidence of one recording in order of time, and gives each incident's findings once it is over."""

    def __init__(self) -> None:
        self._runs: dict[tuple[TrackId, str], _Run] = {}
        self._open: list[_Incident] = []
        self._now_s = -np.inf

    def update(self, evidence: pl.DataFrame) -> list[list[Finding]]:
        finished = []
        for row in evidence.iter_rows(named=True):
            if row["t"] > self._now_s + 1:
                finished += self._close(row["t"])
            run = self._runs.get((row["track"], row["signal"]))
            if run is None or row["t"] - run.last["t"] > (_LINGERS_S if run.incident else _PAUSE_S):
                run = self._runs[row["track"], row["signal"]] = _Run(row["t"], row, row)
            due = row["t"] // 0.25 != run.last["t"] // 0.25
            run.last = row
            if row["score"] > run.peak["score"]:
                run.peak = row
            if run.incident is None and row["t"] - run.start >= _LASTS_S:
                run.incident, due = _Incident([run]), True
                self._open.append(run.incident)
            if run.incident is not None:
                run.incident.end = row["t"]
                if due:
                    self._merge_around(run)
        return finished

    def flush(self) -> list[list[Finding]]:
        return self._close(np.inf)

    def _close(self, now_s: float) -> list[list[Finding]]:
        self._now_s = now_s
        self._runs = {key: run for key, run in self._runs.items() if now_s - run.last["t"] <= _LINGERS_S}
        over = [incident for incident in self._open if now_s - incident.end > _SAME_OBJECT_S]
        self._open = [incident for incident in self._open if incident not in over]
        return [[run.finding() for run in incident.runs] for incident in over]

    def _merge_around(self, run: _Run) -> None:
        own, now = run.incident, run.last
        assert own is not None
        others = [(other, incident) for incident in self._open if incident is not own for other in incident.runs]
        if not others:
            return
        runners = {
            other.last["track"]
            for other in [*own.runs, *(other for other, _ in others)]
            if other.last["kind"] == "running" and now["t"] - other.last["t"] <= _LINGERS_S
        }
        for other, incident in others:
            if incident in self._open and _related(now, other.last, stampede=len(runners) >= _CROWD):
                self._open.remove(incident)
                for moved in incident.runs:
                    moved.incident = own
                own.runs += incident.runs


def _related(now: dict[str, Any], other: dict[str, Any], stampede: bool) -> bool:
    if now["track"] == other["track"]:
        return True
    if now["t"] - other["t"] > _LINGERS_S:
        return False
    alike = now["kind"] == other["kind"]
    if alike and (now["kind"] == "unusual-time" or (now["kind"] == "running" and stampede)):
        return True
    apart = np.hypot(now["place_x"] - other["place_x"], now["place_y"] - other["place_y"])
    return bool(apart <= (_ALIKE_REACH if alike else _TOUCHING_REACH) * max(now["height"], other["height"]))
