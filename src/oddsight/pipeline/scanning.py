"""Footage through normality and alerts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from oddsight.alerts.events import event_from
from oddsight.alerts.incidents import Incidents, located
from oddsight.core.findings import Event, Finding
from oddsight.core.listener import Listener
from oddsight.core.tracks import CHUNK_ROWS, Recording, chunks
from oddsight.normality import Lesson, Model, smoothing
from oddsight.normality.density.model import Density, LearningDensity
from oddsight.pipeline.footage import Footage

if TYPE_CHECKING:
    from oddsight.core.site import Site

_MOMENTS = 6


@dataclass(frozen=True)
class Scanned:
    recording: Recording
    """Its tracks have a `score`."""
    frames: pl.DataFrame
    events: list[Event]
    moments: list[Event]
    """The most unusual of what raised no event."""


@dataclass(frozen=True)
class CameraScan:
    name: str
    scans: list[Scanned]
    lesson: Lesson
    taught_by: Literal["input", "model", "nobody"]

    @property
    def duration_s(self) -> float:
        return sum(scanned.recording.duration_s for scanned in self.scans)


def scan_footage(
    footage: Footage, models: list[Model], alerts_per_day: float, causal: bool, listener: Listener
) -> list[CameraScan]:
    """A camera is scored by the models that know it, or by all if none does. They share its alerts."""
    own: Model = LearningDensity() if causal else Density(suspicious=True)
    if not (models or causal):
        own.learn(footage.recordings, listener)
    cameras, done = [], 0
    with listener.task("Scoring", len(footage.recordings)) as report:
        for name, recordings in footage.by_camera().items():
            knowing = [model for model in models if name in model.cameras()]
            chosen = knowing or models or [own]
            share = alerts_per_day / len(chosen)
            scans = []
            for recording in recordings:
                scans.append(scan_recording(recording, chosen, share, causal, footage.site))
                report(done := done + 1)
            lesson = chosen[0].lesson(name, share)
            cameras.append(CameraScan(name, scans, lesson, "model" if knowing else "nobody" if models else "input"))
    for camera in cameras:
        if camera.taught_by == "nobody":
            listener.inform(f"Camera {camera.name} is new to the model, so places and hours were not judged")
    return cameras


def scan_recording(
    recording: Recording, models: list[Model], alerts_per_day: float, causal: bool, site: "Site | None" = None,
    chunk_rows: int = CHUNK_ROWS,
) -> Scanned:  # fmt: skip
    scorers = [model.scorer(recording, alerts_per_day) for model in models]
    wardens = []
    if site and recording.camera in site.cameras:
        from oddsight.rules.warden import Warden  # Pydantic takes a while to import.

        wardens.append(Warden(site.cameras[recording.camera], site.timezone))
    incidents = Incidents()
    found: list[list[Finding]] = []
    scores = [np.empty(0)]
    notable: pl.DataFrame | None = None
    for chunk in chunks(recording.tracks, chunk_rows):
        results = [scorer.update(chunk) for scorer in scorers]
        scores.append(np.fmax.reduce([result.scores for result in results]))
        evidence = [result.evidence for result in results] + [warden.update(chunk) for warden in wardens]
        placed = located(pl.concat(evidence), chunk)
        found += incidents.update(placed.filter("alerting"))
        placed = placed.filter(pl.col("zone").is_null())
        notable = _most_notable(placed if notable is None else pl.concat([notable, placed]))
    found += incidents.flush()
    priority = site.priority if site else []
    events = sorted((event_from(findings, recording, True, priority) for findings in found), key=_order)
    tracks = smoothing.with_scores(recording.tracks, np.concatenate(scores), causal)
    recording = replace(recording, tracks=tracks)
    return Scanned(recording, _frames(recording, causal), events, _moments(notable, events, recording))


def _order(event: Event) -> tuple[str, float, str]:
    return event.clip, event.start, event.id


def _most_notable(evidence: pl.DataFrame) -> pl.DataFrame:
    """Of the objects with the highest scores, the rows near their peaks."""
    peaks = evidence.group_by("track").agg(pl.col("score").max()).sort("score", "track", descending=True)
    evidence = evidence.filter(pl.col("track").is_in(peaks["track"].head(10 * _MOMENTS).implode()))
    best = pl.col("score").arg_max()
    near_peak = ((pl.col("t") - pl.col("t").get(best)).abs() <= 3) & (pl.col("score") >= pl.col("score").max() / 2)
    return evidence.filter(near_peak.over("track"))


def _moments(notable: pl.DataFrame | None, events: list[Event], recording: Recording) -> list[Event]:
    if notable is None:
        return []
    alerted = [track for event in events for track in event.tracks]
    incidents = Incidents()
    found = incidents.update(notable.filter(~pl.col("track").is_in(alerted))) + incidents.flush()
    moments = [event_from(_leading(findings), recording, alerting=False) for findings in found]
    return sorted(moments, key=lambda event: -event.score)[:_MOMENTS]


def _leading(findings: list[Finding]) -> list[Finding]:
    """Below the threshold, many bystanders have some faint finding."""
    highest = max(finding.score for finding in findings)
    return [finding for finding in findings if finding.score >= 0.6 * highest]


def _frames(recording: Recording, causal: bool) -> pl.DataFrame:
    frames = pl.concat(
        pl.DataFrame({"t": clip.frame_times_s}).select(
            camera=pl.lit(clip.camera),
            clip=pl.lit(clip.name),
            frame=pl.int_range(pl.len(), dtype=pl.Int32) + clip.first_frame,
            t="t",
            offset_s=pl.lit(offset_s, pl.Float64),
        )
        for clip, offset_s in zip(recording.clips, recording.offsets_s, strict=True)
    )
    worst = recording.tracks.group_by("clip", "frame").agg(pl.col("score").max())
    frames = frames.join(worst, on=["clip", "frame"], how="left", maintain_order="left")
    times_s = (frames["t"] + frames["offset_s"]).to_numpy()
    scores = smoothing.frame_scores(times_s, frames["score"].fill_null(0).to_numpy(), causal)
    return frames.drop("offset_s").with_columns(score=scores)
