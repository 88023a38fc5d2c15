"""Copies compressed video into an MP4 file, with no re-encoding."""

import heapq
import struct
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av

from oddsight.formats.video_seeking import SeekableVideo, TimedPacket

_TICK_S = Fraction(1, 90_000)
_USUAL_REORDER_DEPTH = 2
"""A stream need not state its own, and its first picture does not show it."""
_SUBTITLE_HEADER = b"[Script Info]\nScriptType: v4.00+\n"


class Mp4Copy:
    def __init__(self, path: Path, template: SeekableVideo, has_subtitles: bool = False) -> None:
        self._container = av.open(str(path.resolve()), "w", format="mp4")
        # Opaque, because it needs no encoder for the codec.
        self._video = self._container.add_stream_from_template(template.stream, opaque=True)
        codec = template.stream.codec_context
        self._video.time_base = _TICK_S
        if aspect := template.stream.sample_aspect_ratio:
            self._video.codec_context.sample_aspect_ratio = aspect
        if codec.name == "hevc":  # Apple's players take no other tag.
            self._video.codec_context.codec_tag = "hvc1"
        if has_subtitles:
            self._subtitles: Any = self._container.add_stream("mov_text")
            self._subtitles.time_base, self._subtitles.codec_context.subtitle_header = _TICK_S, _SUBTITLE_HEADER
        self._period = round(template.period_s / _TICK_S)
        # Matroska stores no times of decoding. They are the times of showing in order, as many frames earlier as
        # the codec may reorder.
        depth = max(codec.reorder_depth, _USUAL_REORDER_DEPTH)
        self._undecoded = [-self._period * step for step in range(depth, 0, -1)]
        self._last_dts = -self._period * (depth + 1)
        self.duration_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._container.close()

    def append(self, packets: Iterable[TimedPacket]) -> tuple[float, float] | None:
        """They begin with a key frame, and follow straight on what is there. Return their own start and end."""
        first_s, offset_s = None, self.duration_s
        for t, packet in packets:
            first_s = t if first_s is None else first_s
            if t >= first_s:  # An earlier frame needs the group of pictures before.
                self._write(offset_s + t - first_s, packet)
        return None if first_s is None else (first_s, first_s + self.duration_s - offset_s)

    def add_subtitle(self, start_s: float, end_s: float, text: str) -> None:
        """A sample of 3GPP timed text is its length and its UTF-8."""
        packet = av.Packet(struct.pack(">H", len(data := text.encode())) + data)
        packet.stream, packet.time_base = self._subtitles, _TICK_S
        packet.pts = packet.dts = round(start_s / _TICK_S)
        packet.duration = round(end_s / _TICK_S) - packet.pts
        if packet.duration > 0:
            self._container.mux(packet)

    def _write(self, t: float, packet: av.Packet) -> None:
        pts = round(t * _TICK_S.denominator)
        self._last_dts = max(heapq.heappushpop(self._undecoded, pts), self._last_dts + 1)
        # A new packet, since an edit list may have marked this one to be discarded.
        copy = av.Packet(packet)
        copy.stream, copy.time_base, copy.is_keyframe = self._video, _TICK_S, packet.is_keyframe
        copy.pts, copy.dts, copy.duration = max(pts, self._last_dts), self._last_dts, self._period
        self._container.mux(copy)
        self.duration_s = max(self.duration_s, (pts + self._period) / _TICK_S.denominator)
