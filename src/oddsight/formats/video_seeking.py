"""A video that is entered at any moment, for its frames or for its packets as they are."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av

from oddsight.core.frame import Frame
from oddsight.formats.video import Video

TimedPacket = tuple[float, av.Packet]
_MARGINS_S = (0.0, 3.0, 15.0)
"""A file with no index is entered this far ahead, until a key frame comes in time."""
_SAME_DURATION_S, _SAME_MOMENT_S = 2.0, 0.002
_MOST_HELD_PACKETS = 3000
_IN_MP4 = ("h264", "hevc", "mpeg4", "mpeg2video", "mjpeg", "vp9", "av1")
_WITH_EVERY_STAMP = ("mov,", "matroska", "mpegts", "flv")
_IN_BROWSERS = ("yuv420p", "yuvj420p")


class SeekableVideo(Video):
    """Times are those of `Video.frames`. It is for one pass."""

    def __init__(self, path: Path, fps: float | None, duration_s: float) -> None:
        """`duration_s` is what its frames add up to. If its clock says the same, that has never been reset."""
        super().__init__(path, fps)
        self._path = path
        is_steady = abs((self.stated_duration_s or -_SAME_DURATION_S) - duration_s) < _SAME_DURATION_S
        self._can_seek = self._stamp_s(self._first) is not None and (self._has_index or is_steady)

    def _open(self, path: Path, probing: dict[str, str] | None = None) -> None:
        """Matroska's header says all that is needed, and an export opens one such file for every ten seconds."""
        super()._open(path, {"skip_frame": "all"} if path.suffix == ".mkv" else probing)

    def _prepare(self, codec: av.VideoCodecContext) -> None:
        """Threads would read ahead before the first picture, which is mostly not wanted."""
        codec.thread_count = 1

    @property
    def stream(self) -> av.VideoStream:
        return self._stream

    @property
    def period_s(self) -> float:
        return self._period_s

    @property
    def encoding(self) -> tuple[object, ...] | None:
        """Videos of one encoding can be copied into one MP4 file. None if this one cannot be copied at all."""
        codec = self._stream.codec_context
        # Frames that are stored out of order need stamps to be put back in order.
        if codec.name not in _IN_MP4 or (codec.has_b_frames and not self.format.startswith(_WITH_EVERY_STAMP)):
            return None
        return codec.name, codec.extradata, self.size, self._turns, self.pixel_aspect

    @property
    def plays_in_browsers(self) -> bool:
        codec = self._stream.codec_context
        return bool(self.encoding) and codec.name == "h264" and codec.pix_fmt in _IN_BROWSERS

    def packets_from(self, start_s: float) -> Iterator[TimedPacket]:
        """From the last key frame that is no later than `start_s`, or else from the first."""
        for margin_s in _MARGINS_S if self._can_seek else ():
            if start_s - margin_s > 0 and self._seek(start_s - margin_s):
                packets = self._timed_packets(None)
                if (held := _since_key_frame(packets, start_s)) and held[0][0] <= start_s + _SAME_MOMENT_S:
                    return chain(held, packets)
        self._rewind()
        packets = self._timed_packets(-self._period_s)
        return chain(_since_key_frame(packets, start_s), packets)

    def frames_from(self, start_s: float, key_frames_only: bool = False) -> Iterator[Frame]:
        """It begins with the frame that is showing at `start_s`."""
        decoder = av.CodecContext.create(self._stream.codec_context.codec, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        own = self._stream.codec_context
        decoder.extradata, decoder.width, decoder.height, decoder.thread_type = (
            own.extradata,
            own.width,
            own.height,
            "AUTO",
        )
        decoder.codec_tag, decoder.pix_fmt = own.codec_tag, own.pix_fmt or "yuv420p"
        times_s, showing = deque[float](), None
        packets = (one for one in self.packets_from(start_s) if one[1].is_keyframe or not key_frames_only)
        for packet_s, packet in chain(packets, [(0.0, None)]):
            times_s.append(packet_s)
            with suppress(av.FFmpegError):
                for picture in decoder.decode(packet):
                    t = self._time_of_stamp(picture.pts, times_s.popleft() if times_s else packet_s)
                    if showing and t > start_s + _SAME_MOMENT_S:
                        yield showing
                    showing = self._frame(picture, 0, t)
        if showing:
            yield showing

    def _seek(self, t: float) -> bool:
        self._stop_reading()
        with suppress(av.FFmpegError):
            self._container.seek(round((self._origin_s + t) / (self._stream.time_base or 1)), stream=self._stream)
            return True
        return False

    def _rewind(self) -> None:
        """Not every format can seek to its start."""
        index = self._stream.index
        self._stop_reading()
        self._container.close()
        self._open(self._path)
        stream = self._container.streams[index]
        assert isinstance(stream, av.VideoStream)
        self._stream = stream

    def _stop_reading(self) -> None:
        self._pictures.close()
        self._demuxer.close()

    def _timed_packets(self, last_s: float | None) -> Iterator[TimedPacket]:
        """`last_s` is the time before the first, if that is known."""
        for packet in self._packets():
            if packet.size and (last_s is not None or packet.pts is not None):
                last_s = self._time_of_stamp(packet.pts, (last_s or 0) + self._period_s)
                yield last_s, packet

    def _time_of_stamp(self, stamp: int | None, otherwise_s: float) -> float:
        if stamp is None or not (self.has_clock and self._stream.time_base):
            return otherwise_s
        return float(stamp * self._stream.time_base) - self._origin_s


def _since_key_frame(packets: Iterator[TimedPacket], start_s: float) -> list[TimedPacket]:
    """Read just past `start_s`, and return what has come since the last key frame in time for it."""
    held: list[TimedPacket] = []
    for t, packet in packets:
        is_past = t > start_s + _SAME_MOMENT_S
        if packet.is_keyframe and not (held and is_past):
            held.clear()
        if held or packet.is_keyframe:
            held.append((t, packet))
        if held and (is_past or len(held) > _MOST_HELD_PACKETS):
            break
    return held
