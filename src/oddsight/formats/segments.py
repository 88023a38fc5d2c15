"""Cuts a stream into short Matroska files, with no re-encoding. A file that is cut off plays up to that point."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any, Protocol

import av

SEGMENT_S = 10.0
"""A segment ends at the first key frame after this long."""
_OPTIONS = {"cluster_time_limit": "100", "flush_packets": "1", "live": "1"}


class SegmentFile(Protocol):
    def write(self, data: bytes, /) -> object: ...

    def extend_to(self, t: float) -> bool:
        """A frame of this time is to be written. Return False if the file takes no more."""

    def finish(self, problem: str = "") -> None: ...


SegmentOpener = Callable[[float], SegmentFile | None]
"""Gets the time of a key frame. It returns None if nothing is to be recorded now."""


class SegmentMuxer:
    def __init__(self, template: av.VideoStream, open_segment: SegmentOpener) -> None:
        self._template, self._open_segment = template, open_segment
        self._file: SegmentFile | None = None
        self._container: Any = None
        self._start_s = 0.0

    def add(self, t: float, packet: av.Packet) -> None:
        if self._file and packet.is_keyframe and not 0 <= t - self._start_s < SEGMENT_S:
            self.close()
        try:
            if self._file is None and packet.is_keyframe:
                self._begin(t)
            if self._file and not self._file.extend_to(t):
                self.close()
            if self._file and t >= self._start_s:  # Any earlier frame needs the segment before.
                self._container.mux(self._copy_of(packet, t))
        except av.FFmpegError, ValueError:  # Recording must not stop the camera.
            self.close(f"{self._template.codec_context.name} video cannot be copied into a Matroska file")

    def close(self, problem: str = "") -> None:
        if self._container:
            with suppress(av.FFmpegError):
                self._container.close()
        if self._file:
            self._file.finish(problem)
        self._file = self._container = None

    def _begin(self, t: float) -> None:
        self._file, self._start_s = self._open_segment(t), t
        if self._file:
            self._container = av.open(self._file, "w", format="matroska", container_options=_OPTIONS)
            # Opaque, because it needs no encoder for the codec.
            stream = self._container.add_stream_from_template(self._template, opaque=True)
            if aspect := self._template.sample_aspect_ratio:
                stream.codec_context.sample_aspect_ratio = aspect

    def _copy_of(self, packet: av.Packet, t: float) -> av.Packet:
        """The decoder still needs the packet as it is. Matroska stores no times of decoding."""
        copy = av.Packet(bytes(packet))
        copy.stream, copy.time_base = self._container.streams[0], Fraction(1, 1000)
        copy.pts, copy.dts, copy.is_keyframe = round(1000 * (t - self._start_s)), 0, packet.is_keyframe
        return copy
