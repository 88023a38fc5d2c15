"""Evidence to findings, and findings that belong together to incidents."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from oddsight.alerts.sentences import reason
from oddsight.core.findings import SLOW_KINDS, Finding, TrackId
from oddsight.core.tracks import Tracks, body_heights, feet, has_pixels

_LASTS_S = 0.35
"""A signal must stay high for this long to be a finding."""
_PAUSE_S = 1.0
_LINGERS_S = 3.0
"""Findings this close in time can be one incident."""
_SAME_OBJECT_S, _TOGETHER_S = 20.0, 1.5
_TOUCHING_REACH, _ALIKE_REACH = 1.0, 4.0
"""In body heights: any two findings merge within the first, and two of a kind within the second."""
_CROWD = 3


@dataclass(eq=False)
class _Run:
    """A finding that may still grow."""

    start: float
    last: dict[str, Any]
    peak: dict[str, Any]
    incident: "_Incident | None" = None

    def finding(self) -> Finding:
        peak = self.peak
        return Finding(
            peak["kind"], peak["signal"], peak["track"], self.start, self.last["t"], peak["t"], peak["score"],
            peak["measured"], peak["usual"], peak["unit"], peak["zone"], reason(peak),
        )  # fmt: skip


@dataclass(eq=False)
class _Incident:
    runs: list[_Run] = field(default_factory=list)
    end: float = 0.0


def located(evidence: pl.DataFrame, chunk: Tracks) -> pl.DataFrame:
    """Evidence with its object, time and place, in the order in which `Incidents` takes it."""
    rows, in_metres = chunk.select(pl.exclude("pose", "appearance"))[evidence["row"]], not has_pixels(chunk)
    x, y = feet(rows, in_metres).T
    rows = rows.select("track", "t", place_x=x, place_y=y, height=body_heights(rows, in_metres))
    return evidence.hstack(rows).sort("row", "signal", "zone")


class Incidents:
    """Takes the evidence of one recording in order of time, and gives each incident's findings once it is over."""

    def __init__(self, step_s: float) -> None:
        """`step_s` is the time between a track's rows. Sparse tracks stretch every wait."""
        self._pause_s, self._lingers_s = max(_PAUSE_S, 1.6 * step_s), max(_LINGERS_S, 3 * step_s)
        self._runs: dict[tuple[TrackId, str, str | None], _Run] = {}
        self._open: list[_Incident] = []
        self._now_s = -np.inf

    def update(self, evidence: pl.DataFrame) -> list[list[Finding]]:
        finished = []
        for row in evidence.iter_rows(named=True):
            if row["t"] > self._now_s + 1:
                finished += self._close(row["t"])
            run = self._runs.get(key := (row["track"], row["signal"], row["zone"]))
            if run is None or (
                row["t"] - run.last["t"] > (self._lingers_s if run.incident else self._pause_s)
                and not _same_case(row, run.last)
            ):
                run = self._runs[key] = _Run(row["t"], row, row)
            due = row["t"] // 0.25 != run.last["t"] // 0.25
            # What lasts is merged as it begins, or not at all.
            due = due and not (row["kind"] in SLOW_KINDS and row["t"] - run.start > self._lingers_s)
            run.last = row
            if row["score"] > run.peak["score"]:
                run.peak = row
            elif row["zone"] and row["kind"] != "zone-approach" and row["measured"] > run.peak["measured"]:
                run.peak = run.peak | {"measured": row["measured"]}
            # A rule has already waited for what it needs to be sure. A hand or a forecast is less steady.
            sure = row["zone"] and row["kind"] not in ("touch", "zone-approach")
            if run.incident is None and (sure or row["t"] - run.start >= _LASTS_S):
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
        self._runs = {
            key: run
            for key, run in self._runs.items()
            if now_s - run.last["t"] <= self._lingers_s + _SAME_OBJECT_S * (run.last["case"] is not None)
        }
        over = [incident for incident in self._open if now_s - incident.end > _SAME_OBJECT_S + self._lingers_s]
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
            if incident in self._open and _related(run, other, stampede=len(runners) >= _CROWD):
                self._open.remove(incident)
                for moved in incident.runs:
                    moved.incident = own
                own.runs += incident.runs


def _same_case(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one["case"] is not None and one["case"] == other["case"]


def _related(run: _Run, earlier: _Run, stampede: bool) -> bool:
    now, other = run.last, earlier.last
    alike = (now["kind"], now["zone"]) == (other["kind"], other["zone"])
    if now["track"] == other["track"] or (alike and _same_case(now, other)):
        return True
    if now["t"] - other["t"] > _LINGERS_S:
        return False
    if alike and (now["kind"] == "unusual-time" or (now["kind"] == "running" and stampede)):
        return True
    reach = _ALIKE_REACH if alike else _TOUCHING_REACH
    if now["zone"] or other["zone"] or now["kind"] in SLOW_KINDS or other["kind"] in SLOW_KINDS:
        # Those who break a rule or linger together are one incident. Whoever follows later is news.
        if abs(run.start - earlier.start) > _TOGETHER_S:
            return False
        reach = _TOUCHING_REACH
    apart = np.hypot(now["place_x"] - other["place_x"], now["place_y"] - other["place_y"])
    return bool(apart <= reach * max(now["height"], other["height"]))
