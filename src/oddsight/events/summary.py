"""An incident's findings to the event that a person reads: its id, its kind and its severity."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oddsight.core.findings import (
    CRITICAL_KINDS,
    KINDS,
    OBJECT_KINDS,
    SEVERITIES,
    Event,
    Finding,
    Severity,
    TrackId,
    rank_of,
)
from oddsight.core.frame import Size
from oddsight.core.tracks import Recording
from oddsight.events.incidents import Run
from oddsight.events.settings import EVENTS
from oddsight.events.wording import reason


def event_id(*facts: object) -> str:
    return hashlib.sha256("\n".join(map(str, facts)).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class EventBuilder:
    recording: Recording
    own_ids: Mapping[int, TrackId] = field(default_factory=dict)
    """The user's id of each track, where it has another."""
    priority: Sequence[str] = ()
    """Kinds that the site puts first."""

    def id_of(self, run: Run) -> str:
        """For the incident that this run opens now."""
        last = run.last
        clip, offset_s = self.recording.clip_at(last.end)
        what = last.kind, last.signal, last.zone, last.region
        return event_id(clip.camera, clip.name, self._own_id(last.track), *what, f"{last.end - offset_s:.3f}")

    def event(self, id: str, runs: Sequence[Run]) -> Event:
        start_s = min(run.start for run in runs)
        clip, offset_s = self.recording.clip_at(start_s)
        runs = sorted(runs, key=self._precedence)
        findings = [self._finding(run, offset_s, clip.size) for run in runs]
        lead = findings[0]
        runners = len({one["track"] for one in findings if one["kind"] == lead["kind"] == "running"} - {None})
        return Event(
            id=id,
            camera=clip.camera,
            clip=clip.name,
            start=round(start_s - offset_s, 3),
            end=max(one["end"] for one in findings),
            time=clip.wall_time(start_s - offset_s),
            kind=lead["kind"],
            severity=_severity(findings, runners),
            score=max(one["score"] for one in findings),
            tracks=sorted({one["track"] for one in findings if one["track"] is not None}),
            zone=next((one["zone"] for one in findings if one["zone"]), None),
            reason=reason(runs[0].summary(), clip.size, runners),
            findings=findings,
        )

    def _precedence(self, run: Run) -> tuple[float, ...]:
        """The first finding in this order names the event."""
        peak = run.peak
        if peak.kind in self.priority:
            kind_rank: float = self.priority.index(peak.kind) - len(self.priority)
        else:
            kind_rank = rank_of(peak.kind)
        return kind_rank, peak.rank, -peak.score, run.start

    def _own_id(self, track: int | None) -> TrackId | None:
        return None if track is None else self.own_ids.get(track, track)

    def _finding(self, run: Run, offset_s: float, size: Size | None) -> Finding:
        peak = run.summary()
        finding = Finding(
            source=peak.source,
            kind=peak.kind,
            signal=peak.signal or peak.kind,
            track=self._own_id(peak.track),
            start=round(run.start - offset_s, 3),
            end=round(run.last.end - offset_s, 3),
            peak=round(peak.end - offset_s, 3),
            score=round(float(peak.score), 3),
            measured=round(float(peak.measured), 3),
            usual=round(float(peak.usual), 3),
            unit=peak.unit,
            zone=peak.zone,
            reason=reason(peak, size),
        )
        if peak.region:
            finding["box"] = [round(float(edge), 1) for edge in peak.region]
        if peak.before_s is not None:
            finding["before"] = round(peak.before_s - offset_s, 3)
        return finding


def _severity(findings: list[Finding], runners: int) -> Severity:
    is_critical = runners >= EVENTS.critical_runners or any(map(_is_critical, findings))
    return "critical" if is_critical else "warning"


def _is_critical(finding: Finding) -> bool:
    is_theft = finding["kind"] == "object-removed" and finding["zone"] is not None
    is_stampede = finding["unit"] == "people" and finding["measured"] >= EVENTS.critical_runners
    return finding["kind"] in CRITICAL_KINDS or is_theft or is_stampede


def has_escalated(before: Event, now: Event) -> bool:
    """Whether someone who was told of `before` must be told again: it is more severe, or shows a new danger."""
    if SEVERITIES.index(now.severity) > SEVERITIES.index(before.severity):
        return True
    known = {one["kind"] for one in before.findings}
    return any(stands_alone(one["kind"]) and one["kind"] not in known for one in now.findings)


def stands_alone(kind: str) -> bool:
    """A critical kind, an object, or a kind that the user added, is more than a detail of another finding."""
    return kind in (*CRITICAL_KINDS, *OBJECT_KINDS) or kind not in KINDS
