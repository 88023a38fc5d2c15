"""An event's thumbnail and clip, and the picture of a camera's normal flow."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import polars as pl

from oddsight.analysers.trajectory import ModelSummary
from oddsight.core.findings import OBJECT_KINDS, SLOW_KINDS, Event
from oddsight.core.observations import ACTIONS
from oddsight.core.settings import Explanation, Privacy
from oddsight.core.tracks import OWN_ID, Recording, is_drawn_on_plan
from oddsight.formats.pictures import write_picture
from oddsight.formats.video_files import file_frames
from oddsight.pipeline.footage import ReadOptions
from oddsight.recording import clips, drawing
from oddsight.recording.clips import Picture
from oddsight.recording.drawing import rows_at
from oddsight.recording.viewport import Viewport
from oddsight.report.explanations import write_explanation
from oddsight.report.whereabouts import whereabouts
from oddsight.workflows.scan import Scanned
lazy from oddsight.workflows.explain import explain

if TYPE_CHECKING:
    from oddsight.core.site import Site

_LEAD_S, _LONGEST_S = 2.0, 8.0
_SKETCH_STEP_S, _CRF = 0.1, 26
_TRAIL_S, _SLOW_TRAIL_S = 6.0, 60.0


def write_event_media(
    event: Event, scanned: Scanned, scenery: Scenery, site: Site | None, privacy: Privacy, stem: Path, with_clip: bool
) -> str:
    """Write `stem`.jpg, and perhaps `stem`.mp4 where there is more to see than a path. Return its `whereabouts`."""
    media = _EventMedia(event, scanned, scenery, site)
    if not media.has_boxes:
        media.write_path(stem)
    else:
        media.write_pictures(stem, privacy, with_clip)
    return media.whereabouts()


class Scenery:
    """A recording's footprints, which stand in for footage. All of its events share them."""

    def __init__(self, scanned: Scanned) -> None:
        self._spilled = scanned.spilled

    @cached_property
    def recording(self) -> Recording:
        return self._spilled.first_rows()

    @cached_property
    def view(self) -> tuple[Viewport, np.ndarray]:
        viewport = _bare_viewport(self.recording, on_plan=False)
        return viewport, viewport.blank(self.recording.tracks)


class _EventMedia:
    """Times count from the recording's start."""

    def __init__(self, event: Event, scanned: Scanned, scenery: Scenery, site: Site | None) -> None:
        outline = scanned.spilled.outline
        offset_s = self._offset_s = outline.offset_of(event.clip)
        self._spilled = scanned.spilled
        self._event, self._cone = event, scanned.cones.get(event.id)
        self._camera = site.cameras[event.camera] if site and event.zone else None
        self.has_boxes = "x1" in outline.tracks.columns
        self._begun_s, self._peak_s = event.start + offset_s, event.findings[0]["peak"] + offset_s
        # An object alerts long after the moment that matters, in which it was put down or taken.
        shown_s = event.findings[0]["start"] + offset_s if event.kind in OBJECT_KINDS else self._peak_s
        lead_s = _LONGEST_S if event.kind in OBJECT_KINDS else _LEAD_S
        self._start_s = max(self._begun_s - lead_s, shown_s - _LONGEST_S / 2, outline.start_s)
        self._end_s = min(event.end + offset_s + _LEAD_S, self._start_s + _LONGEST_S, outline.end_s)
        is_slow = event.kind in (*SLOW_KINDS, "unusual-route") or not self.has_boxes
        self._trail_s = max(_SLOW_TRAIL_S, self._peak_s - self._begun_s) if is_slow else _TRAIL_S
        until_s = self._end_s if self.has_boxes else event.end + offset_s + _SLOW_TRAIL_S
        self._recording = scanned.spilled.open(pl.col("t").is_between(self._start_s - self._trail_s, until_s + 1))
        self._scenery = scenery
        self._involved = self._recording.tracks.filter(pl.col(OWN_ID).is_in(event.tracks))

    def whereabouts(self) -> str:
        lead = self._event.findings[0]["track"]
        if lead is None or self._recording.clips[0].video:  # Footage shows that itself.
            return ""
        rows = self._involved.filter(pl.col(OWN_ID) == lead)
        return whereabouts(rows, self._peak_s)

    def write_path(self, stem: Path) -> None:
        involved, scenery = self._involved, self._scenery.recording.tracks
        on_plan = is_drawn_on_plan(self._recording.tracks)
        viewport = Viewport.around(pl.concat([scenery, involved]), on_plan).closer(involved)
        canvas = viewport.blank(scenery)
        self._draw_cone_and_rule(Picture(inf, viewport, canvas))
        drawing.draw_trails(canvas, viewport, involved)
        drawing.draw_objects(canvas, viewport, rows_at(involved, self._peak_s), drawing.INVOLVED, 2)
        drawing.draw_scale(canvas, viewport)
        write_picture(stem.with_suffix(".jpg"), canvas)

    def write_pictures(self, stem: Path, privacy: Privacy, with_clip: bool) -> None:
        rows = self._recording.between(self._start_s - _LEAD_S, self._end_s)
        shows_people = self._recording.clips[0].video is not None and privacy == "none"
        thumbnail = None

        def draw(picture: Picture) -> None:
            nonlocal thumbnail
            t, viewport, canvas = picture
            now = rows_at(rows, t)
            self._draw_cone_and_rule(picture)
            if not shows_people:
                drawing.draw_objects(canvas, viewport, now, drawing.BYSTANDER, 1)
            trails = self._involved.filter(pl.col("t").is_between(t - self._trail_s, t + 1e-3))
            drawing.draw_trails(canvas, viewport, trails)
            involved = now.filter(pl.col(OWN_ID).is_in(self._event.tracks))
            drawing.draw_objects(canvas, viewport, involved, drawing.INVOLVED, 3)
            if t >= self._begun_s:
                drawing.draw_findings(canvas, viewport, self._event.findings)
            if t <= self._peak_s + 1e-3 or thumbnail is None:
                thumbnail = canvas

        start_s = self._start_s if with_clip else min(self._peak_s, self._end_s) - clips.STEP_S
        filmed = _filmed(replace(self._recording, tracks=rows), start_s, self._end_s, privacy, clips.STEP_S)
        if not with_clip:
            draw(next(filmed, None) or next(self._sketches(start_s + clips.STEP_S)))
        elif clips.write_clip(stem.with_suffix(".mp4"), filmed, draw, _CRF) is None:
            clips.write_clip(stem.with_suffix(".mp4"), self._sketches(start_s), draw, _CRF)
        assert thumbnail is not None
        if "before" in self._event.findings[0]:
            self._draw_before_and_after(thumbnail, privacy)
        write_picture(stem.with_suffix(".jpg"), thumbnail)

    def _draw_before_and_after(self, thumbnail: np.ndarray, privacy: Privacy) -> None:
        finding, pictures = self._event.findings[0], list[Picture]()
        for t in (finding["before"] + self._offset_s, self._peak_s):
            recording = self._spilled.open(pl.col("t").is_between(t - _LEAD_S, t + _LEAD_S))
            pictures += islice(_filmed(recording, t - clips.STEP_S, t + _LEAD_S, privacy, clips.STEP_S), 1)
        if len(pictures) == 2 and pictures[0].canvas.shape == thumbnail.shape:
            before, after = pictures
            drawing.draw_before_and_after(thumbnail, after.viewport, finding["box"], before.canvas, after.canvas)

    def _sketches(self, start_s: float) -> Iterator[Picture]:
        """In place of footage: the footprints of all who passed."""
        viewport, blank = self._scenery.view
        for t in np.arange(start_s, self._end_s + _SKETCH_STEP_S, _SKETCH_STEP_S).tolist():
            yield Picture(t, viewport, blank.copy())

    def _draw_cone_and_rule(self, picture: Picture) -> None:
        t, viewport, canvas = picture
        if self._cone and t >= self._cone[0]:
            drawing.draw_cone(canvas, viewport, self._cone[1], self._recording.ground)
        if self._camera:
            drawing.draw_rules(canvas, viewport, self._camera, self._recording.ground, self._event.zone)


