"""Opens footage on disk, whether a video or a folder of frames, and reads its metadata."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from oddsight.core.errors import InputError
from oddsight.core.frame import Frame
from oddsight.core.tracks import Recording
from oddsight.formats.frame_folders import FrameFolder
from oddsight.formats.video import RAW_STREAMS, Video

AnyVideo = Video | FrameFolder


def open_video(path: Path, fps: float | None = None) -> AnyVideo:
    """`fps` is for footage with no clock of its own."""
    return FrameFolder(path, fps) if path.is_dir() else Video(path, fps)


@dataclass(frozen=True)
class VideoFile:
    path: Path
    names: tuple[Path, ...]
    """The paths in which its start time may be written."""
    has_clock: bool
    states_rate: bool
    is_raw_stream: bool
    """Bare H.264 or H.265."""
    fps: float
    duration_s: float | None
    seeks_exactly: bool
    own_start: datetime | None
    """From the recorder's clock inside it."""
    created: datetime | None

    @property
    def assumed_fps(self) -> float | None:
        return None if self.has_clock else self.fps

    def open(self) -> AnyVideo:
        return open_video(self.path, self.assumed_fps)


def file_frames(recording: Recording, start_s: float, end_s: float) -> Iterator[Frame]:
    """Across its files, as far as they can still be read. Times count from the recording's start."""
    for clip, offset_s in zip(recording.clips, recording.offsets_s, strict=True):
        if clip.video and offset_s <= end_s and start_s <= offset_s + clip.end_s:
            with suppress(InputError), open_video(clip.video, clip.assumed_fps) as video:
                for frame in video.frames_between(start_s - offset_s, end_s - offset_s):
                    yield replace(frame, t=frame.t + offset_s)


def probe(path: Path, fps: float | None = None) -> VideoFile:
    with open_video(path, fps) as video:
        names = video.names if isinstance(video, FrameFolder) else (path,)
        is_raw_stream = isinstance(video, Video) and video.format in RAW_STREAMS
        return VideoFile(
            path,
            names,
            video.has_clock,
            video.states_rate,
            is_raw_stream,
            video.fps,
            video.stated_duration_s,
            video.seeks_exactly,
            video.own_start,
            video.created,
        )


def real_duration_s(video: VideoFile) -> float:
    """A file with no index may state any length, so its packets are counted."""
    if video.seeks_exactly and video.duration_s:
        return video.duration_s
    with Video(video.path, video.assumed_fps) as opened:
        return opened.measure_duration_s()
