"""Footage for a browser: short MP4 pieces that follow each other, and stills."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from oddsight.archive.footage import Footage
from oddsight.archive.source import FootageFile
from oddsight.core.time_axis import Span
from oddsight.formats.atomic import Scratch
from oddsight.formats.cache import cache_folder
from oddsight.formats.pictures import encoded
from oddsight.formats.remuxing import Mp4Copy
from oddsight.formats.video_out import write_video
from oddsight.formats.video_seeking import SeekableVideo, TimedPacket
from oddsight.recording import clips

_CONVERTED_SIDE_PX, _STILL_SIDE_PX, _CRF = 1280, 480, 24
_KEY_FRAMES_FROM_SPEED = 8
_MOST_COPIED_BYTES = 40_000_000
_LONGEST_OVERRUN_S = 15.0


@dataclass(frozen=True)
class Piece:
    mp4: bytes
    start_s: float
    end_s: float
    """Where the next one begins."""


def piece_at(footage: Footage, time_s: float, length_s: float, speed: float, converted: bool) -> Piece:
    """H.264 is copied, from the key frame before. All else is converted, with fewer frames at a higher `speed`."""
    may_copy = not converted and speed < _KEY_FRAMES_FROM_SPEED  # No browser decodes every frame that fast.
    while True:
        file = footage.file_at(time_s)
        time_s = max(time_s, file.start_s)
        span_s = time_s, min(time_s + length_s, file.end_s)
        with closing(Scratch(cache_folder("scratch"))) as scratch:
            path = scratch.path / "piece.mp4"
            made_s = _copy(footage, file, span_s, path) if may_copy else None
            made_s = made_s or _convert(footage, file, span_s, speed, path)
            if made_s:
                return Piece(path.read_bytes(), *made_s)
        time_s = file.end_s + 1e-3  # Its frames end early.


def still_at(footage: Footage, time_s: float) -> bytes:
    file = footage.file_at(time_s)
    frames = footage.frames(file, time_s, max(time_s, file.start_s) + 1)
    with closing(footage.pictures(frames, footage.privacy_of(file), _STILL_SIDE_PX)) as pictures:
        if not (picture := next(pictures, None)):
            raise footage.gap(time_s, time_s)
    return encoded(picture.canvas)


def _copy(footage: Footage, file: FootageFile, span_s: Span, path: Path) -> Span | None:
    if not (video := footage.open(file)):
        return None
    with video:
        if not video.plays_in_browsers:
            return None
        packets, next_s = _until_key_frame(video, span_s[0] - file.origin_s, span_s[1] - file.origin_s)
        # After a pause in the recording, or with key frames far apart, most of a copy would be for nothing.
        if not packets or span_s[0] - file.origin_s - packets[0][0] > _LONGEST_OVERRUN_S:
            return None
        with Mp4Copy(path, video) as copy:
            copy.append(packets)
    start_s = file.origin_s + packets[0][0]
    end_s = max(file.end_s, start_s + copy.duration_s) if next_s is None else file.origin_s + next_s
    return (start_s, end_s) if start_s + copy.duration_s > span_s[0] or next_s is not None else None


def _until_key_frame(video: SeekableVideo, start_s: float, end_s: float) -> tuple[list[TimedPacket], float | None]:
    """The packets up to the first key frame from `end_s` on, and its time. That is None at the end of the file."""
    packets, size_bytes = list[TimedPacket](), 0
    for t, packet in video.packets_from(start_s):
        if packets and t > start_s + 0.01:
            is_full = size_bytes > _MOST_COPIED_BYTES
            if (packet.is_keyframe and (t >= end_s or is_full)) or t > end_s + _LONGEST_OVERRUN_S:
                return packets, t
        packets.append((t, packet))
        size_bytes += packet.size
    return packets, None


def _convert(footage: Footage, file: FootageFile, span_s: Span, speed: float, path: Path) -> Span | None:
    frames = footage.frames(file, *span_s, key_frames_only=speed >= _KEY_FRAMES_FROM_SPEED)
    pictures = footage.pictures(frames, footage.privacy_of(file), _CONVERTED_SIDE_PX, clips.STEP_S * max(speed, 1))
    if not (first := next(pictures, None)):
        return None
    start_s, end_s = max(first.t, span_s[0]), span_s[1]

    def timed() -> Iterator[tuple[float, np.ndarray]]:
        last = first
        for last in chain([first], pictures):
            if last is first or last.t > start_s:
                yield max(last.t - start_s, 0), last.canvas
        if end_s - max(last.t, start_s) > 2 * clips.STEP_S:  # So that the piece lasts as long as its time.
            yield end_s - start_s - clips.STEP_S, last.canvas

    write_video(path, timed(), crf=_CRF, preset="ultrafast")
    return start_s, max(end_s, start_s + clips.STEP_S)
