"""The last seconds of a camera, still compressed, from which a clip can be cut."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import av
import numpy as np

from oddsight.core.frame import Frame

_MOST_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class _Packet:
    t: float
    is_key: bool
    data: bytes


@dataclass(frozen=True)
class Excerpt:
    codec: str
    settings: dict[str, Any]
    quarter_turns: int
    pixel_aspect: float
    packets: list[_Packet]

    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]:
        decoder: Any = av.CodecContext.create(self.codec, "r")
        for name, value in self.settings.items():
            setattr(decoder, name, value)
        first = max((at for at, one in enumerate(self.packets) if one.is_key and one.t <= start_s), default=0)
        for packet in chain(map(_av_packet, self.packets[first:]), [None]):
            with suppress(av.FFmpegError):
                for picture in decoder.decode(packet):
                    if (t := (picture.pts or 0) / 1000) > end_s:
                        return
                    if t >= start_s:
                        yield self._frame(picture, t)

    def _frame(self, picture: av.VideoFrame, t: float) -> Frame:
        def pixels(layout: str) -> np.ndarray:
            return np.ascontiguousarray(np.rot90(picture.to_ndarray(format=layout), self.quarter_turns))

        size = (picture.height, picture.width) if self.quarter_turns % 2 else (picture.width, picture.height)
        return Frame(0, t, size, partial(pixels, "gray"), partial(pixels, "bgr24"), self.pixel_aspect)


def _av_packet(packet: _Packet) -> av.Packet:
    made = av.Packet(packet.data)
    made.pts = round(1000 * packet.t)
    return made


class PreRollBuffer:
    """One thread adds to it, and any may take an excerpt."""

    def __init__(self, codec: av.VideoCodecContext, quarter_turns: int, pixel_aspect: float, length_s: float) -> None:
        settings = {
            "extradata": codec.extradata,
            "width": codec.width,
            "height": codec.height,
            "pix_fmt": codec.pix_fmt,
        }
        settings = {name: value for name, value in settings.items() if value}
        self._empty = codec.codec.name, settings, quarter_turns, pixel_aspect
        self._groups: deque[list[_Packet]] = deque()
        """Each begins with a key frame, so the oldest can go."""
        self._bytes, self._length_s = 0, length_s
        self.offset_s = 0.0
        self.analysed_s = 0.0
        """Its length counts back from here, since the reader may be far ahead of the analysis."""

    def is_like(self, other: PreRollBuffer) -> bool:
        """Whether one decoder can read the packets of both."""
        return self._empty == other._empty

    def add(self, t: float, is_key: bool, data: bytes) -> None:
        if is_key or not self._groups:
            self._groups.append([])
        self._groups[-1].append(_Packet(t + self.offset_s, is_key, data))
        self._bytes += len(data)
        needed_from_s = self.analysed_s - self._length_s
        while self._bytes > _MOST_BYTES or (len(self._groups) > 1 and self._groups[1][0].t < needed_from_s):
            self._bytes -= sum(len(one.data) for one in self._groups.popleft())

    def excerpt(self) -> Excerpt:
        return Excerpt(*self._empty, [one for group in self._groups.copy() for one in group.copy()])
