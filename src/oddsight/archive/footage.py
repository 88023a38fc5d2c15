"""One camera's stored footage and tracks, by time on the time axis."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import count
from math import inf
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.archive.source import FootageFile, Source
from oddsight.core.errors import InputError
from oddsight.core.frame import Frame, Size
from oddsight.core.settings import Privacy
from oddsight.core.time_axis import merged, moment_words
from oddsight.core.tracks import BOX, NOBODY, Tracks, feet
from oddsight.formats.frame_folders import FrameFolder
from oddsight.formats.video_seeking import SeekableVideo
from oddsight.recording import clips, drawing
from oddsight.recording.viewport import Viewport
from oddsight.store.second_masks import intersection, spans_of
from oddsight.store.tracks import tracks_between

JOINED_WITHIN_S = 2.0
"""A shorter gap between two files is passed over."""
_SKETCH_STEP_S, _SKETCH_SIZE, _POINT_PX = 0.1, (640, 360), 5
_TRACKS_AT_ONCE_S, _TRACK_LEAD_S = 60.0, 2.0
_NEW_ACTIVITY_S = 3.0


class NoFootage(InputError):
    def __init__(self, message: str, before_s: float | None = None, after_s: float | None = None) -> None:
        """With where the footage before it ends, and where that after it begins."""
        super().__init__(message)
        self.before_s, self.after_s = before_s, after_s


class Footage:
    def __init__(self, source: Source, camera: str) -> None:
        self.source, self.camera, self._facts = source, camera, source.facts(camera)

    def privacy_of(self, file: FootageFile) -> Privacy:
        """Tracks with no video are shown as under `skeleton`."""
        return self._facts.privacy if file.paths else "skeleton"

    def files(self, since_s: float, until_s: float) -> list[FootageFile]:
        """At least one."""
        if not (files := self.source.files(self.camera, since_s, until_s)):
            raise self.gap(since_s, until_s)
        return files

    def file_at(self, time_s: float) -> FootageFile:
        """Or one that begins a moment later."""
        files = [one for one in self.source.files(self.camera, time_s, time_s + JOINED_WITHIN_S) if one.end_s > time_s]
        if not files:
            raise self.gap(time_s, time_s)
        return files[0]

    def gap(self, since_s: float, until_s: float) -> NoFootage:
        spans_s, words = spans_of(self.source.seconds(self.camera, "footage")), self.words
        before_s = max((end_s for _, end_s in spans_s if end_s <= since_s + 1), default=None)
        after_s = min((start_s for start_s, _ in spans_s if start_s > until_s), default=None)
        when = f"at {words(since_s)}" if since_s == until_s else f"from {words(since_s)} to {words(until_s)}"
        nearest = [
            f"{text} {words(time_s)}"
            for text, time_s in (("the footage before ends at", before_s), ("the next begins at", after_s))
            if time_s is not None
        ]
        hint = ", and ".join(nearest) if spans_s else "none of its footage is kept"
        return NoFootage(f"{self.camera} has no footage {when}{f'; {hint}' if hint else ''}", before_s, after_s)

    def words(self, time_s: float) -> str:
        return moment_words(time_s, self.source.zone)

    def activity_beside(self, time_s: float, backward: bool) -> float | None:
        """When the next or the last activity begins that can be played."""
        masks = intersection(*(self.source.seconds(self.camera, layer) for layer in ("activity", "footage")))
        starts_s = [start_s for start_s, _ in merged(spans_of(masks), _NEW_ACTIVITY_S)]
        if backward:
            return max((one for one in starts_s if one < time_s - _NEW_ACTIVITY_S), default=None)
        return min((one for one in starts_s if one > time_s + 0.5), default=None)

    def path_of(self, file: FootageFile) -> Path:
        for path in file.paths:
            if path.exists() and (file.size_bytes is None or path.stat().st_size == file.size_bytes):
                return path
        fate = "has been changed" if any(path.exists() for path in file.paths) else "is no longer there"
        raise NoFootage(f"the original, {file.paths[0]}, {fate}. {self.source.moved_advice}")

    def open(self, file: FootageFile) -> SeekableVideo | None:
        """None for what is no video file, or may not be shown as it is."""
        if self.privacy_of(file) != "none" or (path := self.path_of(file)).is_dir():
            return None
        return SeekableVideo(path, file.fps, file.end_s - file.origin_s)

    def tracks(self, since_s: float, until_s: float) -> tuple[Tracks, Size | None]:
        """All with boxes, and the size of the picture that those are in."""
        return self.with_boxes(*tracks_between(self.source.database, self.camera, since_s, until_s))

    def with_boxes(self, rows: Tracks, size: Size | None) -> tuple[Tracks, Size | None]:
        """Stored rows that have only a place get a small box on the plan."""
        if plan := self._facts.plan:
            points = plan.pixels(feet(rows, plan.on_plan)) if len(rows) else np.empty((0, 2))
            boxes = pl.DataFrame(np.hstack([points - _POINT_PX, points + _POINT_PX]).astype("f4"), BOX, orient="row")
            return rows.select("track", "t", "^(clip|origin_s|label)$").hstack(boxes), plan.size
        return rows.drop_nulls(BOX), size or self._facts.size

    def frames(
        self, file: FootageFile, since_s: float, until_s: float, key_frames_only: bool = False
    ) -> Iterator[Frame]:
        """Under `skeleton` they are blank, and no file is opened."""
        since_s, until_s = max(since_s, file.start_s), min(until_s, file.end_s)
        for frame in self._frames_from(file, since_s - file.origin_s, key_frames_only):
            if (t := file.origin_s + frame.t) > until_s + 1e-3:
                return
            yield replace(frame, t=t)

    def frames_between(self, since_s: float, until_s: float) -> Generator[Frame]:
        """Across files."""
        last_s = -inf
        for file in self.files(since_s, until_s):
            for frame in self.frames(file, max(since_s, last_s), until_s):
                if frame.t > last_s:
                    last_s = frame.t
                    yield frame

    def pictures(
        self, frames: Iterator[Frame], privacy: Privacy, longest_side_px: int, step_s: float = 0.0
    ) -> Generator[clips.Picture]:
        """As far as privacy lets them be seen. Their viewport is for the boxes of `tracks`."""
        last_s, viewport = -inf, None
        for frame, rows, size in self.with_tracks(frames, wanted=privacy != "none"):
            if frame.t - last_s >= step_s:
                viewport = viewport or Viewport.at_most(frame, longest_side_px)
                last_s, fitting = frame.t, replace(viewport, scale=np.divide(viewport.size, size))
                now = drawing.rows_at(rows, frame.t) if len(rows) else rows
                picture = clips.anonymised_picture(frame, fitting, now, privacy)
                if privacy == "skeleton":
                    drawing.draw_everyone(picture.canvas, fitting, now, ())
                yield picture

    def with_tracks(self, frames: Iterator[Frame], wanted: bool = True) -> Iterator[tuple[Frame, Tracks, Size]]:
        """Each frame with the rows of the seconds before it, and the size of the picture that their boxes are in."""
        rows, size, until_s = NOBODY, None, -inf
        for frame in frames:
            if wanted and frame.t >= until_s:
                rows, size = self.tracks(frame.t - _TRACK_LEAD_S, until_s := frame.t + _TRACKS_AT_ONCE_S)
            first, last = np.searchsorted(rows["t"].to_numpy(), (frame.t - _TRACK_LEAD_S, frame.t + 1e-3))
            yield frame, rows[first:last], size or frame.size

    def _frames_from(self, file: FootageFile, t: float, key_frames_only: bool) -> Iterator[Frame]:
        if self.privacy_of(file) == "skeleton":
            size = self.tracks(file.origin_s + t, file.origin_s + t)[1] or _SKETCH_SIZE
            blank = Frame.of_picture(np.zeros((2, 2, 3), np.uint8))
            yield from (replace(blank, t=t + step * _SKETCH_STEP_S, size=size) for step in count())
        elif (path := self.path_of(file)).is_dir():
            folder = FrameFolder(path, file.fps)
            yield from folder.frames_between(t - 0.999 / folder.fps, inf)
        else:
            with SeekableVideo(path, file.fps, file.end_s - file.origin_s) as video:
                yield from video.frames_from(t, key_frames_only)
