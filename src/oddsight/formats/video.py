"""Video files in: upright frames with their real times, one at a time."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from oddsight.core.errors import InputError
from oddsight.core.frame import Frame, Size
from oddsight.formats.packet_times import PacketClock
from oddsight.formats.pre_roll import PreRollBuffer
from oddsight.formats.segments import SegmentMuxer, SegmentOpener

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
    | {".dav_", ".mxf", ".vob"}
)
MAX_PIXELS = 8192 * 8192
_LUMA_FIRST = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"})
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# FFmpeg can draw text files and open stills as one-frame videos.
_NOT_RECORDINGS = ("tty", "image2", "_pipe", "bin", "idf", "adf")
_SMALLEST_STEP_S, _REORDERED_S = 1e-3, 5.0
_MOTION_JPEG = ("mjpeg", "mpjpeg", "jpeg_pipe")
RAW_STREAMS = ("h264", "hevc", "vvc")
_USUAL_FPS = 25.0
_MOST_SKIPPED_PACKETS = 3000
PacketSink = Callable[[float, av.Packet], None]


class Video:
    """An open recording. Time starts at 0 on its first frame and always rises."""

    _longest_step_s = np.inf
    _is_file = True

    def __init__(self, path: Path, fps: float | None = None) -> None:
        """`fps` is for a file with no clock of its own."""
        self.name = str(path)
        self.damage: str | None = None
        """After `frames` has ended: what was wrong with the file, if anything."""
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        self._open(path)
        self._begin(fps)

    def _open(self, path: Path, probing: dict[str, str] | None = None) -> None:
        """`probing` has options for the decoder with which FFmpeg first looks at the file."""
        try:
            # An absolute path cannot be taken for a URL, and a playlist in disguise may reach no network.
            # FFmpeg would take a clock that is reset for one that wraps, and add 26 hours.
            options = {"protocol_whitelist": "file", "correct_ts_overflow": "0"}
            self._container = av.open(str(path.resolve()), container_options=options, options=probing)
        except PermissionError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{path}: not a video, or cut off before its index ({error.strerror})") from error

    def _prepare(self, codec: av.VideoCodecContext) -> None:
        codec.thread_type = "AUTO"

    def _stamp_s(self, picture: av.VideoFrame) -> float | None:
        return picture.time if self.has_clock else None

    def _begin(self, fps: float | None = None) -> None:
        self._packet_sinks: list[PacketSink] = []
        self._unbuffered: list[av.Packet] = []
        """Those since the last key frame before the first picture."""
        self._converting = threading.Lock()
        try:
            self._read_first_picture(fps)
        except BaseException:
            self._container.close()
            raise

    def _read_first_picture(self, fps: float | None) -> None:
        stream, self.format = self._container.streams.best("video"), self._container.format.name
        is_motion_jpeg = self.format == "jpeg_pipe" and Path(self.name).suffix.lower() in VIDEO_SUFFIXES
        if not isinstance(stream, av.VideoStream) or (self.format.endswith(_NOT_RECORDINGS) and not is_motion_jpeg):
            raise InputError(f"{self.name}: not a video (it holds no moving pictures)")
        if stream.codec_context is None:
            raise InputError(f"{self.name}: its video codec is not supported")
        codec = stream.codec_context
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(f"{self.name}: {codec.width}x{codec.height} is over the limit of 8192x8192 pixels")
        self._prepare(codec)
        self._stream = stream
        self.has_clock = self.format not in (*RAW_STREAMS, *_MOTION_JPEG)
        # Where few frames or none have a stamp, FFmpeg's guess is a default or the rate of fields, so ask the codec.
        coded_fps = codec.framerate if not self.has_clock or self.format == "mpeg" else None
        stated_fps = float(coded_fps or (self.has_clock and stream.guessed_rate) or 0)
        self.states_rate = self.has_clock or (1 <= stated_fps <= 240 and self.format not in _MOTION_JPEG)
        self.fps = (None if self.has_clock else fps) or (self.states_rate and stated_fps) or _USUAL_FPS
        self._period_s = 1 / self.fps
        self._unreadable_packets, self._skip_until_s = 0, -np.inf
        self._pictures, self._begun = self._decode(), False
        first = next(self._pictures, None)
        if first is None:
            raise InputError(f"{self.name}: no frame can be decoded")
        self._first = first
        self._origin_s, self._now_s = self._stamp_s(first) or 0.0, 0.0
        self._begun = True
        self._turns = round(first.rotation / 90) % 4
        self._converters = {"gray": VideoReformatter(), "bgr24": VideoReformatter()}
        aspect = float(stream.sample_aspect_ratio or 1)
        self.size: Size = (first.height, first.width) if self._turns % 2 else (first.width, first.height)
        self.pixel_aspect = 1 / aspect if self._turns % 2 else aspect
        if not self.has_clock:
            self.stated_duration_s: float | None = None
        elif stream.duration and stream.time_base:
            self.stated_duration_s = float(stream.duration * stream.time_base)
        else:
            self.stated_duration_s = self._container.duration / av.time_base if self._container.duration else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        # These generators refer back to this object, and would hold the decoder until a full collection.
        self._pictures.close()
        self._demuxer.close()
        self._container.close()

    @property
    def created(self) -> datetime | None:
        """The creation time in the file's metadata. Devices without a clock write 1904 or 1970."""
        try:
            created = datetime.fromisoformat(self._container.metadata.get("creation_time", ""))
        except ValueError:
            return None
        return created if created.year > 1980 else None

    @property
    def own_start(self) -> datetime | None:
        """Where the recorder is known to have put its clock in the file. It is naive if that clock is local."""
        if self.format == "dhav" and self._origin_s > 1e9:  # FFmpeg counts Dahua's local time as if it were UTC.
            return datetime.fromtimestamp(self._origin_s, UTC).replace(tzinfo=None)
        return self.created if self._container.metadata.get("title", "").startswith("Frigate Recording") else None

    def record(self, length_s: float, earlier: PreRollBuffer | None = None, offset_s: float = 0.0) -> PreRollBuffer:
        """Keep the last of what `frames` goes through.

        If an `earlier` buffer is of the same kind of stream, that one goes on, with `offset_s` added to the times.
        """
        pre_roll = PreRollBuffer(self._stream.codec_context, self._turns, self.pixel_aspect, length_s)
        if earlier and earlier.is_like(pre_roll):
            pre_roll, earlier.offset_s = earlier, offset_s
        self._add_sink(lambda t, packet: pre_roll.add(t, packet.is_keyframe, bytes(packet)))
        return pre_roll

    def copy_to(self, open_segment: SegmentOpener) -> SegmentMuxer:
        """Copy what `frames` goes through, still compressed. Close the result before this video."""
        muxer = SegmentMuxer(self._stream, open_segment)
        self._add_sink(muxer.add)
        return muxer

    def _add_sink(self, sink: PacketSink) -> None:
        self._packet_sinks.append(sink)
        for packet in filter(lambda one: one.size, self._unbuffered):
            sink(self._time_of(packet), packet)

    def _note(self, packet: av.Packet) -> None:
        if not self._begun:
            self._unbuffered = [packet] if packet.is_keyframe else [*self._unbuffered[-100:], packet]
        for sink in self._packet_sinks if packet.size else ():
            sink(self._time_of(packet), packet)

    def _time_of(self, packet: av.Packet) -> float:
        if packet.pts is None or not (packet.time_base and self.has_clock):
            return self._now_s
        t = float(packet.pts * packet.time_base) - self._origin_s
        return t if abs(t - self._now_s) < _REORDERED_S else self._now_s

    def frames(self) -> Iterator[Frame]:
        """Every frame, once."""
        return (self._frame(*timed) for timed in self._timed())

    def _timed(self) -> Iterator[tuple[av.VideoFrame, int, float]]:
        yield self._first, 0, 0.0
        t, step_s = 0.0, self._period_s
        for index, picture in enumerate(self._pictures, start=1):
            if (clock_s := self._stamp_s(picture)) is None:
                stamp_s = t + self._period_s
            else:
                stamp_s = clock_s - self._origin_s
                if not t - 1 <= stamp_s <= t + self._longest_step_s:  # The recorder's clock was reset.
                    self._origin_s, stamp_s = clock_s - t - step_s, t + step_s
            step_s = max(stamp_s - t, _SMALLEST_STEP_S)
            t = self._now_s = max(stamp_s, t + _SMALLEST_STEP_S)
            yield picture, index, t
        self.damage = self._describe_damage(t + step_s)

    @property
    def seeks_exactly(self) -> bool:
        """Whether it has an index, and a clock that never restarts."""
        return self._has_index and self._first.time is not None

    @property
    def _has_index(self) -> bool:
        return self.format.startswith(("mov,", "matroska"))

    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]:
        """The frames of one stretch, by seeking where the file allows it. Their `index` counts from its start."""
        timed = self._timed()
        # Pictures that are shown before a key frame may be stored after it, and need the one before.
        if self._stamp_s(self._first) is not None and self._stream.time_base and start_s > 1:
            if self._has_index or self.format == "avi":
                self._container.seek(int((self._origin_s + start_s - 1) / self._stream.time_base), stream=self._stream)
                self._pictures = self._decode()
            else:  # Its clock may restart, so only going through its packets finds the place.
                self._skip_until_s = self._origin_s + start_s - 1
            timed = self._timed_after_seeking()
        for index, (picture, _, t) in enumerate(one for one in timed if one[2] >= start_s):
            if t > end_s:
                return
            yield self._frame(picture, index, t)

    def _timed_after_seeking(self) -> Iterator[tuple[av.VideoFrame, int, float]]:
        t = 0.0
        for picture in self._pictures:
            stamp_s = t + self._period_s if picture.time is None else picture.time - self._origin_s
            yield picture, -1, (t := max(stamp_s, t + _SMALLEST_STEP_S))
        self.damage = self._describe_damage(t + self._period_s)

    def measure_duration_s(self) -> float:
        """Go through the rest of the file without decoding it."""
        self._skip_until_s = np.inf
        deque(self._pictures, maxlen=0)
        return max(self._latest_s - self._origin_s + self._period_s, 0 if self.has_clock else self._count / self.fps)

    def _decode(self) -> Generator[av.VideoFrame]:
        try:
            for packet in self._after_skipping(self._packets()):
                self._unreadable_packets += packet.is_corrupt
                self._note(packet)
                try:
                    yield from self._pictures_in(packet)
                except av.InvalidDataError:
                    self._unreadable_packets += not packet.is_corrupt
        except av.FFmpegError:
            self._unreadable_packets += 1

    def _pictures_in(self, packet: av.Packet) -> list[av.VideoFrame]:
        return self._stream.decode(packet)

    def _packets(self) -> Iterator[av.Packet]:
        self._demuxer = self._demuxed()
        self._clock = PacketClock(self._demuxer, float(self._stream.time_base or 1), self._period_s, self._has_index)
        # A live stream cannot be read ahead. MP4 and AVI store each frame's length, so no stamp of theirs can stray.
        has_stamps = self.has_clock and not self.format.startswith(("mov,", "avi"))
        return iter(self._clock) if self._is_file and has_stamps else self._demuxer

    def _demuxed(self) -> Generator[av.Packet]:
        try:
            yield from self._container.demux(self._stream)
        except av.FFmpegError:
            # Motion JPEG with boundaries between its pictures always ends so.
            self._unreadable_packets += self.format != "mpjpeg"
            (last := av.Packet()).stream = self._stream
            yield last  # An empty packet brings out the frames that the decoder holds.

    def _after_skipping(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Leave out those before the last key frame that precedes `_skip_until_s`."""
        held: list[av.Packet] = []
        self._count, self._latest_s = 0, 0.0
        for packet in packets:
            self._count += bool(packet.size)
            if packet.pts is not None and self._stream.time_base and self.has_clock:
                self._latest_s = max(self._latest_s, float(packet.pts * self._stream.time_base))
            if self._latest_s < self._skip_until_s:
                if packet.is_keyframe:
                    held.clear()
                held.append(packet)
                if len(held) < _MOST_SKIPPED_PACKETS:
                    continue
            else:
                held.append(packet)
            yield from held
            held.clear()

    def _describe_damage(self, end_s: float) -> str | None:
        if count := self._clock.repairs:
            return f"its clock jumps in {count} place{'s' * (count > 1)}; the frames there are timed by their rate"
        stated_s = self.stated_duration_s or 0
        if self._stream.frames and self._stream.average_rate and self.format == "avi":
            stated_s = float(self._stream.frames / self._stream.average_rate)  # FFmpeg shrinks a cut AVI's duration.
        if end_s < stated_s - 1:
            return f"the recording ends at {end_s:.1f} s, though it states {stated_s:.1f} s"
        if self._unreadable_packets:
            return f"{self._unreadable_packets} damaged packets; the readable part ends at {end_s:.1f} s"
        return None

    def _frame(self, picture: av.VideoFrame, index: int, t: float) -> Frame:
        grey, bgr = partial(self._pixels, picture, "gray"), partial(self._pixels, picture, "bgr24")
        return Frame(index, t, self.size, grey, bgr, self.pixel_aspect)

    def _pixels(self, picture: av.VideoFrame, layout: str) -> np.ndarray:
        width, height = self._first.width, self._first.height
        if layout == "gray" and picture.format.name in _LUMA_FIRST and picture.width * picture.height == width * height:
            plane = picture.planes[0]
            pixels: np.ndarray = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)[:height, :width]
        else:
            with self._converting:
                pixels = self._converters[layout].reformat(picture, width, height, layout, threads=1).to_ndarray()
        return cv2.rotate(pixels, _QUARTER_TURNS[self._turns]) if self._turns else pixels