def write_why(
    event: Event, scanned: Scanned, how: Explanation, reading: ReadOptions, privacy: Privacy, stem: Path
) -> None:
    """Explain an event's recognised finding, if it has one."""
    recording, finding = (
        scanned.spilled.outline,
        next((one for one in event.findings if one["source"] == ACTIONS), None),
    )
    if finding is None:
        return
    peak_s = finding["peak"] + recording.offset_of(event.clip)
    clip, offset_s = recording.clip_at(peak_s + 1e-3)
    recognition_config = reading.recognition_for(event.camera)
    assert clip.video and recognition_config
    t, box = peak_s - offset_s, np.array(finding["box"])
    why = explain(clip.video, t, finding["kind"], box, how, recognition_config, reading.networks, clip.assumed_fps)
    write_explanation(stem, why, how, privacy)


def backdrop(recording: Recording, privacy: Privacy, on_plan: bool) -> tuple[Viewport, np.ndarray]:
    """The empty scene: the median of pictures from a recording's start, or only footprints."""
    if not on_plan:
        end_s = recording.start_s + min(recording.duration_s, 10)
        filmed = list(
            _filmed(recording, recording.start_s, end_s, privacy, step_s=max((end_s - recording.start_s) / 7, 0.1))
        )
        if filmed:
            return filmed[0][1], np.median([canvas for _, _, canvas in filmed], axis=0).astype(np.uint8)
    viewport = _bare_viewport(recording, on_plan)
    return viewport, viewport.blank(recording.tracks)


def write_flow_picture(recording: Recording, summary: ModelSummary, privacy: Privacy, path: Path) -> None:
    flow = summary.flow
    if summary.on_plan and recording.ground:
        tails, heads = (recording.ground.pixels(flow[:, :2] + reach * flow[:, 2:4]) for reach in (0, 0.1))
        flow = np.column_stack([tails, (heads - tails) / np.hypot(*(heads - tails).T)[:, None], flow[:, 4]])
    viewport, canvas = backdrop(recording, privacy, summary.on_plan and not recording.ground)
    canvas = cv2.convertScaleAbs(canvas, alpha=0.6)
    drawing.draw_flow(canvas, viewport, flow[np.isfinite(flow).all(axis=1)])
    write_picture(path, canvas)


def _bare_viewport(recording: Recording, on_plan: bool) -> Viewport:
    size = recording.clips[0].size
    return Viewport.of_view(size) if size and not on_plan else Viewport.around(recording.tracks, on_plan)


def _filmed(recording: Recording, start_s: float, end_s: float, privacy: Privacy, step_s: float) -> Iterator[Picture]:
    """The source's pictures. Under `skeleton` no file is even opened."""
    frames = iter(()) if privacy == "skeleton" else file_frames(recording, start_s, end_s)
    return clips.pictures_of(frames, recording.tracks, privacy, step_s)
